"""A person's hand on the simulated phone, and what `getevent` prints of it."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable

from oncue_tools.sim.apps import KEYBOARD_TOP
from oncue_tools.sim.world import KeyCode, World

_PANEL, _BUTTONS = "/dev/input/event2", "/dev/input/event0"
_RAW_X, _RAW_Y = 4095, 8191  # a panel's own units are seldom pixels
_LINUX_KEYS = {KeyCode.VOLUME_DOWN: 114, KeyCode.VOLUME_UP: 115, KeyCode.BACK: 158, KeyCode.HOME: 172}
_MOVE_S, _KEYSTROKE_S = 0.02, 0.07
_EDGE = 0.03
LISTING = f"""add device 1: {_BUTTONS}
  name:     "gpio-keys"
  events:
    KEY (0001): 0072  0073  0074  009e  00ac
  input props:
    <none>
add device 2: {_PANEL}
  name:     "touch_panel"
  events:
    KEY (0001): 014a
    ABS (0003): 002f  : value 0, min 0, max 9, fuzz 0, flat 0, resolution 0
                0035  : value 0, min 0, max {_RAW_X}, fuzz 0, flat 0, resolution 0
                0036  : value 0, min 0, max {_RAW_Y}, fuzz 0, flat 0, resolution 0
                0039  : value 0, min 0, max 65535, fuzz 0, flat 0, resolution 0
  input props:
    INPUT_PROP_DIRECT
"""


class Touchscreen:
    def __init__(self) -> None:
        self._readers: set[asyncio.Queue[str]] = set()
        self._ids = itertools.count(1)
        self._axes: dict[int, int] = {}

    async def stream(self, emit: Callable[[str], Awaitable[None]]) -> None:
        self._readers.add(queue := asyncio.Queue[str]())
        try:
            await emit(f'add device 1: {_PANEL}\r\n  name:     "touch_panel"\r\n')
            while True:
                await emit(await queue.get())
        finally:
            self._readers.remove(queue)

    def _report(self, device: str, *events: tuple[int, int, int]) -> None:
        stamp = f"[{time.monotonic():15.6f}] {device}:"
        lines = (
            f"{stamp} {kind:04x} {code:04x} {value & 0xFFFFFFFF:08x}\r\n" for kind, code, value in (*events, (0, 0, 0))
        )
        text = "".join(lines)
        for queue in self._readers:
            queue.put_nowait(text)

    def _moved(self, world: World, x: float, y: float) -> list[tuple[int, int, int]]:
        """As the kernel does, it leaves out an axis that has not changed, even since the last touch."""
        across, down = x / world.size[0], y / world.size[1]
        for _ in range(world.rotation):
            across, down = 1 - down, across
        raw = {0x35: round(across * _RAW_X), 0x36: round(down * _RAW_Y)}
        changed = [(3, axis, value) for axis, value in raw.items() if self._axes.get(axis) != value]
        self._axes = raw
        return changed

    async def _stroke(self, world: World, x1: float, y1: float, x2: float, y2: float, seconds: float) -> None:
        self._report(_PANEL, (3, 0x39, next(self._ids)), *self._moved(world, x1, y1), (1, 0x14A, 1))
        moves = max(1, round(seconds / _MOVE_S))
        for move in range(1, moves + 1):
            await asyncio.sleep(seconds / moves)
            if changed := self._moved(world, x1 + (x2 - x1) * move / moves, y1 + (y2 - y1) * move / moves):
                self._report(_PANEL, *changed)
        self._report(_PANEL, (3, 0x39, -1), (1, 0x14A, 0))

    async def touch(self, world: World, x: int, y: int, hold_ms: int) -> None:
        await self._stroke(world, x, y, x, y, hold_ms / 1000)

    async def swipe(self, world: World, x1: int, y1: int, x2: int, y2: int) -> None:
        await self._stroke(world, x1, y1, x2, y2, 0.2)
        if not _EDGE < x1 / world.size[0] < 1 - _EDGE:
            world.key(KeyCode.BACK)
        else:
            world.swipe(x1, y1, x2, y2)

    async def type(self, world: World, text: str) -> None:
        """On the on-screen keyboard; a newline is its Enter key."""
        for character in text:
            across, down = (0.93, 0.85) if character == "\n" else (0.05 + ord(character) % 10 * 0.07, 0.3)
            x, y = across * world.size[0], (KEYBOARD_TOP + down * (1 - KEYBOARD_TOP)) * world.size[1]
            await self._stroke(world, x, y, x, y, _KEYSTROKE_S)
            if character == "\n":
                world.key(KeyCode.ENTER)
            else:
                world.type(character)
            await asyncio.sleep(2 * _KEYSTROKE_S)

    def press(self, world: World, key: KeyCode) -> None:
        for value in (1, 0):
            self._report(_BUTTONS, (1, _LINUX_KEYS[key], value))
        world.key(key)
