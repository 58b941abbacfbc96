"""Listening for a sound like a given example, by sliding its spectrogram over what is heard."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oncue_device.arrays import SAMPLE_RATE, Floats
from oncue_device.errors import InputError

_FFT, _HOP, _BANDS = 1024, 320, 56
_MAX_FRAMES = 50  # a second: a longer example would delay the reaction
_MARGIN_FRAMES = 4  # of quiet before the onset, which is part of what makes it that sound
_PACES = (0.85, 0.92, 1, 1.08, 1.17)
_SILENCE = 1e-3  # of full scale
_AUDIBLE = 0.5  # a band's level, for a tone of that size
_WINDOW = np.hanning(_FFT).astype(np.float32)


def _filters() -> Floats:
    """Overlapping bands about a semitone and a half apart, so that a slightly different pitch still matches."""
    octaves = np.log2(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) + 150)
    centres = np.linspace(octaves[3], octaves[-20], _BANDS)
    return np.asarray(np.maximum(0, 1 - abs(octaves[:, None] - centres) / (2 * (centres[1] - centres[0]))), np.float32)


_FILTERS = _filters()


def _spectrogram(samples: Floats) -> Floats:
    if len(samples) < _FFT:
        return np.zeros((0, _BANDS), np.float32)
    power = abs(np.fft.rfft(sliding_window_view(samples, _FFT)[::_HOP] * _WINDOW)) ** 2
    return np.asarray((power @ _FILTERS) ** 0.25, np.float32)


def _unit(patches: Floats) -> Floats:
    """Of patches [count, bands, frames], blurred a little in time so that noise need not match grain for grain."""
    flat = (patches[..., :-2] + patches[..., 1:-1] + patches[..., 2:]).reshape(len(patches), -1)
    flat = flat - flat.mean(1, keepdims=True)
    return np.asarray(flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6), np.float32)


class SoundMatcher:
    def __init__(self, example: Floats) -> None:
        if abs(example).max(initial=0) < _SILENCE:
            raise InputError("The --sound example is silent. Give a recording of the sound.")
        frames = _spectrogram(np.pad(example, _FFT + _MARGIN_FRAMES * _HOP))
        level = (frames**4).sum(1)
        loud = np.flatnonzero(level >= 0.05 * level.max())
        start = max(0, loud[0] - _MARGIN_FRAMES)
        self._length = min(loud[-1] + _MARGIN_FRAMES, len(frames), start + _MAX_FRAMES) - start
        rows = np.minimum(start + np.outer(_PACES, np.arange(self._length)).round().astype(int), len(frames) - 1)
        self._templates = _unit(frames[rows].transpose(0, 2, 1)).T
        self._samples: Floats = np.zeros(0, np.float32)
        self._frames: Floats = np.zeros((0, _BANDS), np.float32)
        self.best = 0.0  # the highest correlation since `reset`

    def feed(self, samples: Floats) -> None:
        self._samples = np.concatenate([self._samples, samples])
        fresh = _spectrogram(self._samples)
        if len(fresh):
            # What is already sounding when listening starts has no onset.
            earlier = self._frames if len(self._frames) else fresh[:1].repeat(self._length - 1, 0)
            frames = np.concatenate([earlier, fresh])
            # Likeness ignores loudness, so the start of a faint hiss would pass for applause.
            is_audible = sliding_window_view(frames.max(1), self._length).max(1) >= _AUDIBLE
            if is_audible.any():
                scores = _unit(sliding_window_view(frames, self._length, axis=0)[is_audible]) @ self._templates
                self.best = max(self.best, round(float(scores.max()), 3))
            self._samples, self._frames = self._samples[len(fresh) * _HOP :], frames[1 - self._length :]

    def reset(self) -> None:
        self.best = 0.0
