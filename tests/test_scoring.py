"""OmniGUI's scoring vectors, and the figures built on them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncue.datasets.omnigui import _Row
from oncue.datasets.splits import draw_splits
from oncue.guesses import Guess, parse_guess
from oncue.scoring.intervals import estimate
from oncue.scoring.matching import Mark, Mode, mark
from oncue.scoring.offline import episode_figures
from oncue_device.actions import Kind, swipe

BOX, LIFT = "[[210,786],[351,850]]", "[[[509,766],[607,864]],[[14,784],[117,882]]]"
SWIPE = {"action_type": 5, "start_coordinate": [775, 509], "end_coordinate": [91, 521]}


def gold(kind, **fields):
    row = {"episode_id": "T1", "step_index": 0, "instruction": "x", "image_width": 720, "image_height": 1600}
    return _Row.model_validate({**row, "result_action_type": kind, **fields}).answer()


def exact(answer, truth):
    """The modes under which it is an exact match, by their initials."""
    marks = {mode: mark(parse_guess(json.dumps(answer)), *truth, mode) for mode in Mode}
    assert all(result.type_match for result in marks.values())
    return "".join(mode[0] for mode, result in marks.items() if result.exact_match)


@pytest.mark.parametrize("box", [BOX, "[[351,850],[210,786]]"])
def test_taps_match_inside_the_box_inclusively(box):
    truth = gold(0, result_touch_xy=box)
    assert (truth[1].touch, truth[0].coordinate) == ((291, 491, 487, 531), (390, 511))
    for point in [(291, 491), (390, 511), (487, 531), (487.9, 531.9)]:
        assert exact({"action_type": 0, "coordinate": point}, truth) == "cof"
    for point in [(290, 491), (488, 531), (487, 532)]:
        assert exact({"action_type": 0, "coordinate": point}, truth) == ""


@pytest.mark.parametrize(
    ("answer", "truth", "modes"),
    [
        ({"action_type": 1, "coordinate": [390, 511]}, gold(1, result_touch_xy=BOX), "c"),
        ({"action_type": 2, "coordinate": [390, 511]}, gold(2, result_touch_xy=BOX), "cof"),
        ({"action_type": 0}, gold(0, result_touch_xy=BOX), ""),
        ({"action_type": -1}, gold(-1), "cf"),
        ({"action_type": 10}, gold(10), "cof"),
        (SWIPE, gold(5, result_lift_xy=LIFT), "c"),
        (SWIPE, gold(5, result_touch_xy="[558,814]", result_lift_xy="[[14,784],[117,882]]"), "c"),
        (SWIPE | {"end_coordinate": [300, 521]}, gold(5, result_lift_xy=LIFT), ""),
        (SWIPE, gold(5, result_touch_xy="[[509,766],[607,864]]", result_lift_xy="[[14,784],[117,882]]"), "cof"),
        (
            {"action_type": 5, "start_coordinate": [775, 509]},
            gold(5, result_touch_xy="[[509,766],[607,864]]", result_lift_xy=LIFT),
            "of",
        ),
        ({"action_type": 7, "text": " taylor swift"}, gold(7, result_action_text="Taylor Swift"), "cof"),
        ({"action_type": 7, "text": "t"}, gold(7, result_action_text="Taylor Swift"), "of"),
        ({"action_type": 7, "text": " "}, gold(7, result_action_text="Taylor Swift"), "of"),
        ({"action_type": 7, "text": ""}, gold(7, result_action_text="Taylor Swift"), ""),
        ({"action_type": 0, "coordinate": [640, 500]}, gold(0, result_touch_xy="[360,800]"), "cof"),
        ({"action_type": 0, "coordinate": [641, 500]}, gold(0, result_touch_xy="[360,800]"), ""),
        ({"action_type": 0, "coordinate": [630, 1500]}, gold(0, result_touch_xy="[[605,1469],[655,1555]]"), "f"),
    ],
)
def test_each_evaluator(answer, truth, modes):
    assert exact(answer, truth) == modes


@pytest.mark.parametrize(
    ("output", "guess"),
    [
        ("5", None),
        ("I would tap the button", None),
        ('{"action_type": "TAP", "coordinate": [1, 2]}', Guess(Kind.TAP, ((1, 2),))),
        ('{"thought": 1, "coordinate": [1, 2]}', Guess(Kind.TAP, ((1, 2),))),
        ('Not {"action_type": 8}.\n```json\n{"action_type": 9}\n```', Guess(Kind.HOME)),
        (
            '<tool_call>{"name": "mobile_use", "arguments": {"action": "terminate", "status": "failure"}}',
            Guess(Kind.TASK_IMPOSSIBLE),
        ),
        ("so click(390, 511) it is", Guess(Kind.TAP, ((390, 511),))),
        ("swipe(start_box='(847,464)', end_box='(87,461)')", Guess(Kind.SWIPE_LEFT, ((847, 464), (87, 461)))),
        ("click(x1=390, y1=511)", Guess(Kind.TAP, ((390, 511),))),
        ('{"action_type": "scroll", "direction": "down"}', Guess.of(swipe(Kind.SWIPE_UP))),
        ("wait()", Guess(Kind.NONE)),
    ],
)
def test_parsing(output, guess):
    assert parse_guess(output) == guess


KEYS = st.sampled_from(["action_type", "action", "coordinate", "coordinate2", "x", "y", "text", "status", "button"])
VALUES = st.recursive(
    st.integers() | st.floats() | st.sampled_from(["swipe", "click", None]), lambda v: st.lists(v, max_size=3)
)


@given(st.text() | st.dictionaries(KEYS, VALUES).map(json.dumps))
def test_any_output_gets_a_mark(output):
    for mode in Mode:
        result = mark(parse_guess(output), *gold(0, result_touch_xy=BOX), mode)
        assert result.type_match or not result.exact_match


def test_progress_stops_at_the_first_miss():
    figures = episode_figures([[Mark(True, bool(right)) for right in (1, 1, 0, 1)]])
    assert {name: figure["value"] for name, figure in figures.items()} == {"TM": 100, "EM": 75, "SR": 0, "GP": 50}


def test_intervals_resample_whole_episodes():
    clustered, independent = estimate([(20, 20), (0, 20)] * 5), estimate([(1, 1), (0, 1)] * 100)
    assert (clustered["value"], clustered["low"], clustered["high"]) == (50, 20, 80)
    assert independent["value"] == 50 and 42 < independent["low"] < 44


def test_the_focusgui_split_follows_its_published_procedure():
    keys = [f"app{n % 29}-T{n:04}" for n in range(708)]
    order = np.array(sorted(keys))
    np.random.default_rng(20260626).shuffle(order)
    drawn = draw_splits(keys * 2, 20260626, 0.1, 0.2)
    assert [drawn[key] for key in order] == ["test"] * 142 + ["dev"] * 71 + ["train"] * 495
