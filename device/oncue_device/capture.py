"""One scrcpy session's streams, read on threads of their own."""

import socket
import threading
from collections.abc import Callable
from enum import Enum
from typing import BinaryIO

import av

from oncue_device import scrcpy
from oncue_device.buffers import AudioBuffer, Frame
from oncue_device.decoding import PHONE_RATE, Downmixer, decode_video, without_gaps
from oncue_device.errors import DeviceError, LinkLostError
from oncue_device.host_audio import Speakers
from oncue_device.link import Link
from oncue_device.packets import read_exactly, read_packets


class Sound(Enum):
    """What to capture, as scrcpy's options."""

    NONE = ()
    MIX = ("audio_source=output",)  # everything, on Android 11 and later; it mutes the phone
    DUPLICATE = ("audio_source=playback", "audio_dup=true")  # media only, on 13 and later; apps can opt out


class Capture:
    def __init__(
        self, link: Link, server: scrcpy.Server, sound: Sound, audio: AudioBuffer, speakers: Speakers | None
    ) -> None:
        self.sound = sound
        self.frame: Frame | None = None  # the latest; a still screen sends no new ones
        self.failure: DeviceError | None = None
        self._link, self._major, self._audio, self._speakers = link, server.major, audio, speakers
        self._session = scrcpy.start_capture(link, server, list(sound.value))
        self.audio_refused = sound is not Sound.NONE and self._session.audio is None
        for stream, read in ((self._session.first, self._read_video), (self._session.audio, self._read_audio)):
            if stream:
                stream.settimeout(None)
                threading.Thread(target=self._pump, args=(stream, read), daemon=True).start()

    def close(self) -> None:
        self._session.close()

    @property
    def complaint(self) -> str:
        return self._session.helper.complaint

    def _pump(self, stream: socket.socket, read: Callable[[BinaryIO], None]) -> None:
        try:
            with self._link.watched(), stream.makefile("rb") as file:
                read(file)
        except av.FFmpegError as error:
            self.failure = LinkLostError(f"The phone's video cannot be decoded ({error.strerror}). Restart the phone.")
        except DeviceError as error:
            self.failure = error

    def _read_video(self, stream: BinaryIO) -> None:
        if read_exactly(stream, 4) != b"h264":
            raise LinkLostError("The phone sent no H.264 video. Restart it.")
        for frame in decode_video(read_packets(stream, self._major, video=True)):
            self.frame = frame

    def _read_audio(self, stream: BinaryIO) -> None:
        if read_exactly(stream, 4) != b"\0raw":
            self.audio_refused = True
            return
        downmix = Downmixer(PHONE_RATE, 2)
        for pcm in without_gaps(read_packets(stream, self._major, video=False)):
            self._audio.add(downmix(pcm))
            if self._speakers:
                self._speakers.play(pcm)
