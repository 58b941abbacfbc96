"""What a compact backbone cannot judge for itself: which clause is due, what it means, and whether its cue has come."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from oncue import compact, mandarin
from oncue.backends.base import Backend
from oncue.observation import Hindsight, Observation
from oncue.policy.goal import HEARD, SWITCH_VERBS, TOUCH_VERBS, Clause, Trigger, Verb, awaiting_sound, read_plan
from oncue.policy.matching import SCALES, Match, Matcher
from oncue.policy.menus import menu_name, menus_among
from oncue.policy.progress import Progress
from oncue.policy.ranking import Elements, Ranker, likeness
from oncue.policy.sentences import SentenceEncoder
from oncue.spelling import plain_words, stem
from oncue.trajectory import Step
from oncue_device.actions import WAIT, Action, Kind
from oncue_device.arrays import Floats
from oncue_device.state import DeviceState
from oncue_device.tree import Element, control_at

_NEGATIONS = {"not", "no", "dont", "isnt", "never", "nor"}
_ANSWER_CANDIDATES = 3
_ANY_LIKENESS, _UNRELATED = 0.55, 0.35
_ALLUDES, _ENTAILS = 4.0, 0.3  # together, under one wrong firing an hour on the development text
SOUND_FLOOR = 0.82  # ordinary speech can be nearly this like a bark or a tick
_MAX_DEPTH = 4  # of menus
_SOUGHT_SCALE = 5.0  # brings a unit vector's entries near the other features


@dataclass(frozen=True)
class Assessment:
    observation: Observation
    progress: Progress
    listed: Elements = ()  # best first
    match: Match = Match()  # noqa: RUF009 - it is a tuple
    is_denied: bool = False  # the match follows a "not"
    is_already_set: bool = False  # the switch that it names
    menus: Elements = ()  # known ones that may hide it, when nothing is listed
    sought: Floats | None = field(default=None, compare=False)  # the meaning of what they may hide
    hindsight: Hindsight | None = None  # only ever a teacher's

    @property
    def clause(self) -> Clause:
        return self.progress.clause

    @property
    def is_mentioned(self) -> bool:
        return bool(self.match.same_stems or self.match.same_letters)

    @property
    def has_any_evidence(self) -> bool:
        """That the clause's condition holds. Whether it is enough is for the adapter to say."""
        seen, match, due_s = self.observation, self.match, self.progress.due_s
        if self.clause.trigger in HEARD:
            # Spelling alone is no evidence: "custard" is nearly "mustard".
            is_spelt_like = match.spelling >= _ANY_LIKENESS and match.meaning >= _UNRELATED
            is_like = self.is_mentioned or match.same_sound or match.meaning >= _ANY_LIKENESS or is_spelt_like
            is_alluded_to = match.passage >= _ALLUDES and match.entailment >= _ENTAILS
            return bool(is_like or is_alluded_to) and not self.progress.is_too_soon(seen)
        return {
            Trigger.NOW: True,
            Trigger.SHOWN: match.coverage == 1 or match.spelling >= 0.8,
            Trigger.SOUND: (seen.sound_match or 0) >= SOUND_FLOOR,
            Trigger.DELAY: due_s is not None and seen.time_s >= due_s,
        }.get(self.clause.trigger, False)

    @property
    def may_be_hidden(self) -> bool:
        """Whether the control that is wanted may lie behind a menu."""
        is_wanted = self.clause.verb in TOUCH_VERBS and self.clause.trigger is Trigger.NOW and not self.is_already_set
        is_untouched = not any(action.coordinate for action in self.progress.actions)
        is_missing = not self.listed and self.progress.app(self.observation) is None
        return is_wanted and is_untouched and is_missing and len(self.progress.opened) < _MAX_DEPTH

    def menu_opened_by(self, action: Action) -> Element | None:
        point = action.coordinate if action.action_type is Kind.TAP and self.menus else None
        touched = control_at(self.observation.state.elements, point) if point else None
        return touched if touched in self.menus else None

    def after(self, action: Action) -> Progress:
        if menu := self.menu_opened_by(action):
            return self.progress.inside(menu_name(menu))
        return self.progress.after(self.observation, action, self.is_mentioned)

    def features(self) -> Floats:
        seen, progress, match = self.observation, self.progress, self.match
        search, due_s, heard = progress.unsearched(seen), progress.due_s, seen.sound_match
        facts = [
            *(bool(self.listed), any(element.focused for element in self.listed[:1]), self.is_already_set),
            *(search is Kind.SWIPE_UP, search is Kind.SWIPE_DOWN, progress.app(seen) is not None),
            *(progress.has_had_effect(seen), progress.is_settling(seen), progress.is_too_soon(seen), self.is_denied),
            any(all(e.centre != action.coordinate for action in progress.actions) for e in self.listed[:1]),
            due_s is not None and seen.time_s >= due_s,
            heard is not None and self.clause.trigger is Trigger.SOUND,
        ]
        parts = [
            np.eye(len(Verb), dtype=np.float32)[self.clause.verb],
            np.eye(len(Trigger), dtype=np.float32)[self.clause.trigger],
            np.array([*facts, *match[: Match._fields.index("cue_words")]], np.float32),
            _steps(match.cue_words, 1, 6, 5),
            _steps(match.cue_letters, 3, 18, 5),
            _steps(match.spelling, 0.6, 1, 8),
            _steps(match.coverage, 0, 1, 4),
            _steps(match.meaning, 0.3, 1, 10),
            _steps(match.beyond_part, 0, 0.2, 4),
            _steps(match.surprise, 1, 13, 8),
            _steps(match.passage, 3, 6, 6),
            _steps(match.entailment, 0, 1, 8),
            _steps((heard or 0) * (self.clause.trigger is Trigger.SOUND), 0.5, 1, 10),
            np.zeros(compact.SENTENCE_WIDTH) if self.sought is None else _SOUGHT_SCALE * self.sought,
        ]
        return np.concatenate(parts, dtype=np.float32)


