"""How right an action is, and whether a teacher's correction of it may be trusted. GHD's reward and gate."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from rapidfuzz.distance.Levenshtein import normalized_similarity

from oncue.guesses import Guess
from oncue.scoring.matching import mark
from oncue.trajectory import Target
from oncue_device.actions import GRID, Action, Kind

Ruling = Literal["accepted", "student_right", "no_next_screen", "malformed", "wrong_type", "wrong_value"]
_SOLVED = 1.45 - 1e-9  # a tap 100 units off on both axes scores exactly 1.45
_TOLERANCE, _SAME_TEXT = 20, 0.9


def is_solved(reward: float) -> bool:
    return reward >= _SOLVED


@dataclass(frozen=True)
class Verifier:
    """An answer that is no action is None."""

    gold: Action
    target: Target | None = None  # None judges a touch by its distance, as the paper does

    def _hits(self, action: Action) -> bool | None:
        """None where no bounds are known."""
        has_bounds = self.gold.coordinate and self.target and self.target.touch
        return mark(Guess.of(action), self.gold, self.target).exact_match if has_bounds else None

    def _value(self, action: Action) -> float:
        given, gold = Guess.of(action), Guess.of(self.gold)
        if gold.points:
            pairs = zip(given.points, gold.points, strict=True)
            nearness = fmean(max(0, 1 - math.dist(*pair) / (GRID * math.sqrt(2))) for pair in pairs)
            return {None: nearness, True: 1, False: nearness / 2}[self._hits(action)]
        if gold.kind is Kind.INPUT:
            return normalized_similarity(given.text or "", gold.text or "")
        return float((given.text or "").casefold() == (gold.text or "").casefold())

    def reward(self, action: Action | None) -> float:
        """Half each for the format, the type and the value."""
        if action is None:
            return 0
        return 1 + self._value(action) / 2 if action.action_type is self.gold.action_type else 0.5

    def gate(self, student: Action | None, teacher: Action | None) -> Ruling:
        if is_solved(self.reward(student)):
            return "student_right"
        if teacher is None:
            return "malformed"
        if teacher.action_type is not self.gold.action_type:
            return "wrong_type"
        pairs = zip(Guess.of(teacher).points, Guess.of(self.gold).points, strict=True)
        offsets = [abs(a - b) for pair in pairs for a, b in zip(*pair, strict=True)]
        is_near = max(offsets) <= _TOLERANCE if offsets else self._value(teacher) >= _SAME_TEXT
        return "accepted" if (is_near if (hits := self._hits(teacher)) is None else hits) else "wrong_value"
