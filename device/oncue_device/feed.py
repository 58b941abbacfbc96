"""The phone's picture and sound, from the best source that works on it."""

import io
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow

from oncue_device import scrcpy
from oncue_device.buffers import AudioBuffer, Frame
from oncue_device.capture import Capture, Sound
from oncue_device.errors import DeviceError, InputError, LinkLostError
from oncue_device.host_audio import HostInput, Speakers
from oncue_device.link import Link
from oncue_device.state import DeviceState, Playback, is_buffering

Notify = Callable[[str], None]

_ANDROID_11, _ANDROID_13 = 30, 33
_UNCAPTURED_S, _FALLEN_SILENT_S = 2.5, 30.0  # of nothing but zeros from an app that is playing
_STALLED_S = 5.0
_PNG = b"\x89PNG\r\n\x1a\n"
FOR_SILENT_MIX = "Raise the phone's media volume, and disconnect any headset."
_USE_HOST_INPUT = "or pass --audio-input NAME to listen through this computer."


@dataclass(frozen=True)
class AudioChoice:
    needed: bool = False  # the goal listens; otherwise the phone is never muted for the sake of its sound
    whole_mix: bool = False
    host_input: str | None = None


def screenshot(link: Link) -> Frame:
    data = link.output("screencap", "-p")
    try:
        # A phone with several displays prints a warning first.
        image = Pillow.open(io.BytesIO(data[max(data.find(_PNG), 0) :])).convert("RGB")
    except OSError as error:
        raise LinkLostError(f"{link.serial} sent no readable screenshot. Replug it.") from error
    geometry = image.size
    image.thumbnail((scrcpy.MAX_SIDE, scrcpy.MAX_SIDE), Pillow.Resampling.BOX)
    return Frame(lambda: np.asarray(image), geometry)


