"""Speech for golden cases and for agreement. It is synthesised by Piper, with its LJSpeech voice."""

from pathlib import Path

from oncue.media import read_audio
from oncue_device.arrays import Floats


def sample_speech() -> list[Floats]:
    return [read_audio(path) for path in sorted((Path(__file__).parent / "assets").glob("speech-*.ogg"))]
