import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from oncue_device.actions import SWIPES, TOUCHES, Action, Key, Kind, press, swipe, to_grid, to_pixels

points = st.tuples(st.integers(0, 1000), st.integers(0, 1000))
actions = st.one_of(
    st.builds(Action, action_type=st.sampled_from(TOUCHES), coordinate=points),
    st.builds(Action, action_type=st.sampled_from(SWIPES), start_coordinate=points, end_coordinate=points),
    st.builds(Action, action_type=st.just(Kind.INPUT), text=st.text()),
    st.builds(Action, action_type=st.just(Kind.OPEN_APP), app=st.text()),
    st.builds(press, st.sampled_from(Key)),
)


def test_json_is_omniguis():
    assert Action(action_type=0, coordinate=(390, 511)).to_json() == '{"action_type":0,"coordinate":[390,511]}'
    assert Action(action_type=7, text="你好").to_json() == '{"action_type":7,"text":"你好"}'
    assert Action(action_type=-1).to_json() == '{"action_type":-1}'


@given(actions)
def test_actions_survive_json(action):
    assert Action.model_validate_json(action.to_json()) == action


@given(actions, st.data())
def test_cut_off_output_is_no_action(action, data):
    text = action.to_json()
    with pytest.raises(ValidationError):
        Action.model_validate_json(text[: data.draw(st.integers(0, len(text) - 1))])


@pytest.mark.parametrize(
    "text",
    [
        "5",
        "Task complete.",
        "{}",
        '{"action_type":14}',
        '{"action_type":0}',
        '{"action_type":0,"coordinate":[1001,5]}',
        '{"action_type":10,"text":"x"}',
        '{"action_type":12,"key":"media_play_pause"}',
    ],
)
def test_invalid_output_is_no_action(text):
    with pytest.raises(ValidationError):
        Action.model_validate_json(text)


@given(points, st.tuples(st.integers(1000, 4000), st.integers(1000, 4000)))
def test_pixels_stay_on_the_display(point, size):
    pixel = to_pixels(point, size)
    assert all(0 <= at < extent for at, extent in zip(pixel, size, strict=True))
    assert to_grid(pixel, size) == pytest.approx(point, abs=1)


def test_swipes_are_named_for_the_finger():
    up, right = swipe(Kind.SWIPE_UP), swipe(Kind.SWIPE_RIGHT)
    assert up.end_coordinate[1] < up.start_coordinate[1]
    assert right.end_coordinate[0] > right.start_coordinate[0]
