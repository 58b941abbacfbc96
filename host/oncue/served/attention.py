"""When a served model that has chosen to wait is worth another call."""

from dataclasses import replace

from oncue.observation import Observation
from oncue.policy.goal import HEARD, Plan, Trigger
from oncue.policy.progress import Progress
from oncue.policy.relevance import Relevance
from oncue.senses.sight import without_clocks
from oncue_device.actions import WAIT, Action

_SETTLING_S = 15.0  # after an action, in which the screen may still be loading
_LEAST_GAP_S, _MOST_GAP_S = 2.0, 60.0  # between calls that no cue prompts


class Attention:
    def __init__(self, relevance: Relevance) -> None:
        self._relevance = relevance
        self._asked: Observation | None = None  # what it last chose to wait on
        self._waits = 0  # in a row
        self.acted_s: float | None = None
        self._holding = set[int]()  # the clauses whose text is on screen, or whose delay is over

    def is_due(self, seen: Observation, plan: Plan) -> bool:
        """Any clause counts, since the model follows the goal in its own way and keeps its own count of mentions."""
        clauses = [replace(clause, occasion=1) for clause in plan]
        holding = {
            index
            for index, clause in enumerate(clauses)
            if clause.trigger is not Trigger.NOW
            and self._relevance.assess(seen, Progress((clause,), began_s=self.acted_s or 0)).has_any_evidence
        }
        arisen = holding - self._holding
        self._holding = {index for index in holding if plan[index].trigger in (Trigger.SHOWN, Trigger.DELAY)}
        if self._asked is None or arisen:
            return True
        gap_s = seen.time_s - self._asked.time_s
        is_overdue = gap_s >= min(_LEAST_GAP_S * 2**self._waits, _MOST_GAP_S)
        if not _is_sensed(plan, seen):
            return is_overdue or (gap_s >= _LEAST_GAP_S and (_differs(seen, self._asked) or _moves(seen, self._asked)))
        began_s = 0 if self.acted_s is None and plan[0].trigger is Trigger.NOW else self.acted_s
        is_settling = began_s is not None and seen.time_s - began_s < _SETTLING_S
        return is_settling and (is_overdue or _differs(seen, self._asked))

    def note(self, seen: Observation, answer: Action) -> None:
        if answer == WAIT:
            self._asked, self._waits = seen, min(self._waits + 1, 8)
        else:
            self._asked, self._waits, self.acted_s = None, 0, seen.time_s


def _is_sensed(plan: Plan, seen: Observation) -> bool:
    """Whether the goal has conditions, and the senses can check them all."""
    checkable = {*HEARD, Trigger.SHOWN, Trigger.DELAY, *([] if seen.sound_match is None else [Trigger.SOUND])}
    conditions = {clause.trigger for clause in plan} - {Trigger.NOW}
    return bool(conditions) and conditions <= checkable


def _differs(seen: Observation, before: Observation) -> bool:
    wordings = [({*map(without_clocks, one.shown)}, one.state.playback) for one in (seen, before)]
    return wordings[0] != wordings[1]


def _moves(seen: Observation, before: Observation) -> bool:
    return seen.clip != before.clip or seen.heard != before.heard or bool(seen.audio.any())
