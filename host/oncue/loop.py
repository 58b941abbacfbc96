"""The closed loop. Model work goes by priority: hearing, then deciding, then looking."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oncue.acting import StuckError
from oncue.observation import Decision, Observation, Picture, remembered
from oncue.passwords import GoalText
from oncue.policy.assessment import SOUND_FLOOR, Assessment
from oncue.policy.goal import HEARD, Trigger
from oncue.policy.policy import Decider, glimpse
from oncue.policy.progress import Progress
from oncue.scenes import Scene, Scenes
from oncue.senses.hearing import HOP_S, Hearing
from oncue.senses.sight import View
from oncue.senses.sounds import SoundMatcher
from oncue.session import RunOptions, Session
from oncue.spelling import may_end_among, plain_words
from oncue.stopwatch import Stopwatch
from oncue.trajectory import Outcome, TrajectoryWriter
from oncue_device.actions import COMPLETE, IMPOSSIBLE, WAIT, Action
from oncue_device.arrays import Floats
from oncue_device.errors import OnCueError
from oncue_device.tree import is_typing_password

_MAX_MOVES = 8  # of a target in a row, before the screen counts as never holding still
_IDLE_S = 0.1


@dataclass
class Loop:
    goal: GoalText
    session: Session
    hearing: Hearing
    policy: Decider
    options: RunOptions
    writer: TrajectoryWriter
    sounds: SoundMatcher | None

    def __post_init__(self) -> None:
        self.phone, self.sight, self.hands = self.session.phone, self.session.sight, self.session.hands
        self.secrets, self._is_remote = self.options.secrets, self.policy.served_name is not None
        self._started = self._decided_at = time.monotonic()
        self.progress = Progress(self.goal.plan)
        self._scenes = Scenes(self.sight, self.hearing, self._prepare)
        self._history: tuple[Action, ...] = ()
        self._audio: list[Floats] = []
        self._wording: frozenset[str] | None = None  # as the policy last saw it; None wakes it
        self._changed = False
        self._moves = 0
        self._expects_until, self._expected = 0.0, tuple[str, ...]()
        self._watch = Stopwatch()

    @property
    def _trigger(self) -> Trigger:
        return self.progress.clause.trigger

    @property
    def screen(self) -> Picture | None:
        return self._scenes.current.view.screen

    def run(self) -> Outcome:
        if self.policy.reads_ahead:
            self.sight.on_picture = lambda screen: glimpse(self.policy, self.goal.text, self.progress, screen)
        if self._trigger is Trigger.NOW or not self.policy.reads_ahead:  # a listener cannot wait for a first look
            self.session.retrying(lambda: self.hands.glance(self._is_remote and self._trigger is Trigger.NOW))
            self._pin_latest()
        while not (outcome := self._cut_short() or self.session.retrying(self._turn)):
            pass
        return outcome

    def _cut_short(self) -> Outcome | None:
        timeout_s = self.options.timeout_s
        is_late = timeout_s is not None and time.monotonic() - self._started >= timeout_s
        return Outcome.INTERRUPTED if self.options.stop.is_set() else Outcome.TIMED_OUT if is_late else None

    def _turn(self) -> Outcome | None:
        self.phone.wake.clear()
        self.session.check(watching=self._trigger is Trigger.SHOWN)
        samples = self.phone.audio.take()
        self._audio.append(samples)
        self.hearing.feed(samples)
        if self.sounds:
            self.sounds.feed(samples)
        watch, waited_s = Stopwatch(), self.hearing.backlog_s
        with watch("hearing"):
            recognised = self.hearing.listen()
        if recognised:
            self._watch = watch
            # The age of the oldest new sound when its words came out.
            watch.laps_ms["lag"] = round(watch.laps_ms["hearing"] + 1000 * waited_s, 1)
            self._expects_until = time.monotonic() + 2 * HOP_S if self._anticipate() else 0
        if time.monotonic() < self._expects_until:  # nothing may hold up the pass that settles the cue
            self.phone.wake.wait(0 if self.hearing.behind else _IDLE_S)
            return None
        if self.hearing.behind and not self.policy.reads_ahead:  # or each slow step would leave it further behind
            return None
        if self._is_woken():
            if outcome := self._step():
                return outcome
        elif not recognised and not self.hearing.behind:
            if not self._look():
                self.phone.wake.wait(_IDLE_S)
            return None
        if self._scenes.is_overdue:
            self._look()
        return None

    def _anticipate(self) -> bool:
        """Whether a cue seems to have just been said. It may work out the step that would follow, but never acts."""
        clause = self.progress.clause
        if self._expects_until or not (self.policy.reads_ahead and clause.trigger in HEARD):
            return False
        if not may_end_among(clause.cues, self.hearing.unsettled):
            return False
        heard, new = self.hearing.words()
        if may_end_among(clause.cues, heard[len(heard) - new :]):  # a mention has settled already, and must not wait
            return False
        if may_end_among(clause.cues, self.hearing.unsettled[-1:]):  # later words would often be revised, and spoil it
            ahead = self._observe(self._scenes.current, with_unsettled=True)
            self._expected = self.hearing.words(with_unsettled=True)[0]
            self.policy.decide_on(self.policy.relevance.assess(ahead, self.progress))
        return True

    def _is_woken(self) -> bool:
        due_s = self.progress.due_s
        return (
            self.hearing.words()[1] > 0
            or (self.sounds is not None and self.sounds.best >= SOUND_FLOOR and self._trigger is Trigger.SOUND)
            or (due_s is not None and self._decided_at <= self._started + due_s + _IDLE_S <= time.monotonic())
            or self._wording != self._on_screen()
            or time.monotonic() - self._decided_at > self.policy.heartbeat_s
        )

    def _on_screen(self) -> frozenset[str]:
        """Ticking numbers wake the policy only for a goal that watches the screen."""
        view = self.sight.view.latest
        return frozenset(e.label for e in view.elements) if self._trigger is Trigger.SHOWN else view.wording

    def _observe(self, scene: Scene, with_unsettled: bool = False) -> Observation:
        heard, new_words = self.hearing.words(with_unsettled)
        if [*map(plain_words, heard)] == [*map(plain_words, self._expected)]:
            heard = self._expected  # other punctuation would spoil the step that is ready
        return Observation(
            goal=self.goal.text,
            screen=scene.view.screen,
            state=scene.view.within(self.sight.state.latest),
            shown=tuple(element.label for element in self.sight.view.latest.elements),
            clip=scene.clip,
            audio=np.concatenate([np.zeros(0, np.float32), *self._audio]),
            heard=self.secrets.hide_heard(heard),
            new_words=new_words,
            history=self._history,
            changed=self._changed,
            sound_match=self.sounds.best if self.sounds else None,
            time_s=time.monotonic() - self._started,
        )

    def _look(self) -> bool:
        return self._scenes.look(awaits_words=self._trigger in HEARD)

    def _prepare(self, scene: Scene) -> Iterator[None]:
        yield from self.policy.prepare(self.policy.relevance.assess(self._observe(scene), self.progress))
        # In the same slice, since a step on the old scene would undo the reading of this one.
        self.writer.store_screen(scene.view.screen)
        self.writer.store_clip(scene.clip)

    def _pin_latest(self) -> None:
        self._scenes.pin_latest(blind=self.secrets.on_screen)
        self._wording = None

    def _assess(self) -> Assessment:
        """Moves on to the clause that is due."""
        with self._watch("relevance"):
            assessment = self.policy.relevance.assess(self._observe(self._scenes.current), self.progress)
        if assessment.progress.index != self.progress.index:
            self.hands.forget_repeats()
        self.progress = assessment.progress
        return assessment

    def _spelled_out(self, action: Action, view: View) -> Action:
        """The models see a name in place of text that may be a password, until it is about to be typed."""
        if action.text is None:
            return action
        text = self.goal.resolve(action.text, is_typing_password(view.elements))
        self.writer.update(goal=self.goal.text)
        self.progress = replace(self.progress, plan=self.goal.plan)  # in case the step has to be taken again
        return action.model_copy(update={"text": text})

    def _step(self) -> Outcome | None:
        wording, assessment = self._on_screen(), self._assess()
        is_due = self.policy.is_due(assessment)
        if is_due and not self.policy.reads_ahead:
            self._pin_latest()
            assessment = self._assess()
        view, observation, self._wording = self._scenes.current.view, assessment.observation, wording
        decision = self.policy.decide_on(assessment) if is_due else Decision(WAIT)
        decision = replace(decision, timings_ms=self._watch.laps_ms | decision.timings_ms)
        action, self._decided_at = decision.action, time.monotonic()
        if self._is_remote and (outcome := self._cut_short()):  # a server may have taken minutes
            return outcome
        if not self._may_go_ahead(action, view):
            self._moves += 1
            if self._moves > _MAX_MOVES:
                raise StuckError("The screen keeps changing under the target. Run again when it holds still.")
            self._pin_latest()  # and decide again, on the same words
            return None
        if self.options.stop.is_set():  # the user's yes may have taken a while
            return Outcome.INTERRUPTED
        self._moves, self._audio, self._watch = 0, [], Stopwatch()
        action = self._spelled_out(action, view)
        decision = replace(decision, action=action)
        self.writer.conclude(observation.screen)
        self.writer.intend(observation.time_s, observation, decision)
        if action.reaches_phone:
            try:
                self.hands.perform(action, view, is_query=assessment.is_in_search_box)
            except OnCueError as error:
                self.writer.conclude(None, str(error))
                self._wording = None
                raise
        # A revised transcript must not bring a mention round again, to be counted or acted on twice.
        if assessment.is_mentioned and (action.reaches_phone or assessment.clause.occasion > 1):
            self.hearing.take()
        else:
            self.hearing.mark_judged()
        if self.sounds:
            self.sounds.reset()
        self.progress = replace(assessment.after(action), plan=self.goal.plan)
        self._history = remembered(self._history, action)
        self.options.on_step(observation, decision)
        if action.reaches_phone:
            self._changed = self.session.retrying(lambda: self.hands.await_result(action, view, self._is_remote))
            self._pin_latest()
        return {COMPLETE: Outcome.DONE, IMPOSSIBLE: Outcome.GAVE_UP}.get(action)

    def _may_go_ahead(self, action: Action, view: View) -> bool:
        wording, self._wording = self._wording, None  # if this is cut short, the step is taken again
        self.hands.check_progress(action, view)
        applies = self.hands.may_go_ahead(action, view)
        self._wording = wording
        return applies
