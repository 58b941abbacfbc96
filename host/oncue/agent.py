"""The agent: a model that runs goals on phones, and records people doing them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from threadpoolctl import threadpool_limits

from oncue.acting import StuckError
from oncue.backends.base import Backend
from oncue.explanations import announcement, explanation
from oncue.loop import Loop
from oncue.models import Model
from oncue.observation import Observation
from oncue.passwords import GoalText
from oncue.policy.goal import awaiting_sound, check_goal, spoken_cues, spoken_language
from oncue.policy.policy import Decider, Policy
from oncue.policy.progress import Progress
from oncue.recording.recorder import Recorder
from oncue.senses.hearing import Hearing
from oncue.senses.recogniser import Recogniser
from oncue.senses.sounds import SoundMatcher
from oncue.session import RunOptions, Session, as_link, open_session
from oncue.trajectory import Episode, Outcome, TrajectoryWriter, Verdict
from oncue_device.actions import COMPLETE
from oncue_device.capture import Sound
from oncue_device.errors import OnCueError, RefusedError
from oncue_device.feed import Notify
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

    @property
    def summary(self) -> dict[str, object]:
        ending = {"outcome": self.outcome, "reason": self.reason}
        return {**ending, "steps": self.writer.steps, "trajectory": str(self.trajectory)}

    def unless_interrupted(self) -> Self:
        """For one run among many, where Ctrl-C is meant for them all."""
        if self.outcome is Outcome.INTERRUPTED:
            raise KeyboardInterrupt
        return self

    def vouch(self, success: bool, by: Literal["person", "checker"] = "person") -> None:
        """Only an episode that someone calls a success is learned from."""
        self.writer.update(verdict=Verdict(success=success, by=by))


@dataclass(frozen=True)
class Demonstrator:
    """The person whose work is recorded."""

    finished: threading.Event
    succeeded: Callable[[], bool | None]  # asked at the end; None leaves the episode unlabelled
    on_ready: Callable[[Recorder], None] = lambda recorder: None
    remote: bool = False  # acts through the recorder, so the phone need not report touches


def _mention_deafness(session: Session, options: RunOptions) -> None:
    if session.phone.feed.sound is Sound.NONE and not options.audio.host_input:
        options.notify("No sound is being recorded. If the task needs it, start again with --whole-mix.")


class Agent:
    """Its models load when they are first needed. Use it from one thread at a time."""

    def __init__(self, model: Model | None = None, report: Notify = lambda message: None) -> None:
        self.model, self._report = model or Model.choose(), report

    @cached_property
    def backend(self) -> Backend:
        return self.model.load(self._report)

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.backend)

    @cached_property
    def recogniser(self) -> Recogniser:
        return Recogniser(self.backend)

    def warm_up(self) -> None:
        """Loads everything now."""
        self.policy.warm_up(
            self.policy.relevance.assess(Observation("pause when they mention rain", None, DeviceState()))
        )
        self.recogniser.warm_up()

    def decider(self, options: RunOptions) -> Decider:
        """For one goal."""
        if (server := self.model.server) is None:
            return self.policy
        from oncue.served.chat import Chat  # the client takes half a second to import
        from oncue.served.policy import ServedPolicy

        options.notify(f"The phone's screen and sound leave for the server at {server.host}, with your goal.")
        chat = Chat(replace(server, timeout_s=min(server.timeout_s, options.timeout_s or server.timeout_s)))
        return ServedPolicy(chat, self.policy.relevance, options)

    def twin(self) -> "Agent":
        """For another phone at the same time. The models are shared."""
        twin = Agent(self.model)
        twin.backend = self.backend
        return twin

    def run(self, goal: str, phone: Link | str | None = None, options: RunOptions | None = None) -> Result:
        """Until the goal is done or cannot be. However it ends, the trajectory says how."""
        adapter = self.model.adapter.sha256 if self.model.adapter and not self.model.server else None
        goal, link = check_goal(goal), as_link(phone)
        return self._episode(goal, link, options or RunOptions(), self._run, model=self.model.name, adapter=adapter)

    def record(self, goal: str, link: Link, options: RunOptions, person: Demonstrator) -> Result:
        """The models only hear, and read the goal."""

        def work(text: GoalText, link: Link, options: RunOptions, writer: TrajectoryWriter) -> tuple[Outcome, None]:
            self.recogniser.warm_up()
            with open_session(link, options, text.plan, touches=True) as session:
                _mention_deafness(session, options)
                recorder = Recorder(text, session, self._hearing(text, options), writer, options)
                last = recorder.run(person.finished, person.on_ready, person.remote)
            success = person.succeeded()
            recorder.timeline.finish(last, None if success is False else COMPLETE)
            if success is not None:
                writer.update(verdict=Verdict(success=success, by="person"))
            return Outcome.GAVE_UP if success is False else Outcome.DONE, None

        return self._episode(goal, link, options, work, model="person")

    def _hearing(self, text: GoalText, options: RunOptions) -> Hearing:
        return Hearing(self.recogniser, spoken_language(text.plan), options.secrets.expectable(spoken_cues(text.plan)))

    def _episode(
        self,
        goal: str,
        link: Link,
        options: RunOptions,
        work: Callable[[GoalText, Link, RunOptions, TrajectoryWriter], tuple[Outcome, str | None]],
        **author: str | None,
    ) -> Result:
        plan = self.policy.relevance.read(options.secrets.hide_in_goal(check_goal(goal)))
        text = GoalText(plan if options.sound is None else awaiting_sound(plan), options.secrets)
        episode = Episode.model_validate({"goal": text.text, "device": link.serial, **author})
        writer, status = TrajectoryWriter(options.new_folder(), episode), None
        try:
            with threadpool_limits(1, "blas"):  # NumPy's idle threads spin against the models', and halve their speed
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
        text.check_names()
        policy, server = self.decider(options), self.model.server
        writer.update(model=policy.served_name or self.model.name)
        is_compact = self.backend.config.is_compact and not server  # another model reads the goal for itself
        for line in filter(None, map(announcement, text.plan if is_compact else ())):
            options.notify(line)
        sounds = None if options.sound is None else SoundMatcher(options.sound)
        if self.model.engine == "torch" or not self.backend.config.is_compact:
            self.warm_up()  # too slow for the sound to be kept meanwhile
        elif not server:
            self.backend.load_all()  # in the background, while the phone starts its helpers
        with open_session(link, options, text.plan, touches=server is not None) as session:
            if server:
                _mention_deafness(session, options)
            loop = Loop(text, session, self._hearing(text, options), policy, options, writer, sounds)
            # The sound is already being kept, so none is lost while the models finish loading.
            policy.warm_up(policy.relevance.assess(Observation(text.text, None, DeviceState()), Progress(text.plan)))
            if session.listens:
                self.recogniser.warm_up()
            try:
                outcome = loop.run()
            finally:
                with suppress(OnCueError):
                    writer.conclude(loop.screen)
        return outcome, explanation(outcome, loop.progress if is_compact else None, options)
