"""This computer's speakers and audio inputs, through sounddevice."""

import queue
import threading
from contextlib import suppress
from types import ModuleType

from oncue_device.buffers import AudioBuffer
from oncue_device.decoding import PHONE_RATE, Downmixer
from oncue_device.errors import InputError

_QUEUED_PACKETS = 25  # half a second; when the speakers fall further behind, sound is dropped


def _sounddevice() -> ModuleType:
    try:
        import sounddevice  # loads PortAudio, which most runs never need
    except OSError as error:
        raise InputError("This computer's audio needs PortAudio. Install it (Debian: libportaudio2).") from error
    module: ModuleType = sounddevice
    return module


def check_input(name: str) -> None:
    sounddevice = _sounddevice()
    try:
        sounddevice.query_devices(name, "input")
    except (ValueError, sounddevice.PortAudioError) as error:
        # Windows offers each input under several interfaces, so only both names together choose one.
        devices = (d for d in sounddevice.query_devices() if d["max_input_channels"])
        inputs = ", ".join(repr(f"{d['name']}, {sounddevice.query_hostapis(d['hostapi'])['name']}") for d in devices)
        raise InputError(f"{name!r} is not one audio input. Choose one of: {inputs or '(none found)'}.") from error


class HostInput:
    """Records the named input. There is no default one, since that is usually a microphone."""

    def __init__(self, name: str, buffer: AudioBuffer) -> None:
        check_input(name)
        sounddevice = _sounddevice()
        device = sounddevice.query_devices(name, "input")
        rate, channels = int(device["default_samplerate"]), min(device["max_input_channels"], 2)
        downmix = Downmixer(rate, channels)
        try:
            self._stream = sounddevice.RawInputStream(
                rate, 1024, name, channels, "int16", callback=lambda pcm, *_: buffer.add(downmix(bytes(pcm)))
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            raise InputError(f"Cannot record {name!r} ({error}). Choose another input.") from error

    def close(self) -> None:
        self._stream.close()


class Speakers:
    """Plays the phone's sound here, while capture has it muted there."""

    def __init__(self) -> None:
        self._sounddevice = _sounddevice()
        try:
            self._stream = self._sounddevice.RawOutputStream(PHONE_RATE, channels=2, dtype="int16")
        except self._sounddevice.PortAudioError as error:
            raise InputError("This computer has no speakers that work.") from error
        self._queue: queue.Queue[bytes] = queue.Queue(_QUEUED_PACKETS)
        self._closed = False
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    def _play(self) -> None:
        with suppress(self._sounddevice.PortAudioError), self._stream:
            while (pcm := self._queue.get()) and not self._closed:
                self._stream.write(pcm)

    def play(self, pcm: bytes) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(pcm)

    def close(self) -> None:
        self._closed = True
        self.play(b"")
        self._thread.join(1)
