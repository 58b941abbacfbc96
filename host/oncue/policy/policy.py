"""The policy: a frozen backbone steered by the FocusGUI adapter, on any backend."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from oncue.backends.base import Backend
from oncue.observation import Decision, Observation, Picture
from oncue.policy.assessment import Assessment
from oncue.policy.channels import backbone_features, channels_of
from oncue.policy.decoding import Choices, decode
from oncue.policy.dialect import CompactDialect, Dialect
from oncue.policy.native import NativeDialect
from oncue.policy.progress import Progress
from oncue.policy.reader import Reading
from oncue.policy.relevance import Relevance
from oncue.stopwatch import Stopwatch
from oncue_device.actions import WAIT, Action
from oncue_device.arrays import Floats
from oncue_device.errors import InputError
from oncue_device.state import DeviceState

_FORCED_WAIT_S = 2.0


class Decider(Protocol):
    """What the loop needs of a model, local or served."""

    served_name: str | None  # None for a local model

    @property
    def relevance(self) -> Relevance: ...

    @property
    def reads_ahead(self) -> bool:
        """Whether it keeps work for later steps, so that its screen stays pinned. Otherwise it gets the latest."""

    @property
    def heartbeat_s(self) -> float:
        """How long it may go unwoken."""

    def warm_up(self, assessment: Assessment) -> None: ...

    def prepare(self, assessment: Assessment) -> Iterator[None]:
        """Does the slow work for a new view ahead of need, yielding between slices. Drop it to cancel."""

    def is_due(self, assessment: Assessment) -> bool:
        """Whether to ask it. If not, the step is a wait."""

    def decide_on(self, assessment: Assessment) -> Decision: ...


def glimpse(policy: Decider, goal: str, progress: Progress | None, screen: Picture) -> None:
    """Reads a prompt as far as its screen, which is most of a step's work and needs no elements."""
    for _ in policy.prepare(policy.relevance.assess(Observation(goal, screen, DeviceState()), progress)):
        pass


class Policy:
    served_name: str | None = None

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._decoded: tuple[Reading, Choices, bytes, Choices] | None = None  # the last question, and its answer
        self._asked_at = float("-inf")

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self._backend)

    @cached_property
    def dialect(self) -> Dialect:
        prefiller = self._backend.prefiller
        return NativeDialect(self._backend, prefiller) if prefiller else CompactDialect(self._backend)

    @property
    def reads_ahead(self) -> bool:
        return self._backend.config.is_compact

    @property
    def heartbeat_s(self) -> float:
        return self.dialect.heartbeat_s

    def warm_up(self, assessment: Assessment) -> None:
        self._backend.load_all()
        self.relevance.warm_up(assessment.progress.plan)
        self.decide_on(assessment)

    def prepare(self, assessment: Assessment) -> Iterator[None]:
        return self.dialect.prepare(assessment)

    def is_due(self, assessment: Assessment) -> bool:
        """Where it could only wait, asking would just hold up hearing. It is asked now and then, for its priorities."""
        is_forced = self.reads_ahead and assessment.observation.new_words and self.only_choice(assessment) == WAIT
        if is_forced and time.monotonic() - self._asked_at < _FORCED_WAIT_S:
            return False
        self._asked_at = time.monotonic()
        return True

    def decide(self, observation: Observation, progress: Progress | None = None) -> Decision:
        return self.decide_on(self.relevance.assess(observation, progress))

    def would_act(self, assessment: Assessment) -> bool:
        """On a cue. With no trace of it a run must wait, so the backbone is not asked."""
        return assessment.has_any_evidence and self.decide_on(assessment).action != WAIT

    def only_choice(self, assessment: Assessment) -> Action | None:
        """The action, where just one is offered."""
        return self.dialect.choices(assessment, (0, 0)).action

    def decide_on(self, assessment: Assessment, frozen: bool = False) -> Decision:
        """`frozen` leaves the adapter's residual out."""
        if frozen and self._backend.config.tuning:
            raise InputError("This adapter changes the decoder, so there is no frozen one. Leave out --adapter.")
        watch, method = Stopwatch(), self._backend.config.method
        with watch("prefill"):
            reading = self.dialect.read(assessment)
        with watch("adapter"):
            features = np.concatenate([backbone_features(reading), self.dialect.direct_features(assessment)])
            residual, priorities = self._backend.run("focus", features[None])
        with watch("decode"):
            # The residual touches only the window, so everything before it is reused.
            window = reading.window if frozen else method.steer(reading.window, residual[0])
            answer = self._decode(reading, self.dialect.choices(assessment, reading.grid), window)
        assert answer.action
        names = method.used(channels_of(self._backend.config))
        weights = {name: round(float(share), 3) for name, share in zip(names, priorities[0], strict=True)}
        return Decision(answer.action, answer.thought + answer.action.to_json(), weights, watch.laps_ms)

    def _decode(self, reading: Reading, choices: Choices, window: Floats) -> Choices:
        """A step that the loop has anticipated is not decoded again."""
        last = self._decoded
        if not (last and last[0] is reading and last[1] is choices and last[2] == window.tobytes()):
            answer = decode(self._backend, choices, reading.before_window, window)
            last = self._decoded = reading, choices, window.tobytes(), answer
        return last[3]

    def frozen_likelihood(self, assessment: Assessment, tokens: list[int]) -> float:
        """An answer's mean log-probability, with no adapter and over the whole vocabulary."""
        reading = self.dialect.read(assessment)
        given = np.concatenate([reading.window, self._backend.embed(tokens[:-1])])
        logits = self._backend.logits(self._backend.extend(reading.before_window, given)[0][-len(tokens) :])
        logits -= logits.max(1, keepdims=True)
        return float(np.mean(logits[range(len(tokens)), tokens] - np.log(np.exp(logits).sum(1))))
