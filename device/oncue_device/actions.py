"""What the agent can do: OmniGUI's 13 primitives on its 0-1000 grid, plus KEY and OPEN_APP."""

import json
from enum import IntEnum, StrEnum
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_serializer, model_validator

GRID = 1000
Point = tuple[Annotated[int, Field(ge=0, le=GRID)], Annotated[int, Field(ge=0, le=GRID)]]
Size = tuple[int, int]  # width and height in pixels
Box = tuple[int, int, int, int]  # left, top, right, bottom on the grid


class Kind(IntEnum):
    NONE = -1
    TAP = 0
    DOUBLE_TAP = 1
    LONG_PRESS = 2
    SWIPE_UP = 3
    SWIPE_DOWN = 4
    SWIPE_LEFT = 5
    SWIPE_RIGHT = 6
    INPUT = 7
    BACK = 8
    HOME = 9
    TASK_COMPLETE = 10
    TASK_IMPOSSIBLE = 11
    KEY = 12
    OPEN_APP = 13


class Key(StrEnum):
    """There is no play/pause toggle: sent twice, it would undo itself."""

    MEDIA_PAUSE = "media_pause"
    MEDIA_PLAY = "media_play"
    MEDIA_NEXT = "media_next"
    VOLUME_UP = "volume_up"
    VOLUME_DOWN = "volume_down"
    ENTER = "enter"


TOUCHES = (Kind.TAP, Kind.DOUBLE_TAP, Kind.LONG_PRESS)
SWIPES = (Kind.SWIPE_UP, Kind.SWIPE_DOWN, Kind.SWIPE_LEFT, Kind.SWIPE_RIGHT)
WORD_ARGUMENTS = {Kind.INPUT: "text", Kind.KEY: "key", Kind.OPEN_APP: "app"}
_ARGUMENTS = {
    **{kind: {"coordinate"} for kind in TOUCHES},
    **{kind: {"start_coordinate", "end_coordinate"} for kind in SWIPES},
    **{kind: {name} for kind, name in WORD_ARGUMENTS.items()},
}


class Action(BaseModel, frozen=True, extra="forbid"):
    action_type: Kind
    coordinate: Point | None = None
    start_coordinate: Point | None = None
    end_coordinate: Point | None = None
    text: str | None = None
    key: Key | None = None
    app: str | None = None

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        wanted = _ARGUMENTS.get(self.action_type, set())
        if set(self._arguments()) != wanted:
            raise ValueError(f"{self.action_type.name} takes {' and '.join(sorted(wanted)) or 'nothing'}")
        return self

    def _arguments(self) -> dict[str, object]:
        return {name: value for name, value in self if value is not None and name != "action_type"}

    @model_serializer
    def _without_unused_arguments(self) -> dict[str, object]:
        return {"action_type": self.action_type, **self._arguments()}

    @property
    def reaches_phone(self) -> bool:
        return self.action_type not in (Kind.NONE, Kind.TASK_COMPLETE, Kind.TASK_IMPOSSIBLE)

    def to_json(self) -> str:
        return self.model_dump_json()

    def __str__(self) -> str:
        arguments = (json.dumps(value, ensure_ascii=False) for value in self._arguments().values())
        return " ".join([self.action_type.name, *arguments])


WAIT = Action(action_type=Kind.NONE)
COMPLETE = Action(action_type=Kind.TASK_COMPLETE)
IMPOSSIBLE = Action(action_type=Kind.TASK_IMPOSSIBLE)


def press(key: Key) -> Action:
    return Action(action_type=Kind.KEY, key=key)


def swipe(kind: Kind) -> Action:
    """A swipe through the middle of the screen, clear of the system's edge gestures."""
    ends = [(500, 700), (500, 300)] if kind in (Kind.SWIPE_UP, Kind.SWIPE_DOWN) else [(800, 500), (200, 500)]
    start, end = ends if kind in (Kind.SWIPE_UP, Kind.SWIPE_LEFT) else ends[::-1]
    return Action(action_type=kind, start_coordinate=start, end_coordinate=end)


def swipe_kind(start: tuple[float, float], end: tuple[float, float]) -> Kind:
    across, down = end[0] - start[0], end[1] - start[1]
    if abs(across) > abs(down):
        return Kind.SWIPE_RIGHT if across > 0 else Kind.SWIPE_LEFT
    return Kind.SWIPE_DOWN if down > 0 else Kind.SWIPE_UP


def drag(start: Point, end: Point, size: Size = (GRID, GRID)) -> Action:
    """Named by its direction on a display of that `size`, where the grid's cells are not square."""
    kind = swipe_kind(to_pixels(start, size), to_pixels(end, size))
    return Action(action_type=kind, start_coordinate=start, end_coordinate=end)


def to_pixels(point: Point, size: Size) -> tuple[int, int]:
    x, y = (min(round(value * extent / GRID), extent - 1) for value, extent in zip(point, size, strict=True))
    return x, y


def to_grid(pixel: tuple[float, float], size: Size) -> Point:
    x, y = (min(max(round(at * GRID / extent), 0), GRID) for at, extent in zip(pixel, size, strict=True))
    return x, y
