"""Reading a goal with the learned tagger: what to wait for, and what to do then."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from tokenizers import Encoding

from oncue.backends.base import Backend
from oncue.policy.sentences import SentenceEncoder
from oncue_device.arrays import Floats, Ints
from oncue_device.errors import InputError

MAX_GOAL_LENGTH = 300
HINTS = 2  # capitals and quotation marks, which the uncased encoder misses or blurs
_SURE = 0.6  # probability
_WORD = re.compile(r"\S+")
_QUOTED = re.compile(r"""(?<!\w)["“„«](.+?)["”“»](?!\w)|(?<!\w)['\u2018](.+?)['\u2019](?!\w)""", re.DOTALL)


class Role(IntEnum):
    """A word's part in a goal: tap/ACTION Share/TARGET when they say/CONDITION cats/CUE or/OR dogs/CUE."""

    ACTION = 0
    TARGET = 1
    CONDITION = 2
    CUE = 3
    OR = 4


class Trigger(IntEnum):
    NOW = 0
    TOPIC = 1  # heard, in any words
    EXACT = 2  # heard, in these words: a name, a quotation, "the word X"
    SHOWN = 3
    OTHER = 4  # a condition that the senses cannot check


class Verb(IntEnum):
    PAUSE = 0
    PLAY = 1
    NEXT = 2
    LOUDER = 3
    QUIETER = 4
    BACK = 5
    HOME = 6
    TAP = 7
    DOUBLE_TAP = 8
    LONG_PRESS = 9
    SCROLL_DOWN = 10
    SCROLL_UP = 11
    TYPE = 12
    SELECT = 13  # a tap asked for by its purpose ("show my orders"), where TAP names its control
    OTHER = 14  # several actions in one goal


TOUCH_VERBS = (Verb.TAP, Verb.SELECT, Verb.DOUBLE_TAP, Verb.LONG_PRESS)
HEARD = (Trigger.TOPIC, Trigger.EXACT)


@dataclass(frozen=True)
class Goal:
    verb: Verb
    trigger: Trigger
    cues: tuple[str, ...]  # any one of them will do
    action: str  # the whole action clause
    target: str  # the part of it that names a control or gives text to type


def check_goal(goal: str) -> str:
    if not any(character.isalnum() for character in goal):
        raise InputError('The goal is empty. Say what to do, such as "pause when they mention the weather".')
    if len(goal) > MAX_GOAL_LENGTH:
        raise InputError(f"The goal has {len(goal)} characters. Shorten it to {MAX_GOAL_LENGTH}.")
    return goal.encode(errors="replace").decode().strip()  # bytes that the terminal's encoding left undecoded


def token_hints(goal: str, tokens: Encoding) -> tuple[Floats, Ints]:
    """Each token's hints, and the index of its word (-1 for padding and markers)."""
    words = list(_WORD.finditer(goal))
    quotes = [match.span() for match in _QUOTED.finditer(goal)]
    hints = np.zeros((len(tokens), HINTS), np.float32)
    owners = np.full(len(tokens), -1, np.int64)
    for position, (start, end) in enumerate(tokens.offsets):
        if start < end:
            owner = owners[position] = sum(word.start() <= start for word in words) - 1
            capital = owner > 0 and words[owner][0][0].isupper() and not goal.isupper()
            hints[position] = capital, any(left <= start < right for left, right in quotes)
    return hints, owners


def interpret(goal: str, owners: Ints, role_logits: Floats, verb_logits: Floats, trigger_logits: Floats) -> Goal:
    words = list(_WORD.finditer(goal))
    # In doubt, take the reading that does least: SELECT acts only on a matching control, and a condition waits.
    verb = Verb(int(verb_logits.argmax())) if _is_sure(verb_logits) else Verb.SELECT
    if not _is_sure(trigger_logits):
        trigger_logits[Trigger.NOW] = -np.inf
    trigger = Trigger(int(trigger_logits.argmax()))
    roles = _roles(np.stack([role_logits[owners == index].sum(0) for index in range(len(words))]), verb, trigger)

    def span(wanted: Sequence[Role], start: int = 0, stop: int = len(words)) -> str:
        chosen = [words[index] for index in range(start, stop) if roles[index] in wanted]
        return goal[chosen[0].start() : chosen[-1].end()] if chosen else ""

    breaks = [index for index, role in enumerate(roles) if role is Role.OR]
    stretches = zip([0, *breaks], [*breaks, len(words)], strict=True)
    cues = tuple(cue for start, stop in stretches if (cue := _bare(span([Role.CUE], start, stop))))
    target = _bare(span([Role.TARGET]))
    if trigger is Trigger.SHOWN and target and not cues:  # "tap Skip when it appears"
        cues = (target,)
    action = " ".join(word[0] for word, role in zip(words, roles, strict=True) if role <= Role.TARGET)
    return Goal(verb, trigger, cues, action, target)


def _is_sure(logits: Floats) -> bool:
    return bool(1 / np.exp(logits - logits.max()).sum() > _SURE)


def _roles(scores: Floats, verb: Verb, trigger: Trigger) -> list[Role]:
    """Each word's best role, among those that agree with the verb and the trigger."""
    if verb not in (*TOUCH_VERBS, Verb.TYPE):
        scores[:, Role.TARGET] = -np.inf
    if trigger is Trigger.NOW:
        scores[:, Role.CUE] = -np.inf
    roles = [Role(best) for best in scores.argmax(1).tolist()]
    if trigger in HEARD and Role.CUE not in roles:
        roles[int((scores[:, Role.CUE] - scores.max(1)).argmax())] = Role.CUE
    return roles


def _bare(phrase: str) -> str:
    """Without the goal's own punctuation; what stands inside quotation marks is kept exactly."""
    phrase = phrase.rstrip(",.;:!?")
    quoted = _QUOTED.fullmatch(phrase)
    return (quoted[1] or quoted[2]) if quoted else phrase


def read_goal(goal: str, encoder: SentenceEncoder, backend: Backend) -> Goal:
    states, mask, (tokens,) = encoder.token_states([goal])
    hints, owners = token_hints(goal, tokens)
    roles, verb, trigger = backend.run("tagger", states, hints[None], mask)
    return interpret(goal, owners, roles[0], verb[0], trigger[0])
