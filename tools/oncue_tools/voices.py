"""Synthetic speech, by Piper. Needs the `speech` extra."""

from functools import cache
from typing import Any

import numpy as np

from oncue.media import to_pcm
from oncue_device.arrays import Floats
from oncue_device.decoding import Downmixer
from oncue_device.errors import InputError, OnCueError

VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
_SENTENCE_GAP_S = 0.25


@cache
def _load(voice: str) -> Any:
    try:
        from piper_tts import PiperVoice
    except ImportError as error:
        raise InputError("Synthetic speech needs Piper. Install OnCue's `speech` extra.") from error
    from huggingface_hub import hf_hub_download

    name = "/".join([voice[:2], *voice.split("-"), voice])
    try:
        model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json"))
    except OSError as error:
        raise OnCueError(f"Cannot download the voice {voice}. Check the way to huggingface.co, and retry.") from error
    return PiperVoice.load(model, config)


def speak(text: str, voice: str = VOICES[0], speed: float = 1.0) -> Floats:
    """The same samples for the same arguments."""
    model = _load(voice)
    from piper_tts import SynthesisConfig

    rate = model.config.sample_rate
    gap = np.zeros(round(_SENTENCE_GAP_S * rate / speed), np.float32)
    chunks = model.synthesize(text, SynthesisConfig(length_scale=1 / speed, noise_scale=0, noise_w_scale=0, volume=0.7))
    samples = np.concatenate([part for chunk in chunks for part in (chunk.audio_float_array, gap)])
    return Downmixer(rate, 1)(to_pcm(samples).tobytes())
