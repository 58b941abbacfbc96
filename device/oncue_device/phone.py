"""One phone: its feed, its state and its controls, and getting them back after a lost link."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from oncue_device import state, tree
from oncue_device.actions import Box, Size
from oncue_device.automation import Automation
from oncue_device.buffers import AudioBuffer, Frame
from oncue_device.control import Control
from oncue_device.errors import DeviceError, LinkLostError
from oncue_device.feed import AudioChoice, Feed, Notify
from oncue_device.link import Link

RECONNECT_S = 15.0
_MAX_LOSSES, _LOSS_WINDOW_S = 4, 60.0
DUMP_S = 12.0  # a crowded screen takes seconds, and a dump that is given up on still runs
_BLACK_LEVEL, _BLACK_SHARE = 12, 0.85  # the system bars stay visible around a protected window


@dataclass(frozen=True)
class Snapshot:
    """The screen's elements, and the frame from just before they were read."""

    frame: Frame | None = None
    size: Size = (0, 0)
    elements: tuple[tree.Element, ...] = ()
    protected: bool = False
    panel: Size = (0, 0)  # the glass, whatever the rotation and any override
    rotation: int = 0
    scrollable: bool = False
    keyboard: tuple[Box, ...] = ()


class Phone:
    def __init__(self, link: Link, choice: AudioChoice, notify: Notify) -> None:
        self.wake = threading.Event()  # set when there is something new to take in
        self.audio = AudioBuffer(self.wake)
        self._choice, self._notify = choice, notify
        self._losses: list[float] = []
        self._connect(link)

    def _connect(self, link: Link) -> None:
        with ExitStack() as opened:
            # The feed comes first, so that no sound goes by while the other helper starts.
            self.link, self.feed = link, Feed(link, self._choice, self.audio, self._notify)
            opened.callback(self.feed.close)
            self._automation = Automation(link)
            opened.callback(self._automation.close)
            self.control = Control(link, self._automation, self.feed.server)
            self._open = opened.pop_all()

    def close(self) -> None:
        self._open.close()

    def need_sound(self) -> None:
        """From now on, even if that mutes the phone."""
        if not self._choice.needed:
            self.feed.choose(choice := replace(self._choice, needed=True))
            self._choice = choice

    def recover(self, loss: LinkLostError) -> None:
        """Connects again, or says why it cannot. Nothing is replayed."""
        self.close()
        now = time.monotonic()
        self._losses = [at for at in self._losses if now - at < _LOSS_WINDOW_S] + [now]
        if len(self._losses) > _MAX_LOSSES:
            raise DeviceError(f"The connection keeps breaking. {loss}") from loss
        self._notify(f"{loss} Reconnecting; nothing is heard meanwhile.")
        try:
            self._connect(self.link.find_again(RECONNECT_S))
        except LinkLostError as again:
            self.recover(again)
        else:
            self._notify(f"Reconnected to {self.link.serial}.")

    def read_state(self) -> state.DeviceState:
        return state.read_state(partial(self.link.shell, "dumpsys"))

    def read_playback(self, app: str | None) -> state.Playback:
        return state.playback(self.link.shell("dumpsys", "media_session"), self.link.shell("dumpsys", "audio"), app)

    def keyboard_boxes(self, size: Size) -> tuple[Box, ...]:
        return state.keyboard_boxes(self.link.shell("dumpsys", "window", "InputMethod"), size) if all(size) else ()

    def _windows(self) -> str:
        return self.link.shell("dumpsys", "window", "windows")

    def is_protected(self, frame: Frame | None, windows: str | None = None) -> bool:
        """Whether the screen, of which `frame` has just been taken, is one that must not be kept."""
        is_black = frame is not None and (frame.pixels[::8, ::8].max(-1) < _BLACK_LEVEL).mean() > _BLACK_SHARE
        return state.shows_secure_window(
            windows or self._windows(), of_any_size=bool(is_black) or self.feed.shows_protected
        )

    def snapshot(self, frame: Frame | None = None) -> Snapshot:
        """With a `frame` that has just been taken, or else a new one."""
        frame = frame or self.feed.frame()
        with ThreadPoolExecutor(1) as meanwhile:
            asked = meanwhile.submit(self._windows)
            xml = self._automation.call("dumpWindowHierarchy", False, tree.MAX_DEPTH // 2, timeout=DUMP_S)
        xml, windows = xml or "<hierarchy/>", asked.result()
        sizes, rotation = self.link.shell("wm", "size"), tree.rotation(xml)
        size, panel = state.display_size(sizes, rotation), state.display_size(sizes.partition("Override")[0], 0)
        keyboard, protected = state.keyboard_boxes(windows, size), self.is_protected(frame, windows)
        elements = tree.clear_of(keyboard, tree.parse_elements(xml, size))
        return Snapshot(frame, size, elements, protected, panel, rotation, tree.is_scrollable(xml), keyboard)
