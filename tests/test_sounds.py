"""Knowing a sound by example."""

from random import Random

import numpy as np
import pytest

from oncue.media import read_audio, write_audio
from oncue.policy.assessment import SOUND_FLOOR
from oncue.senses.sounds import SoundMatcher
from oncue.trajectory import Outcome
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import InputError
from oncue_tools.suite.sounds import synthesise


def test_the_likeness_does_not_depend_on_loudness_or_on_how_the_audio_is_cut():
    example, heard = synthesise("doorbell", Random(0)), np.pad(synthesise("doorbell", Random(1)), 8000)
    whole, pieces = SoundMatcher(example), SoundMatcher(example)
    whole.feed(heard)
    for piece in np.array_split(heard / 10, 97):
        pieces.feed(piece)
    assert whole.best == pytest.approx(pieces.best, abs=0.002) and whole.best > 0.8


def test_a_silent_example_is_refused():
    with pytest.raises(InputError, match="silent"):
        SoundMatcher(np.zeros(100, np.float32))


def test_a_real_sound_after_speech_and_another_sound(stage, real_data, tmp_path):
    names = ("speech/austen-0880.wav", "sounds/chainsaw-1-116765-A.ogg", "sounds/rooster-1-39923-A.ogg")
    *before, crow = (read_audio(real_data / name) for name in names)
    write_audio(tmp_path / "farm.flac", np.concatenate([*before, crow / 2]))
    stage = stage("--play", tmp_path / "farm.flac")
    assert stage.run("pause when you hear the rooster", sound=crow).outcome is Outcome.DONE
    assert stage.events("paused")[0]["media_s"] > sum(map(len, before)) / 16000


def test_a_faint_hiss_is_no_applause_however_the_sound_is_batched():
    hiss = np.random.default_rng(0).normal(0, 2e-4, 2 * SAMPLE_RATE).astype(np.float32)
    heard = np.concatenate([0 * hiss, hiss, 0.3 * np.sin(np.arange(SAMPLE_RATE, dtype=np.float32) / 4)])
    at_once, in_parts = (SoundMatcher(synthesise("applause", Random(3))) for _ in range(2))
    at_once.feed(heard)
    for part in np.array_split(heard, 30):
        in_parts.feed(part)
    assert at_once.best == pytest.approx(in_parts.best, abs=0.002) and at_once.best < SOUND_FLOOR


def test_a_noise_that_is_under_way_at_the_start_is_no_applause():
    matcher = SoundMatcher(synthesise("applause", Random(3)))
    matcher.feed(np.random.default_rng(0).normal(0, 0.05, 3 * SAMPLE_RATE).astype(np.float32))
    assert matcher.best < 0.5
