"""Watches the screen and the phone's state in the background."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from queue import Empty, Full, Queue

from oncue.compact import CLIP_FRAMES
from oncue.observation import Picture
from oncue.policy.goal import Plan, Verb
from oncue.secrets import Secrets
from oncue.senses import ocr
from oncue.senses.pixels import clip_frame, looks_same
from oncue.senses.poller import Poller
from oncue_device.apps import launchable, matching_apps
from oncue_device.buffers import Frame
from oncue_device.errors import DeviceError, LinkLostError, NoReplyError
from oncue_device.feed import Notify
from oncue_device.phone import Phone, Snapshot
from oncue_device.state import DeviceState
from oncue_device.tree import UNNAMED_FIELD, Element

_TREE_INTERVAL_S = 0.5  # while the picture changes
_TREE_MAX_AGE_S = 5.0  # when it does not
_BLIND_S = 30.0
_STATE_INTERVAL_S = 2.0
_CLIP_INTERVAL_S = 2.0


def without_clocks(label: str) -> str:
    return re.sub(r"\d+", "0", label)


@dataclass(frozen=True)
class View(Snapshot):
    """A snapshot as the policy may see it."""

    screen: Picture | None = None

    def within(self, state: DeviceState) -> DeviceState:
        return replace(state, elements=self.elements, scrollable=self.scrollable, keyboard=bool(self.keyboard))

    @cached_property
    def layout(self) -> object:
        """Moving video, captions and clocks leave this as it is."""
        controls = {replace(e, label=without_clocks(e.label)) for e in self.elements if e.interactive}
        return self.size, self.screen is None, frozenset(controls)

    @cached_property
    def wording(self) -> frozenset[str]:
        return frozenset(without_clocks(element.label) for element in self.elements)


class Sight:
    def __init__(self, phone: Phone, secrets: Secrets, needs_elements: bool, plan: Plan, notify: Notify) -> None:
        """OCR and frequent dumps are costly, so they are only for a goal that `needs_elements`."""
        self._phone, self._secrets, self.needs_elements = phone, secrets, needs_elements
        self._notify, self._noticed = notify, set[str]()
        self._clip: tuple[Picture, ...] = ()
        self._sampled: tuple[Frame | None, float] = (None, float("-inf"))
        self._apps = lru_cache(1)(self._find_apps)
        self.seek_apps(plan)
        self.on_picture: Callable[[Picture], None] | None = None
        self._frames = Queue[Frame | None](1)  # holds the first since the last `refresh`
        self.state = Poller(self._read_state, DeviceState(), _STATE_INTERVAL_S, phone.wake)
        self.view = Poller(self._look, View(), _TREE_INTERVAL_S, phone.wake, self._is_old)

    def seek_apps(self, plan: Plan) -> None:
        self._names = tuple(clause.target for clause in plan if clause.verb in (Verb.OPEN, Verb.SELECT))

    def _find_apps(self, names: tuple[str, ...]) -> tuple[str, ...]:
        installed = launchable(self._phone.link) if names else {}
        return tuple(package for name in names for package in matching_apps(name, installed))

    def _read_state(self) -> DeviceState:
        return replace(self._phone.read_state(), apps=self._apps(self._names))

    def close(self) -> None:
        self.state.close()
        self.view.close()

    def refresh(self, timeout_s: float) -> bool:
        """Whether a new view arrived in time. Its picture is known long before its tree, and goes to `on_picture`."""

        def meanwhile() -> None:
            # That view's very frame, since an encoder goes on refining a still screen.
            with suppress(Empty):
                if self.on_picture and not self._secrets.on_screen and (frame := frames.get(timeout=timeout_s)):
                    self.on_picture(Picture.of(frame.pixels))

        frames = self._frames = Queue(1)
        return self.view.refresh(timeout_s, meanwhile)

    def tree_trouble(self) -> DeviceError:
        """Why no new tree is arriving."""
        failure = self.view.failure
        if failure is None or isinstance(failure, NoReplyError):
            return DeviceError("The phone does not describe its screen, which this goal needs. Restart it.")
        return failure

    def check(self, watching: bool) -> None:
        """Raises a lost link. A slow or unreadable tree stops only a goal that is `watching` the screen."""
        if watching and self.view.age_s > _BLIND_S:
            raise DeviceError(str(self.tree_trouble()))
        if isinstance(self.state.failure, LinkLostError):
            self.state.failure = None
            self._phone.link.shell("true")  # the failure may be from before a reconnection

    def _notice(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            self._notify(message)

    def _is_old(self, view: View, age_s: float) -> bool:
        if view.frame and not self.needs_elements and age_s < _CLIP_INTERVAL_S:
            return False
        feed = self._phone.feed
        return age_s > _TREE_MAX_AGE_S or not feed.streaming or not looks_same(view.frame, feed.frame())

    def _look(self) -> View:
        frames, frame = self._frames, self._phone.feed.frame()
        with suppress(Full):
            frames.put_nowait(frame)
        snapshot = self._phone.snapshot(frame)
        elements = snapshot.elements
        if self.state.latest.screen_on is False and not (frame and frame.pixels.any()):
            return replace(View(**vars(snapshot)), elements=(), protected=False)
        if snapshot.protected:
            self._notice("The app protects this screen from capture. Listening and media keys still work.")
        visible = frame if not snapshot.protected and not self._secrets.on_screen else None
        if visible and self.needs_elements and ocr.is_canvas(elements):
            if ocr.available():
                elements += ocr.read_elements(visible.pixels)
            else:
                self._notice("This screen has no UI tree. Install OnCue's `ocr` extra to read its text.")
        elements = tuple(replace(e, label=self._label(e), hint=self._secrets.hide(e.hint)) for e in elements)
        return replace(
            View(**vars(snapshot)), elements=elements, screen=Picture.of(visible.pixels) if visible else None
        )

    def _label(self, element: Element) -> str:
        secrets = self._secrets
        is_telling = (
            element.editable and not element.password and secrets.on_screen and secrets.may_be_in(element.label)
        )
        return UNNAMED_FIELD if is_telling else secrets.hide(element.label)

    def clip(self) -> tuple[Picture, ...]:
        """The last few pictures, sampled while the screen moves."""
        view, (sampled, at) = self.view.latest, self._sampled
        if view.screen is None or self._secrets.on_screen:
            self._clip = ()
        elif time.monotonic() - at >= _CLIP_INTERVAL_S and view.frame is not sampled:
            if not looks_same(sampled, view.frame):
                frame = clip_frame(view.screen.pixels)
                earlier = tuple(old for old in self._clip if old.pixels.shape == frame.pixels.shape)
                self._clip = (*earlier, frame)[-CLIP_FRAMES:]
            self._sampled = (view.frame, time.monotonic())
        return self._clip