def _steps(value: float, low: float, high: float, count: int) -> Floats:
    """Bins that fill one after another, so that a threshold is easy to learn and holds beyond the data."""
    return np.asarray(np.clip((value - low) / (high - low) * count - np.arange(count), 0, 1), np.float32)


_BLANK = Assessment(Observation("", None, DeviceState()), Progress((Clause("", Verb.TAP, Trigger.NOW),)))
RELEVANCE_SIZE = len(_BLANK.features())


class Relevance:
    def __init__(self, backend: Backend) -> None:
        encoder = SentenceEncoder(backend)
        self._matcher = Matcher(encoder, backend)
        self._encoder, self.menus = encoder, set(backend.config.menus)
        self.read = lru_cache(16)(lambda goal: read_plan(goal, encoder, backend))
        self.rank = lru_cache(16)(Ranker(encoder).rank)

    def begin(self, observation: Observation) -> Progress:
        """For an episode's first known step; any earlier actions count towards the first clause."""
        plan = self.read(observation.goal)
        plan = plan if observation.sound_match is None else awaiting_sound(plan)
        return Progress(plan, actions=tuple(action for action in observation.history if action != WAIT))

    def follow(self, steps: Iterable[Step]) -> Iterator[tuple[Step, Assessment]]:
        """Through a stored episode, as a run would have gone."""
        progress = None
        for step in steps:
            assessment = self.assess(step.observation, progress)
            yield step, assessment
            progress = assessment.after(step.decision.action)

    def assess(self, observation: Observation, progress: Progress | None = None) -> Assessment:
        found = self._assess(observation, progress or self.begin(observation))
        is_needless = found.is_already_set and (found.clause.trigger is Trigger.NOW or found.is_mentioned)
        if not found.progress.is_last and (is_needless or found.progress.has_had_effect(observation)):
            return self.assess(observation, found.progress.next_clause(observation))
        known = menus_among(observation.state.elements, self.menus.difference(found.progress.opened))
        if not (known and found.may_be_hidden):
            return found
        sought = self._encoder.embed([found.clause.target or found.clause.action])[0]
        return replace(found, menus=known, sought=sought)

    def _assess(self, observation: Observation, progress: Progress) -> Assessment:
        clause = progress.clause
        if clause.trigger is Trigger.ANSWER:
            return self._answer(Assessment(observation, progress))
        is_last_chance = progress.unsearched(observation) is not Kind.SWIPE_UP and not progress.is_settling(observation)
        listed: Elements = self.rank(clause, observation.state.elements, is_last_chance)
        if progress.app(observation):  # only its own icon beats opening the app directly
            listed = tuple(e for e in listed if e.interactive and plain_words(e.label) == plain_words(clause.target))
        is_switch = clause.verb in SWITCH_VERBS and any(element.checkable for element in listed[:1])
        if is_switch and listed[0].checked == (clause.verb is Verb.TURN_ON):
            return Assessment(observation, progress, (), self._best_match(progress, observation), is_already_set=True)
        return Assessment(observation, progress, listed, self._best_match(progress, observation))

    def _best_match(self, progress: Progress, observation: Observation) -> Match:
        clause = progress.clause
        if clause.trigger is Trigger.SHOWN:
            texts = (_closest_shown(cue, observation.shown) for cue in clause.cues)
            heard = [(cue, text.split(), len(text.split())) for cue, text in zip(clause.cues, texts, strict=True)]
        else:
            listens = clause.trigger in (Trigger.TOPIC, Trigger.EXACT)
            words = _since_last_mention(clause, observation) if clause.occasion > 1 else list(observation.heard)
            heard = [(cue, words, observation.new_words) for cue in clause.cues * listens]
        # A passage that began under an earlier clause may be about what fired that one.
        is_own_passage = progress.index == 0 or progress.words_heard + observation.new_words >= SCALES[-1][-1]
        is_topic = clause.trigger is Trigger.TOPIC and is_own_passage
        return max((self._matcher.match(*one, is_topic) for one in heard), key=_strength, default=Match())

    def _answer(self, blank: Assessment) -> Assessment:
        """The control whose label has just been said."""
        heard, new = blank.observation.heard, blank.observation.new_words
        if not new or blank.progress.actions:
            return blank
        latest = " ".join(heard[-new - 2 :])
        controls = sorted(
            (e for e in blank.observation.state.elements if e.interactive), key=lambda e: -likeness(e.label, latest)
        )
        options = []
        for control in controls[:_ANSWER_CANDIDATES]:
            words, first = plain_words(" ".join(heard)), plain_words(control.label)[:1]
            at = max((n for n, word in enumerate(words) if first and word[:4] == first[0][:4]), default=0)
            is_denied = bool(_NEGATIONS & set(words[max(0, at - 2) : at]))
            match = self._matcher.match(control.label, heard, new)
            options.append(replace(blank, listed=(control,), match=match, is_denied=is_denied))
        return max(options, key=lambda option: _strength(option.match) - option.is_denied, default=blank)


def _closest_shown(cue: str, shown: tuple[str, ...]) -> str:
    candidates = [text for text in shown if mandarin.shows(cue, text)] if mandarin.is_mandarin(cue) else shown
    return max(candidates, key=lambda text: likeness(cue, text), default="")


def _since_last_mention(clause: Clause, observation: Observation) -> list[str]:
    """Or a mention that has been let pass would lend its likeness to the words after it."""
    endings = {stem(word) for cue in clause.cues for word in plain_words(cue)[-1:]}
    old = observation.heard[: len(observation.heard) - observation.new_words]
    last = max((n for n, word in enumerate(old) if endings & set(map(stem, plain_words(word)))), default=-1)
    return list(observation.heard[last + 1 :])


def _strength(match: Match) -> float:
    return match.spelling + match.meaning + match.entailment / 2
