"""Whether one answer is right, under each of the three evaluators."""

import math
from enum import StrEnum
from typing import NamedTuple

from oncue.guesses import Guess
from oncue.trajectory import Target
from oncue_device.actions import GRID, SWIPES, TOUCHES, Action, Box, Kind

_BARE_POINT_RADIUS = 140


class Mode(StrEnum):
    """Their scores are not comparable. docs/evaluation.md gives the differences."""

    CORRECTED = "corrected"
    OFFICIAL = "official"
    FOCUSGUI = "focusgui"


class Mark(NamedTuple):
    type_match: bool
    exact_match: bool


def mark(guess: Guess | None, gold: Action, target: Target | None, mode: Mode = Mode.CORRECTED) -> Mark:
    """An answer that could not be parsed is None, and wrong."""
    if guess is None or guess.kind is not gold.action_type:
        return Mark(False, False)
    target = target or Target()
    if mode is Mode.FOCUSGUI and target.size and any(max(point) > GRID for point in guess.points):
        guess = guess.on_grid(target.size)
    return Mark(True, _is_exact(guess, gold, target, mode))


def _is_exact(guess: Guess, gold: Action, target: Target, mode: Mode) -> bool:
    kind, points = guess.kind, [(int(x), int(y)) for x, y in guess.points]
    if kind is Kind.NONE:
        return mode is not Mode.OFFICIAL
    if kind in TOUCHES:
        if not points or not gold.coordinate or (kind is Kind.DOUBLE_TAP and mode is not Mode.CORRECTED):
            return False
        near = math.dist(points[0], gold.coordinate) <= _BARE_POINT_RADIUS
        return _inside(points[0], target.touch) if target.touch else near
    if kind in SWIPES:
        if mode is Mode.CORRECTED:  # where no boxes are known, the direction is the answer
            boxes = [*([target.touch] if target.touch else []), *target.lift][-2:]
            if len(boxes) == 1 and gold.start_coordinate and not _inside(gold.start_coordinate, boxes[0]):
                boxes.insert(0, (0, 0, GRID, GRID))  # it is the end's
            return len(points) >= len(boxes) and all(map(_inside, points, boxes))
        return bool(points) and target.touch is not None and all(map(_inside, points, [target.touch, *target.lift[:1]]))
    wanted = Guess.of(gold).text
    if wanted is None:
        return True
    given, right = (guess.text or "").strip().lower(), wanted.strip().lower()
    if kind is Kind.INPUT and mode is not Mode.CORRECTED:
        return bool(guess.text and wanted) and (given in right or right in given)
    return guess.text is not None and given == right


def _inside(point: tuple[int, int], box: Box) -> bool:
    left, top, right, bottom = box
    return left <= point[0] <= right and top <= point[1] <= bottom
