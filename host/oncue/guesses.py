"""Any model's answer, read as leniently as OmniGUI's evaluator reads it. It may have a type and nothing else."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from oncue_device.actions import SWIPES, TOUCHES, WORD_ARGUMENTS, Action, Kind, Size, swipe, swipe_kind, to_grid

_MAX_LENGTH = 20_000  # of an answer's end, where its action stands
_MAX_OBJECTS = 200
_SWIPE = "swipe"  # its points give its direction
_SYNONYMS = {
    Kind.NONE: "wait",
    Kind.TAP: "click",
    Kind.DOUBLE_TAP: "double_click",
    Kind.LONG_PRESS: "long_click",
    Kind.INPUT: "type input_text text",
    Kind.BACK: "navigate_back press_back",
    Kind.HOME: "navigate_home press_home",
    Kind.TASK_COMPLETE: "complete finished done success",
    Kind.TASK_IMPOSSIBLE: "impossible failure",
    Kind.OPEN_APP: "open",
}
_NAMES = {
    name: kind for kind in Kind for name in (kind.name.lower(), str(kind.value), *_SYNONYMS.get(kind, "").split())
}
# A scroll is named for the content, and a swipe for the finger.
_FINGER = {"down": Kind.SWIPE_UP, "up": Kind.SWIPE_DOWN, "right": Kind.SWIPE_LEFT, "left": Kind.SWIPE_RIGHT}
_NUMBER = r"(?<![\w.])-?\d{1,9}(?:\.\d{1,20})?"

_Pair = tuple[float, float]


@dataclass(frozen=True)
class Guess:
    kind: Kind
    points: tuple[_Pair, ...] = ()  # a touch's one, or a swipe's start and end
    text: str | None = None  # what is typed, or the key or the app

    @classmethod
    def of(cls, action: Action) -> "Guess":
        points = (action.coordinate, action.start_coordinate, action.end_coordinate)
        text = next((word for word in (action.text, action.key, action.app) if word is not None), None)
        return cls(action.action_type, tuple(point for point in points if point), text)

    def on_grid(self, size: Size) -> "Guess":
        """For a guess in pixels."""
        return replace(self, points=tuple(to_grid(point, size) for point in self.points))

    def action(self) -> Action | None:
        """None unless it is whole and on the grid."""
        names = ["coordinate"] if self.kind in TOUCHES else ["start_coordinate", "end_coordinate"]
        fields: dict[str, Any] = {"action_type": self.kind}
        if self.kind in (*TOUCHES, *SWIPES):
            fields |= {name: (int(x), int(y)) for name, (x, y) in zip(names, self.points, strict=False)}
        elif name := WORD_ARGUMENTS.get(self.kind):
            fields[name] = self.text
        with suppress(ValueError):
            return Action.model_validate(fields)
        return None


def parse_guess(output: str) -> Guess | None:
    """From JSON in a tool call, in a fence or amid prose, or from a call such as `click(390, 511)`."""
    output = output[-_MAX_LENGTH:]
    wrapped = (found[1] for form in (r"<tool_call>(.*)", r"```(.*)") if (found := re.search(form, output, re.DOTALL)))
    for text in (*wrapped, output):
        if guess := next(filter(None, (read_guess(fields) for fields, _ in objects_in(text))), None):
            return guess
    return _from_call(output)


def objects_in(text: str) -> Iterator[tuple[Any, tuple[int, int]]]:
    """JSON objects, nested ones too, each with where it starts and ends."""
    decoder = json.JSONDecoder()
    for brace in islice(re.finditer(r"\{", text), _MAX_OBJECTS):
        with suppress(ValueError, RecursionError):
            fields, end = decoder.raw_decode(text, brace.start())
            yield fields, (brace.start(), end)


def read_guess(fields: Any) -> Guess | None:
    """A point with no known action is taken for a tap."""
    if not isinstance(fields, dict):
        return None
    points = _points(fields)
    return named_guess(fields) or (Guess(Kind.TAP, points) if points else None)


def scroll_in(fields: dict[str, Any]) -> Action | None:
    """AndroidControl's, which has no points."""
    finger = _FINGER.get(str(fields.get("direction")))
    return swipe(finger) if finger and fields.get("action_type") == "scroll" else None


def named_guess(fields: dict[str, Any]) -> Guess | None:
    """From OmniGUI's keys, AndroidControl's or a `mobile_use` call's."""
    if scroll := scroll_in(fields):
        return Guess.of(scroll)
    name = fields.get("action_type", fields.get("action", ""))
    name = {"terminate": fields.get("status"), "system_button": fields.get("button")}.get(str(name), name)
    text = next((word for key in ("text", "key", "app", "app_name") if isinstance(word := fields.get(key), str)), None)
    return _named("" if name is None else str(name), _points(fields), text)


def _points(fields: dict[str, Any]) -> tuple[_Pair, ...]:
    pairs = [fields.get(key) for key in ("coordinate", "start_coordinate", "end_coordinate", "coordinate2")]
    return tuple(point for pair in [*pairs, [fields.get("x"), fields.get("y")]] if (point := _point(pair)))


def _point(pair: Any) -> _Pair | None:
    with suppress(TypeError, ValueError, OverflowError):
        x, y = map(float, pair if isinstance(pair, list) else ())
        return (x, y) if math.isfinite(x + y) else None
    return None


def _named(name: str, points: tuple[_Pair, ...], text: str | None) -> Guess | None:
    name = name.strip().lower().replace(" ", "_")
    if name == _SWIPE and len(points) == 2:
        return Guess(swipe_kind(*points), points)
    if name == "enter":
        return Guess(Kind.KEY, (), name)
    return Guess(_NAMES[name], points, text) if name in _NAMES else None


def _from_call(output: str) -> Guess | None:
    for call in islice(re.finditer(r"\b(\w{1,20})\((?=(.*)\))", output), _MAX_OBJECTS):
        numbers = [float(number) for number in re.findall(_NUMBER, call[2])]
        quoted = re.search(r"""(['"])(.*)\1""", call[2])
        points = tuple(zip(numbers[::2], numbers[1::2], strict=False))[:2]
        if not call[1].isdecimal() and (guess := _named(call[1], points, quoted[2] if quoted else None)):
            return guess
    return None
