import json
import os
from dataclasses import replace

import numpy as np
import pytest

from oncue.observation import Decision, Observation, Picture
from oncue.trajectory import Episode, TrajectoryWriter, read_episode, read_steps
from oncue_device.actions import WAIT, Key, press
from oncue_device.errors import InputError
from oncue_device.state import DeviceState, Playback
from oncue_device.tree import Element

random = np.random.default_rng(0)


def picture(height, width):
    return Picture.of(random.integers(0, 256, (height, width, 3), np.uint8))


OBSERVATION = Observation(
    goal="pause at “Grüße”\u2028",
    screen=picture(96, 43),
    state=DeviceState("app", Playback.PLAYING, (Element("<b>Go</b>", (1, 2, 3, 4), True),), volume=0.5),
    shown=("0:12",),
    clip=(picture(32, 15), picture(32, 15)),
    audio=(random.integers(-32768, 32767, 3001) / 32768).astype(np.float32),
    heard=("a", "word\u2028"),
    new_words=1,
    history=(WAIT,),
)
DECISION = Decision(press(Key.MEDIA_PAUSE), "output", {"state": 1.0}, {"decode": 3.0})
AFTER = picture(96, 43)


@pytest.fixture
def folder(tmp_path):
    writer = TrajectoryWriter(tmp_path / "épisode", Episode(goal=OBSERVATION.goal, device="d", model="m"))
    for _ in range(2):
        writer.intend(1.5, OBSERVATION, DECISION)
        writer.conclude(AFTER)
    return writer.folder


def test_training_reads_exactly_what_a_run_saw(folder):
    step, _ = read_steps(folder)
    assert (step.observation, step.decision, step.next_screen) == (OBSERVATION, DECISION, AFTER)
    np.testing.assert_array_equal(step.observation.audio, OBSERVATION.audio)
    for stored in (step.observation.screen, *step.observation.clip, step.next_screen):
        assert Picture.of(stored.pixels) == stored


def test_media_is_stored_once_and_privately(folder):
    assert (len([*folder.glob("screens/*.png")]), len([*folder.glob("clips/*")])) == (2, 1)
    assert os.name == "nt" or folder.stat().st_mode & 0o077 == 0


def test_a_log_cut_anywhere_keeps_its_whole_steps(folder):
    log = folder / "steps.jsonl"
    whole = log.read_bytes()
    for cut in range(0, len(whole), 37):
        log.write_bytes(whole[:cut])
        assert len(list(read_steps(folder))) == ((whole[: cut + 1].count(b"\n")) + 1) // 2


def test_files_resaved_on_windows_read_the_same(folder):
    before = list(read_steps(folder))
    for path in (folder / "steps.jsonl", folder / "episode.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert list(read_steps(folder)) == before


def test_damage_and_newer_formats_are_named(folder):
    with (folder / "steps.jsonl").open("a") as log:
        log.write("nonsense\n")
    with pytest.raises(InputError, match="line 5"):
        list(read_steps(folder))
    (folder / "episode.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99\. Upgrade"):
        read_episode(folder)


def test_a_step_with_no_picture_has_none(tmp_path):
    writer = TrajectoryWriter(tmp_path / "run", Episode(goal=OBSERVATION.goal, device="d", model="m"))
    writer.intend(0, replace(OBSERVATION, screen=None, clip=()), DECISION)
    (step,) = read_steps(writer.folder)
    assert (step.observation.screen, step.observation.clip, step.next_screen) == (None, (), None)
