"""Wording that the tagger has no role for, and would pass over: "don't", "twice", "for 5 seconds".

What a plan can express is put right. The rest gets an objection, and the compact model then leaves the phone alone.
"""

import re
from dataclasses import replace

from oncue.policy.goal import HEARD, QUOTED, SWITCH_VERBS, Clause, Plan, Trigger, Verb
from oncue.policy.numbers import LAST
from oncue.spelling import plain_words

QUESTION = re.compile(r"^\W*(is|are|was|were|does|did|has)\b|\b(whether|(check|see) if)\b|吗|是否", re.IGNORECASE)
_NEGATION = re.compile(r"\b(dont|do not|never|unless)\b(?!.*\b(until|till|before)\b)|不要|别")
_PREVIOUS = re.compile(r"\b(previous|prior|last|back|earlier)\b|上一")
_FROM_THE_END = re.compile(r"\b(last|from (the )?(bottom|end))\b")
_REPEATS = re.compile(r"\b(twice|thrice|times)\b")
_OFFSET = re.compile(r"\b(seconds?|minutes?) (after|before)\b")
_DELAYING = re.compile(r"\b(after|in|within|wait\w*|hold|hang|delay|once|when|at|timer|count\w*)\b|后|等|过")


def reconsidered(plan: Plan) -> Plan:
    clauses: list[Clause] = []
    for clause in map(_mended, plan):
        before = clauses[-1] if clauses else None
        if before and _lasts(before) and clause.trigger is Trigger.NOW and " for " in before.text:
            # "Pause for 5 seconds, then play" waits between the two. "Let it run for 5 seconds" only waits.
            clause = replace(clause, trigger=Trigger.DELAY, cues=before.cues)
            if clauses.pop().action and not _DELAYING.search(before.action):
                clauses.append(replace(before, trigger=Trigger.NOW, cues=()))
            else:
                clause = replace(clause, text=f"{before.text} {clause.text}")
        elif before and clause.verb is Verb.SELECT:
            clause = replace(clause, follows=before.verb if before.verb in SWITCH_VERBS else before.follows)
        clauses.append(clause)
    return tuple(replace(clause, objection=_objection(clause)) for clause in clauses)


def _own_words(clause: Clause) -> str:
    """Less the names and texts that it only carries."""
    text = QUOTED.sub("", clause.text)
    for carried in filter(None, (*clause.cues, clause.place, clause.target)):
        text = text.replace(carried, "", 1)
    return " ".join(plain_words(text))


def _mended(clause: Clause) -> Clause:
    if clause.verb is Verb.NEXT and _PREVIOUS.search(_own_words(clause)):  # it knows no key for that, so seeks a button
        return replace(clause, verb=Verb.SELECT, action="previous", target="previous")
    if clause.position not in (None, LAST) and _FROM_THE_END.search(clause.action.lower()):
        return replace(clause, position=-(clause.position or 0), target="")
    return clause


def _lasts(clause: Clause) -> bool:
    """Whether its time says how long or how far, and not when."""
    is_last = clause.trigger is Trigger.DELAY and clause.text.rstrip(",.;!，。").endswith(clause.cues)
    return is_last and not _DELAYING.search(_own_words(clause))


def _objection(clause: Clause) -> str:
    own, is_request = _own_words(clause), clause.verb is Verb.SELECT  # which may well be "don't show this again"
    if not is_request and _NEGATION.search(own):
        return "it says what not to do"
    if clause.verb in SWITCH_VERBS and QUESTION.search(clause.text):
        return "it asks a question"
    if not is_request and _REPEATS.search(own) and (clause.verb is not Verb.DOUBLE_TAP or "scroll" in own):
        return "it counts repeats"
    if _lasts(clause):
        return "its time is no delay"
    if clause.trigger in (*HEARD, Trigger.SHOWN) and _OFFSET.search(QUOTED.sub("", clause.text)):
        return "it has both a cue and a delay"
    if clause.trigger is Trigger.NOW and re.search(r"\bafter \w+ing\b", own):
        return "its steps are out of order"
    return ""
