"""The agent: a loaded model that runs goals on phones, and records people doing them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oncue.acting import StuckError
from oncue.explanations import announcement, explanation
from oncue.loop import Loop
from oncue.models import Model
from oncue.observation import Observation
from oncue.passwords import GoalText
from oncue.policy.goal import awaiting_sound, check_goal, spoken_language
from oncue.policy.policy import Policy
from oncue.policy.progress import Progress
from oncue.recording.recorder import Recorder
from oncue.senses.hearing import Hearing
from oncue.senses.recogniser import Recogniser
from oncue.senses.sounds import SoundMatcher
from oncue.session import RunOptions, connect
from oncue.trajectory import Episode, Outcome, TrajectoryWriter, Verdict
from oncue_device.actions import COMPLETE
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.capture import Sound
from oncue_device.errors import OnCueError, RefusedError
from oncue_device.link import Link
from oncue_device.state import DeviceState

__all__ = ["Agent", "Demonstrator", "Result", "RunOptions"]

_EXIT_STATUS = {Outcome.DONE: 0, Outcome.INTERRUPTED: 130}


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str | None
    exit_status: int
    writer: TrajectoryWriter

    @property
    def trajectory(self) -> Path:
        return self.writer.folder


@dataclass(frozen=True)
class Demonstrator:
    """The person whose work is recorded."""

    finished: threading.Event
    succeeded: Callable[[], bool | None]  # asked at the end; None leaves the episode unlabelled
    on_ready: Callable[[Recorder], None] = lambda recorder: None
    remote: bool = False  # acts through the recorder, so the phone need not report touches


class Agent:
    def __init__(self, model: Model, report: Callable[[str], None] = lambda message: None) -> None:
        self.model = model
        self.backend = model.load(report)
        self.policy, self.recogniser = Policy(self.backend), Recogniser(self.backend)

    def twin(self) -> "Agent":
        """For another phone at the same time. The models are shared."""
        twin = copy(self)
        twin.policy, twin.recogniser = Policy(self.backend), Recogniser(self.backend)
        return twin

    def run(self, goal: str, link: Link, options: RunOptions) -> Result:
        """Runs until the goal is done or cannot be. However it ends, the trajectory says how."""
        adapter = self.model.adapter.sha256 if self.model.adapter else None
        return self._episode(goal, link, options, self._run, model=self.model.name, adapter=adapter)

    def record(self, goal: str, link: Link, options: RunOptions, person: Demonstrator) -> Result:
        """The models only hear, and read the goal."""

        def work(text: GoalText, link: Link, options: RunOptions, writer: TrajectoryWriter) -> tuple[Outcome, None]:
            with connect(link, options, text.plan, touches=True) as session:
                if session.phone.feed.sound is Sound.NONE and not options.audio.host_input:
                    options.notify("No sound is being recorded. If the task needs it, start again with --whole-mix.")
                recorder = Recorder(text, session, self._hearing(text), writer, options)
                last = recorder.run(person.finished, person.on_ready, person.remote)
            success = person.succeeded()
            recorder.timeline.finish(last, None if success is False else COMPLETE)
            if success is not None:
                writer.update(verdict=Verdict(success=success, by="person"))
            return Outcome.GAVE_UP if success is False else Outcome.DONE, None

        return self._episode(goal, link, options, work, model="person")

    def _hearing(self, text: GoalText) -> Hearing:
        return Hearing(self.recogniser, spoken_language(text.plan))

    def _episode(
        self,
        goal: str,
        link: Link,
        options: RunOptions,
        work: Callable[[GoalText, Link, RunOptions, TrajectoryWriter], tuple[Outcome, str | None]],
        **author: str | None,
    ) -> Result:
        plan = self.policy.relevance.read(options.secrets.hide(check_goal(goal)))
        text = GoalText(plan if options.sound is None else awaiting_sound(plan), options.secrets)
        episode = Episode.model_validate({"goal": text.text, "device": link.serial, **author})
        writer, status = TrajectoryWriter(options.new_folder(), episode), None
        try:
            self.recogniser.transcribe(np.zeros(SAMPLE_RATE, np.float32))  # a first pass is slow
            outcome, reason = work(text, link, options, writer)
        except KeyboardInterrupt:
            outcome, reason = Outcome.INTERRUPTED, None
        except OnCueError as error:
            endings = {RefusedError: Outcome.REFUSED, StuckError: Outcome.GAVE_UP}
            outcome, reason = endings.get(type(error), Outcome.ERROR), options.secrets.hide(str(error))
            status = error.exit_status
        with suppress(OnCueError):  # on a full disk, the reason still reaches the user
            writer.update(outcome=outcome, reason=reason, app=writer.main_app)
        return Result(outcome, reason, status or _EXIT_STATUS.get(outcome, 1), writer)

    def _run(
        self, text: GoalText, link: Link, options: RunOptions, writer: TrajectoryWriter
    ) -> tuple[Outcome, str | None]:
        self.policy.decide(Observation(text.text, None, DeviceState()), Progress(text.plan))  # before the sound starts
        is_compact = self.backend.config.is_compact  # another backbone reads the goal for itself
        for line in filter(None, map(announcement, text.plan if is_compact else ())):
            options.notify(line)
        hearing, sounds = self._hearing(text), None if options.sound is None else SoundMatcher(options.sound)
        with connect(link, options, text.plan) as session:
            loop = Loop(text, session, hearing, self.policy, options.secrets, writer, options.on_step, sounds)
            try:
                outcome = loop.run(options.timeout_s)
            finally:
                with suppress(OnCueError):
                    writer.conclude(loop.screen)
        return outcome, explanation(outcome, loop.progress.clause if is_compact else None, options)
