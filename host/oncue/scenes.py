"""The slow part of the prompt. The next one is read in slices, between passes of hearing, while the last one serves."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from oncue.observation import Picture
from oncue.senses.hearing import HOP_S, Hearing
from oncue.senses.sight import Sight, View

_MAX_LOOK_DELAY_S = 1.0  # looking gets a turn this often even when hearing never rests, once it has seen something
_MAX_PHRASE_S = 8.0  # that looking waits for a breath
_VIDEO_SHARE = 0.05  # of the time, for following a video while it listens for words
_MAX_REST_S = 10.0


@dataclass(frozen=True)
class Scene:
    view: View
    clip: tuple[Picture, ...] = ()


class Scenes:
    def __init__(self, sight: Sight, hearing: Hearing, prepare: Callable[[Scene], Iterator[None]]) -> None:
        self.current = Scene(View())
        self._sight, self._hearing, self._prepare = sight, hearing, prepare
        self._preparing: tuple[Scene, Iterator[None]] | None = None
        self._looked_at, self._rests_until = time.monotonic(), 0.0

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - self._looked_at > (_MAX_LOOK_DELAY_S if self.current.clip else HOP_S)

    @property
    def _can_wait_for_breath(self) -> bool:
        """A slice may outlast three hops, and a media key does not need the screen."""
        is_recent = time.monotonic() - self._looked_at < _MAX_PHRASE_S
        return self._hearing.is_mid_phrase and is_recent and not self._sight.needs_elements

    def pin_latest(self, blind: bool) -> None:
        """With no pictures if `blind`."""
        view = self._sight.view.latest
        self.current = Scene(replace(view, screen=None)) if blind else Scene(view, self.current.clip)
        self._preparing = None

    def look(self, awaits_words: bool) -> bool:
        """One slice of the work for the next scene, which takes over once it is ready. Says if it did any."""
        if awaits_words and self._can_wait_for_breath:
            return False
        self._looked_at = time.monotonic()
        latest = self._sight.view.latest
        if self._preparing is None or self._preparing[0].view.layout != latest.layout:
            # While it waits for words and none come, following the video would only keep a core busy.
            scene = self._next(latest, awaits_words and (self._hearing.is_idle or self._looked_at < self._rests_until))
            self._preparing = None if scene == self.current else (scene, self._prepare(scene))
        if self._preparing is None:
            return False
        if next(self._preparing[1], True):
            self.current, self._preparing = self._preparing[0], None
        if self.current.clip and awaits_words:
            owed_s = max(0, self._rests_until - self._looked_at) + (time.monotonic() - self._looked_at) / _VIDEO_SHARE
            self._rests_until = self._looked_at + min(owed_s, _MAX_REST_S)
        return True

    def _next(self, latest: View, may_keep_clip: bool) -> Scene:
        if self.current.view.layout != latest.layout:
            return Scene(latest, self._sight.clip())
        return self.current if may_keep_clip and self.current.clip else Scene(self.current.view, self._sight.clip())
