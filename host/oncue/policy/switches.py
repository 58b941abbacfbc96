"""Which way a request wants a switch, so that "stop the notifications" never turns them on."""

import re
from dataclasses import replace

from oncue.policy.entailment import Entailment
from oncue.policy.goal import Clause, Verb
from oncue.spelling import plain_words

_EITHER_WAY = {"toggle", "flip"}
_NEGATIVE = re.compile(
    r"(?:block|hide|mute|disable|skip|no|never|don.t|do not) (.+)"
)  # two negatives confuse the model
_SURE = 1.5  # log-odds


def is_either_way(request: Clause) -> bool:
    return not _EITHER_WAY.isdisjoint(plain_words(request.action)[:2])


def as_setting(request: Clause, label: str, entailment: Entailment) -> Clause | None:
    """The request as "turn on" or "turn off" that switch. None if it could be either."""
    negated = _NEGATIVE.fullmatch(label.lower())
    name = negated[1] if negated else label.lower()
    on, off = (entailment.log_odds(request.action, f"Turn {state} {name}.") for state in ("on", "off"))
    verb = Verb.TURN_ON if (on > off) != bool(negated) else Verb.TURN_OFF
    return replace(request, verb=verb, target=label) if abs(on - off) >= _SURE else None