class Feed:
    def __init__(self, link: Link, choice: AudioChoice, audio: AudioBuffer, notify: Notify) -> None:
        self._link, self._choice, self._audio, self._notify = link, choice, audio, notify
        self._open = ExitStack()
        self._capture: Capture | None = None
        self._playing: tuple[str | None, float] | None = None  # the app, and since when
        self._started_at, self._has_told_of_silence = time.monotonic(), False
        sdk = link.shell("getprop", "ro.build.version.sdk").strip()
        self.sdk = int(sdk) if sdk.isdecimal() else 0
        self.server: scrcpy.Server | None = None
        try:
            self.server = scrcpy.install(link)
            self._start(self._best_sound(choice))
        except scrcpy.UnavailableError as error:
            self._do_without_scrcpy(str(error))

    def close(self) -> None:
        self._open.close()

    @property
    def description(self) -> str:
        return f"scrcpy {self.server.version}" if self.server and self._capture else "screenshots"

    @property
    def sound(self) -> Sound:
        return self._capture.sound if self._capture else Sound.NONE

    @property
    def streaming(self) -> bool:
        return self._capture is not None

    @property
    def shows_protected(self) -> bool:
        """Whether a protected window reaches the picture. Later Androids black it out."""
        return self.sdk <= _ANDROID_11

    def frame(self) -> Frame | None:
        """The screen as it is now. Without a stream, this takes a screenshot, which is slow."""
        capture = self._capture
        return capture.frame if capture else screenshot(self._link)

    def choose(self, choice: AudioChoice) -> None:
        if not (self._capture or choice.host_input):
            raise DeviceError(f"The phone's sound needs scrcpy. Run `agent doctor`, {_USE_HOST_INPUT}")
        if (sound := self._best_sound(choice)) is not self.sound:
            self._start(sound)
        self._choice = choice

    def _best_sound(self, choice: AudioChoice) -> Sound:
        if choice.host_input:
            return Sound.NONE
        if self.sdk < _ANDROID_11 and choice.needed:
            raise DeviceError(f"Android 10 and older cannot share their sound. Use a newer phone, {_USE_HOST_INPUT}")
        if self.sdk >= _ANDROID_13 and not choice.whole_mix:
            return Sound.DUPLICATE
        return Sound.MIX if choice.needed or choice.whole_mix else Sound.NONE

    def _start(self, sound: Sound) -> None:
        assert self.server
        self._open.close()
        speakers = self._speakers() if sound is Sound.MIX else None
        try:
            self._capture = Capture(self._link, self.server, sound, self._audio, speakers)
        except DeviceError:
            self._open.close()
            raise
        self._open.callback(self._capture.close)
        self._playing, self._started_at = None, time.monotonic()
        self._open_host_input()

    def _open_host_input(self) -> None:
        if self._choice.host_input:
            self._open.callback(HostInput(self._choice.host_input, self._audio).close)

    def _speakers(self) -> Speakers | None:
        try:
            speakers = Speakers()
        except InputError as error:
            self._notify(f"Capture mutes the phone until the run ends, and its sound cannot play here. {error}")
            return None
        self._open.callback(speakers.close)
        self._notify("Capture mutes the phone until the run ends, so its sound plays on this computer.")
        return speakers

    def _do_without_scrcpy(self, cause: str) -> None:
        self._open.close()
        self._capture = None
        if self._choice.needed and not self._choice.host_input:
            raise DeviceError(f"This goal listens, and the phone's sound needs scrcpy: {cause}")
        self._notify(f"Using screenshots, which are slower and have no sound: {cause}")
        self._open_host_input()

    def check(self, state: DeviceState) -> None:
        """Raises what has broken, and moves to another source when the present one gives nothing."""
        capture = self._capture
        if capture and capture.audio_refused:  # first, because it can take scrcpy's video down with it
            self._try_other_sound("The phone would not duplicate its sound")
            return
        if capture and capture.failure:
            if capture.frame is None and isinstance(capture.failure, LinkLostError):
                self._link.shell("true")  # raises if the link is what failed
                self._do_without_scrcpy(f"scrcpy stopped ({capture.complaint}). Restart the phone.")
                return
            raise capture.failure
        if self._choice.needed:
            self._check_sound(state)

    def _try_other_sound(self, cause: str) -> None:
        if not self._choice.needed:
            self._start(Sound.NONE)
        elif self.sound is Sound.DUPLICATE:
            self._notify(f"{cause}, so the whole mix is captured instead.")
            self._start(Sound.MIX)
        else:
            raise DeviceError(f"The phone would not share its sound. Unlock it and run again, {_USE_HOST_INPUT}")

    def _check_sound(self, state: DeviceState) -> None:
        now = time.monotonic()
        if state.playback is not Playback.PLAYING:
            self._playing = None
        elif self._playing is None or self._playing[0] != state.app:
            self._playing = (state.app, now)
        since = self._playing[1] if self._playing else now
        # After some sound, zeros are probably only silence. But that sound may have been another app's.
        was_heard = self._audio.sounded_at >= max(since - _UNCAPTURED_S, self._started_at)
        silent_s = now - max(since, self._audio.sounded_at)
        is_silent = silent_s > (_FALLEN_SILENT_S if was_heard else _UNCAPTURED_S)
        if is_silent and self.sound is not Sound.NONE and not self._has_told_of_silence:
            if is_buffering(self._link.shell("dumpsys", "media_session"), state.app):
                self._playing = None
            elif self.sound is Sound.DUPLICATE:
                self._try_other_sound("The app's sound is not reaching the capture")
            else:  # it may only be a long rest, and the user can mend it while the run goes on
                self._has_told_of_silence = True
                self._notify(f"The phone is playing, but only silence arrives. {FOR_SILENT_MIX}")
        elif now - max(since, self._audio.arrived_at) > _STALLED_S:
            raise LinkLostError(f"The phone is playing, but no sound arrives. Restart it, {_USE_HOST_INPUT}")
