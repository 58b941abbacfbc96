"""The agent: a loaded model that runs goals on phones."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from oncue.acting import Confirm, Hands, StuckError
from oncue.loop import Loop, OnStep
from oncue.models import Model
from oncue.observation import Observation
from oncue.passwords import GoalText
from oncue.policy.goal import HEARD, TOUCH_VERBS, Goal, Trigger, Verb, check_goal
from oncue.policy.policy import Policy
from oncue.secrets import Secrets
from oncue.senses.hearing import Hearing
from oncue.senses.recogniser import Recogniser
from oncue.senses.sight import Sight
from oncue.trajectory import Episode, Outcome, TrajectoryWriter
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import OnCueError, RefusedError
from oncue_device.feed import AudioChoice, Notify
from oncue_device.folders import runs_folder
from oncue_device.link import Link
from oncue_device.phone import Phone
from oncue_device.state import DeviceState

_EXIT_STATUS = {Outcome.DONE: 0, Outcome.INTERRUPTED: 130}


@dataclass(frozen=True)
class RunOptions:
    out: Path | None = None  # by default, the user's data folder
    timeout_s: float | None = None
    audio: AudioChoice = field(default_factory=AudioChoice)
    secrets: Secrets = field(default_factory=Secrets)
    confirm: Confirm = lambda question: False
    notify: Notify = lambda message: None
    on_step: OnStep = lambda observation, decision: None


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str | None
    exit_status: int
    writer: TrajectoryWriter

    @property
    def trajectory(self) -> Path:
        return self.writer.folder


class Agent:
    def __init__(self, model: Model, report: Callable[[str], None] = lambda message: None) -> None:
        self.model = model
        self.backend = model.load(report)
        self.policy, self.recogniser = Policy(self.backend), Recogniser(self.backend)

    def run(self, goal: str, link: Link, options: RunOptions) -> Result:
        """Runs until the goal is done or cannot be. However it ends, the trajectory says how."""
        text = GoalText(check_goal(goal), self.policy.relevance, options.secrets)
        episode = Episode(
            goal=text.storable, device=link.serial, model=self.model.name, adapter=self.model.adapter.sha256
        )
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        writer = TrajectoryWriter((options.out or runs_folder()) / name, episode)
        reason, status = None, None
        try:
            outcome = self._run(text, link, options, writer)
            reason = _explain(outcome, text.reading, options)
        except KeyboardInterrupt:
            outcome = Outcome.INTERRUPTED
        except OnCueError as error:
            endings = {RefusedError: Outcome.REFUSED, StuckError: Outcome.GAVE_UP}
            outcome, reason = endings.get(type(error), Outcome.ERROR), options.secrets.hide(str(error))
            status = error.exit_status
        with suppress(OnCueError):  # on a full disk, the reason still reaches the user
            writer.update(outcome=outcome, reason=reason)
        return Result(outcome, reason, status or _EXIT_STATUS.get(outcome, 1), writer)

    def _run(self, text: GoalText, link: Link, options: RunOptions, writer: TrajectoryWriter) -> Outcome:
        # First passes are slow, so they are made before the sound starts.
        self.recogniser.transcribe(np.zeros(SAMPLE_RATE, np.float32))
        self.policy.decide(Observation(text.storable, None, DeviceState()))
        goal = text.reading
        listens = goal.trigger in HEARD
        if goal.cues and goal.trigger is not Trigger.OTHER:
            options.notify(f"{'Listening' if listens else 'Watching'} for {' or '.join(map(repr, goal.cues))}.")
        hearing = Hearing(self.recogniser)
        with ExitStack() as stack:
            phone = stack.enter_context(closing(Phone(link, replace(options.audio, needed=listens), options.notify)))
            needs_elements = goal.verb in TOUCH_VERBS or goal.trigger is Trigger.SHOWN
            sight = stack.enter_context(closing(Sight(phone, options.secrets, needs_elements, options.notify)))
            hands = Hands(phone, sight, options.secrets, options.confirm)
            loop = Loop(text, phone, hearing, sight, self.policy, hands, options.secrets, writer, options.on_step)
            try:
                return loop.run(options.timeout_s)
            finally:
                with suppress(OnCueError):
                    writer.conclude(loop.screen)


def _explain(outcome: Outcome, goal: Goal, options: RunOptions) -> str | None:
    """Why a run ended undone, in terms of the goal as it was read."""
    if outcome is Outcome.TIMED_OUT:
        return f"The goal was not done within {options.timeout_s:g} s. Raise --timeout, or check the cue's wording."
    if outcome is not Outcome.GAVE_UP:
        return None
    if goal.trigger is Trigger.OTHER:
        return "The compact model waits only for spoken words or text on screen. Name one of those as the cue."
    if goal.verb is Verb.OTHER:
        return "The compact model does one thing a goal. Run the steps one after another."
    if goal.verb in TOUCH_VERBS:
        return f"Nothing on screen matches {goal.target or goal.action!r}, or it did not respond. Use its label."
    if goal.verb is Verb.TYPE:
        return "No text field on screen takes the focus. Open one first."
    return f"The phone did not respond to {goal.action or 'the action'!r}. Check that the app allows it."
