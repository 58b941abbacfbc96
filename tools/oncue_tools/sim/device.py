"""What the phone's services share: its world, its files and listeners, and whatever is wrong with it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from oncue_device.actions import Size
from oncue_device.arrays import Image
from oncue_tools.sim.adbd import Service
from oncue_tools.sim.browser import Browser
from oncue_tools.sim.faults import Fault
from oncue_tools.sim.touchscreen import Touchscreen
from oncue_tools.sim.world import World

SDK_LEVELS = {9: 28, 10: 29, 11: 30, 12: 31, 13: 33, 14: 34, 15: 35, 16: 36}  # by Android version
_LONG_PRESS_MS, _DOUBLE_TAP_S = 400, 0.3

# Further shell commands, by name. Each answers in JSON.
Programs = Mapping[str, Callable[["Device", list[str]], Awaitable[object]]]


@dataclass
class Device:
    world: World
    playlist: list[NDArray[np.int16]]  # mono, 48 kHz
    android: int
    scrcpy_version: str  # of any server pushed to it
    unplug: Callable[[], None]
    programs: Programs
    faults: set[Fault] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)
    has_automation: bool = False  # Android serves one client of it at a time
    listeners: dict[str, Service] = field(default_factory=dict)
    helpers: list[str] = field(default_factory=list)  # the main classes of running processes
    logcat: list[str] = field(default_factory=list)
    clipboard: str | None = None
    override: Size | None = None
    touchscreen: Touchscreen = field(default_factory=Touchscreen)
    browser: Browser = field(default_factory=Browser)
    judge: Callable[[bool, bool], str | None] | None = None  # of the staged task

    def __post_init__(self) -> None:
        self.physical = self.world.size
        self.sdk = SDK_LEVELS[self.android]
        self._tapped_at = float("-inf")

    def replace_world(self, world: World, playlist: list[NDArray[np.int16]]) -> None:
        self.world, self.playlist, self.physical, self.override = world, playlist, world.size, None
        self._tell_apps()

    def inflict(self, fault: Fault) -> None:
        world = self.world
        self.faults.add(fault)
        if fault is Fault.UNPLUG:
            self.unplug()
        elif fault is Fault.ROTATE:
            world.rotation = (world.rotation + 1) % 4
        elif fault is Fault.FOLD:  # to the inner display, which is twice as wide
            self.physical = (2 * self.physical[0], self.physical[1])
        self.resize(self.override)
        self._tell_apps()

    def mend(self, fault: Fault) -> None:
        self.faults.discard(fault)
        self._tell_apps()

    def _tell_apps(self) -> None:
        self.world.media.obeys_keys = Fault.IGNORES_KEYS not in self.faults
        self.world.notes.private = Fault.PASSWORD in self.faults

    async def tap(self, x: int, y: int, hold_ms: int, hold: Awaitable[None] | None = None) -> None:
        """By any means. `hold` lasts as long as the touch."""
        is_second = time.monotonic() - self._tapped_at < _DOUBLE_TAP_S
        await (hold or asyncio.sleep(hold_ms / 1000))
        self._tapped_at = time.monotonic()
        event = "long_press" if hold_ms >= _LONG_PRESS_MS else "double_tap" if is_second else "tap"
        self.world.tap(x, y, event, is_ignored=self.covered or Fault.IGNORES_TAPS in self.faults)

    def copy(self, text: str) -> None:
        self.clipboard = None if Fault.CLIPBOARD_DENIED in self.faults else text

    def happens_once(self, fault: Fault) -> bool:
        pending = fault in self.faults
        self.faults.discard(fault)
        return pending

    def resize(self, override: Size | None) -> None:
        self.override = override
        width, height = override or self.physical
        self.world.size = (height, width) if self.world.rotation % 2 else (width, height)

    @property
    def covered(self) -> bool:
        """Whether the apps are out of reach."""
        return bool(self.faults & {Fault.LOCKED, Fault.SCREEN_OFF})

    def picture(self, size: Size) -> Image:
        if Fault.SCREEN_OFF in self.faults or (Fault.PROTECTED in self.faults and self.android >= 12):
            return np.zeros((size[1], size[0], 3), np.uint8)
        if self.covered:
            return np.full((size[1], size[0], 3), self.world.theme.accent, np.uint8)
        return self.world.frame(size)
