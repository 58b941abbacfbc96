"""When a served model that has chosen to wait is worth another call."""

from dataclasses import replace

from oncue.observation import Observation
from oncue.policy.assessment import Assessment
from oncue.policy.goal import HEARD, Plan, Trigger
from oncue.policy.progress import Progress
from oncue.policy.relevance import Relevance
from oncue.senses.sight import without_clocks
from oncue_device.actions import WAIT, Action
from oncue_device.errors import OnCueError

_ALERT_S = 15.0  # after an action or a cue, in which a screen may finish loading, or a speaker the sentence
_LEAST_GAP_S, _MOST_GAP_S = 2.0, 60.0  # between calls that no cue prompts
_FAINT_MEANING, _FAINT_ENTAILMENT = 0.55, 0.5
_MAX_WAITS = 300  # in a row, since each call may cost money


class Attention:
    def __init__(self, relevance: Relevance) -> None:
        self._relevance = relevance
        self._asked: Observation | None = None  # what it last chose to wait on
        self._answered_s = 0.0
        self._waits = self._unprompted = 0  # in a row; and of those, since the last cue
        self._delays_from_s, self._alert_until_s = 0.0, 0.0
        self._is_stirred = False  # by an action or a cue, so the next wait is an alert one
        self._holding = set[int]()  # the clauses whose text is on screen, or whose delay is over

    def is_due(self, seen: Observation, plan: Plan) -> bool:
        arisen = self._arisen(seen, plan)
        if arisen - {Trigger.DELAY}:
            self._delays_from_s = seen.time_s
        if self._asked is None or arisen:
            self._is_stirred |= bool(arisen) or plan[0].trigger is Trigger.NOW
            return True
        gap_s, conditions = seen.time_s - self._answered_s, {clause.trigger for clause in plan} - {Trigger.NOW}
        is_overdue = gap_s >= min(_LEAST_GAP_S * 2**self._unprompted, _MOST_GAP_S)
        checkable = {*HEARD, Trigger.SHOWN, Trigger.DELAY, *([] if seen.sound_match is None else [Trigger.SOUND])}
        if conditions and conditions <= checkable:
            is_alert = seen.time_s < self._alert_until_s
            return is_alert and (is_overdue or (gap_s >= _LEAST_GAP_S and _differs(seen, self._asked)))
        has_moved = bool(conditions) and (seen.clip != self._asked.clip or bool(seen.audio.any()))
        has_news = has_moved or seen.heard != self._asked.heard or _differs(seen, self._asked)
        return is_overdue or (gap_s >= _LEAST_GAP_S and has_news)

    def _arisen(self, seen: Observation, plan: Plan) -> set[Trigger]:
        """Any clause counts, since the model follows the goal in its own way and keeps its own count of mentions."""
        places = [Progress((replace(clause, occasion=1),), began_s=self._delays_from_s) for clause in plan]
        holding = {
            index
            for index, place in enumerate(places)
            if place.clause.trigger is not Trigger.NOW and _may_hold(self._relevance.assess(seen, place))
        }
        arisen = {plan[index].trigger for index in holding - self._holding}
        self._holding = {index for index in holding if plan[index].trigger in (Trigger.SHOWN, Trigger.DELAY)}
        return arisen

    def note(self, seen: Observation, answer: Action, took_s: float) -> None:
        self._answered_s = seen.time_s + took_s
        if answer != WAIT:
            self._asked, self._waits, self._is_stirred, self._delays_from_s = None, 0, True, self._answered_s
            return
        if self._is_stirred:
            self._alert_until_s, self._unprompted, self._is_stirred = self._answered_s + _ALERT_S, 0, False
        self._asked, self._waits, self._unprompted = seen, self._waits + 1, self._unprompted + 1
        if self._waits >= _MAX_WAITS:
            raise OnCueError(
                f"The model has chosen to wait {_MAX_WAITS} times in a row. Name words or text for it to wait for."
            )


def _may_hold(found: Assessment) -> bool:
    """A served model judges talk better than the matcher, so it is also asked on fainter evidence."""
    is_faint = found.match.meaning >= _FAINT_MEANING or found.match.entailment >= _FAINT_ENTAILMENT
    return found.has_any_evidence or (found.clause.trigger is Trigger.TOPIC and is_faint)


def _differs(seen: Observation, before: Observation) -> bool:
    wordings = [({*map(without_clocks, one.shown)}, one.state.playback) for one in (seen, before)]
    return wordings[0] != wordings[1]
