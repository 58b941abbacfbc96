"""What the phone is doing, and how to read it from dumpsys."""

import re
from dataclasses import dataclass
from enum import StrEnum

from oncue_device.tree import Element

_PLAYING_STATES = {3, 4, 5, 6, 8, 9, 10, 11}  # PlaybackState: playing, seeking, buffering, skipping
_PAUSED_STATE = 2


class Playback(StrEnum):
    PLAYING = "playing"
    PAUSED = "paused"
    IDLE = "idle"


@dataclass(frozen=True, slots=True)
class DeviceState:
    app: str | None
    playback: Playback
    elements: tuple[Element, ...]


def foreground_app(window_dump: str) -> str | None:
    """The focused package. A phone with several displays reports null for the idle ones."""
    for field in (r"mCurrentFocus=Window", r"(?:mFocusedApp|ResumedActivity)[=:] ?ActivityRecord"):
        if found := re.search(field + r"\{\w+ u\d+ ([\w.]+)/", window_dump):
            return found[1]
    return None


def session_playback(media_session_dump: str) -> Playback:
    states = {int(state) for state in re.findall(r"PlaybackState \{state=\D*(\d+)", media_session_dump)}
    if states & _PLAYING_STATES:
        return Playback.PLAYING
    return Playback.PAUSED if _PAUSED_STATE in states else Playback.IDLE


def media_is_sounding(audio_dump: str) -> bool:
    """Whether a media player is running; many apps publish no session."""
    return bool(re.search(r"AudioPlaybackConfiguration .*state:started .*usage=USAGE_MEDIA", audio_dump))
