"""What a compact backbone cannot judge for itself: which element a goal means, and whether its cue has come."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz

from oncue.backends.base import Backend
from oncue.observation import Observation
from oncue.policy.goal import TOUCH_VERBS, Goal, Trigger, Verb, read_goal
from oncue.policy.matching import Match, Matcher
from oncue.policy.sentences import SentenceEncoder
from oncue.spelling import plain_words, stem
from oncue_device.actions import GRID
from oncue_device.arrays import Floats
from oncue_device.tree import Element

LISTED = 6  # elements in a prompt
_MAX_EMBEDDED = 150  # on a crowded screen, only the labels spelled most like the goal
_SPELLING_BONUS = 0.25
_CONTROL_BONUS = 0.06
# Under this, the control is taken to be absent and nothing is listed. A request in other words scores lower.
_LEAST_SCORE = dict.fromkeys((*TOUCH_VERBS, Verb.PAUSE, Verb.PLAY), 0.6) | {Verb.SELECT: 0.4}
_SURFACE_AREA = 0.15 * GRID**2  # the least that a player's picture covers


@dataclass(frozen=True)
class Ranking:
    elements: tuple[Element, ...] = ()  # best first
    score: float = 0  # of the best


@dataclass(frozen=True)
class Assessment:
    goal: Goal
    ranking: Ranking
    match: Match

    def features(self) -> Floats:
        match = self.match
        parts = [
            np.eye(len(Verb), dtype=np.float32)[self.goal.verb],
            np.eye(len(Trigger), dtype=np.float32)[self.goal.trigger],
            np.array(match[: Match._fields.index("cue_words")], np.float32),
            _steps(match.cue_words, 1, 6, 5),
            _steps(match.cue_letters, 3, 18, 5),
            _steps(match.spelling, 0.6, 1, 8),
            _steps(match.coverage, 0, 1, 4),
            _steps(match.meaning, 0.3, 1, 10),
            _steps(match.beyond_part, 0, 0.2, 4),
            _steps(match.surprise, 1, 13, 8),
            _steps(self.ranking.score, 0.1, 1.3, 12),
        ]
        return np.concatenate(parts, dtype=np.float32)


def _steps(value: float, low: float, high: float, count: int) -> Floats:
    """Bins that fill one after another, so that a threshold is easy to learn and holds beyond the data."""
    return np.asarray(np.clip((value - low) / (high - low) * count - np.arange(count), 0, 1), np.float32)


_UNREAD = Goal(Verb.OTHER, Trigger.OTHER, (), "", "")
RELEVANCE_SIZE = len(Assessment(_UNREAD, Ranking(), Match()).features())


class Relevance:
    def __init__(self, backend: Backend) -> None:
        self._encoder = SentenceEncoder(backend)
        self._matcher = Matcher(self._encoder, backend.table("background"))
        self.read = lru_cache(16)(lambda goal: read_goal(goal, self._encoder, backend))
        self.rank = lru_cache(16)(self._rank)

    def assess(self, observation: Observation) -> Assessment:
        goal = self.read(observation.goal)
        matches = [self._match(goal, cue, observation) for cue in goal.cues]
        best = max(matches, key=lambda match: match.spelling + match.meaning, default=Match())
        return Assessment(goal, self.rank(goal, observation.state.elements), best)

    def _match(self, goal: Goal, cue: str, observation: Observation) -> Match:
        if goal.trigger is not Trigger.SHOWN:
            return self._matcher.match(cue, observation.heard, observation.new_words)
        wanted = plain_words(cue)
        closest = max(observation.shown, key=lambda text: _likeness(wanted, plain_words(text)), default="")
        return self._matcher.match(cue, closest.split(), len(closest.split()))

    def _rank(self, goal: Goal, elements: tuple[Element, ...]) -> Ranking:
        if goal.verb is Verb.TYPE:
            fields = sorted((e for e in elements if e.editable), key=lambda field: not field.focused)
            return Ranking(tuple(fields[:LISTED]), float(bool(fields)))
        if goal.verb not in _LEAST_SCORE:  # it needs no element
            return Ranking()
        media = goal.verb in (Verb.PAUSE, Verb.PLAY)
        wanted = goal.verb.name.lower() if media else goal.target or goal.action
        words = plain_words(wanted)
        candidates = [element for element in elements if element.interactive or not media]
        candidates.sort(key=lambda element: -_likeness(words, plain_words(element.label)))
        del candidates[_MAX_EMBEDDED:]
        if not candidates:
            return Ranking()
        labels = self._encoder.embed([element.label for element in candidates])
        named, other = self._encoder.embed([wanted, "video player" if media else goal.action]) @ labels.T
        meaning = (named + other) / 2
        if media:  # the player's picture brings faded controls back, and ranks under the button itself
            meaning = np.where([element.area > _SURFACE_AREA for element in candidates], 0.3 + other / 2, named)
        scores = meaning + [
            _SPELLING_BONUS * _overlap(words, plain_words(element.label)) + _CONTROL_BONUS * element.interactive
            for element in candidates
        ]
        order = np.argsort(-scores, kind="stable")[:LISTED]
        if scores[order[0]] < _LEAST_SCORE[goal.verb]:
            return Ranking()
        return Ranking(tuple(candidates[index] for index in order), float(scores[order[0]]))


def _likeness(wanted: tuple[str, ...], label: tuple[str, ...]) -> float:
    return fuzz.token_set_ratio(" ".join(wanted), " ".join(label)) + _overlap(wanted, label)


def _overlap(wanted: tuple[str, ...], label: tuple[str, ...]) -> float:
    """Shared words; one that only shares its stem counts half, so "Subscribe" beats "Subscribers"."""
    shared = len(set(wanted) & set(label)) + len(set(map(stem, wanted)) & set(map(stem, label)))
    return shared / max(len(set(wanted)) + len(set(label)), 1)
