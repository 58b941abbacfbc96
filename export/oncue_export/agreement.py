"""Whether a bundle does what PyTorch does."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from oncue.backends.base import Backend
from oncue.policy.policy import Policy
from oncue.policy.relevance import Relevance
from oncue.senses.recogniser import Recogniser
from oncue.spelling import plain_words
from oncue.trajectory import read_steps
from oncue_device.errors import InputError, OnCueError
from oncue_export.samples import sample_speech

GOALS_A_STEP = 5  # a misread goal spoils a whole episode, so steps alone would sample too few of them
_ENOUGH_WORDS = 95  # percent; a recogniser wavers between words that sound alike, such as "ones" and "once"


class Agreement(NamedTuple):
    same: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.same / self.total

    def __str__(self) -> str:
        return f"{self.same}/{self.total}"


def require(
    reference: Backend, other: Backend, episodes: Iterable[Path], goals: Sequence[str], steps: int, least: float
) -> dict[str, str]:
    """How far they agree, if that is at least `least` percent."""
    found = {
        "actions": on_actions(reference, other, episodes, steps),
        "goals": on_goals(reference, other, goals),
        "words": on_words(reference, other),
    }
    floors = {"words": min(least, _ENOUGH_WORDS)}
    if short := [f"{part} {name}" for name, part in found.items() if part.percent < floors.get(name, least)]:
        raise OnCueError(
            f"The bundle agrees with PyTorch on {' and '.join(short)}, which is too few, so it was not written. "
            "Raise a graph's --precision (the sentence encoder's, for goals), or lower --min-agreement."
        )
    return {name: str(part) for name, part in found.items()}


def on_goals(reference: Backend, other: Backend, goals: Sequence[str]) -> Agreement:
    """Their clauses, and every part of each."""
    first, second = Relevance(reference), Relevance(other)
    return Agreement(sum(first.read(goal) == second.read(goal) for goal in goals), len(goals))


def on_actions(reference: Backend, other: Backend, episodes: Iterable[Path], steps: int) -> Agreement:
    """Each reads the goal, judges the cue and decodes for itself. A step where both can only wait does not count."""
    policies = Policy(reference), Policy(other)
    pairs = (
        pair
        for episode in episodes
        for pair in zip(*((a for _, a in p.relevance.follow(read_steps(episode))) for p in policies), strict=True)
        if not all(map(Policy.only_choice, policies, pair))
    )
    same = [len({d.action for d in map(Policy.decide_on, policies, pair)}) == 1 for pair in islice(pairs, steps)]
    if not same:
        raise InputError("No step in those episodes leaves the model a choice. Give others as --data.")
    return Agreement(sum(same), len(same))


def on_words(reference: Backend, other: Backend) -> Agreement:
    """Stored steps hold their words already, so hearing is compared apart."""
    first, second, wanted, got = Recogniser(reference), Recogniser(other), list[str](), list[str]()
    for clip in sample_speech():
        heard = second.transcribe(clip)
        got += plain_words(" ".join(heard.words))
        wanted += plain_words(" ".join(first.transcribe(clip, draft=heard.tokens).words))
    return Agreement(max(0, len(wanted) - Levenshtein.distance(wanted, got)), len(wanted))
