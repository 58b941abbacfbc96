"""The log-mel spectrogram that Whisper's encoder, and Qwen2.5-Omni's, take."""

import numpy as np

from oncue_device.arrays import Floats

_FFT, HOP = 400, 160
_HANN = np.hanning(_FFT + 1)[:-1].astype(np.float32)


def log_mel(samples: Floats, filters: Floats, frames: int) -> Floats:
    """Whisper's features [bands, frames], as if `samples` were padded with silence."""
    sounding = min(frames, len(samples) // HOP + 3)
    padded = np.pad(np.pad(samples, (0, 2 * _FFT)), (_FFT // 2, 0), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::HOP][:sounding]
    mel = np.zeros((filters.shape[1], frames), np.float32)
    mel[:, :sounding] = (np.abs(np.fft.rfft(windows * _HANN)) ** 2 @ filters).T
    level = np.log10(np.maximum(mel, 1e-10))
    features: Floats = (np.maximum(level, level.max() - 8) + 4) / 4
    return features
