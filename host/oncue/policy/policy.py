"""The policy: a frozen backbone steered by the FocusGUI adapter, on any backend."""

from collections.abc import Iterator

import numpy as np

from oncue.backends.base import Backend
from oncue.observation import Decision, Observation
from oncue.policy.assessment import Assessment
from oncue.policy.channels import backbone_features, channels_of
from oncue.policy.decoding import decode
from oncue.policy.dialect import CompactDialect, Dialect
from oncue.policy.native import NativeDialect
from oncue.policy.progress import Progress
from oncue.policy.relevance import Relevance
from oncue.stopwatch import Stopwatch
from oncue_device.actions import Action


class Policy:
    def __init__(self, backend: Backend) -> None:
        self._backend, self.relevance, prefiller = backend, Relevance(backend), backend.prefiller
        self.dialect: Dialect = NativeDialect(backend, prefiller) if prefiller else CompactDialect(backend)

    def prepare(self, observation: Observation, progress: Progress) -> Iterator[None]:
        yield from self.dialect.prepare(self.relevance.assess(observation, progress))

    def decide(self, observation: Observation, progress: Progress | None = None) -> Decision:
        return self.decide_on(self.relevance.assess(observation, progress))

    def has_choice(self, assessment: Assessment) -> bool:
        return self.dialect.choices(assessment, (0, 0)).action is None

    def decide_on(self, assessment: Assessment, frozen: bool = False) -> Decision:
        """`frozen` leaves the adapter's residual out."""
        watch, method = Stopwatch(), self._backend.method
        with watch("prefill"):
            reading = self.dialect.read(assessment)
        with watch("adapter"):
            features = np.concatenate([backbone_features(reading), self.dialect.direct_features(assessment)])
            residual, priorities = self._backend.run("focus", features[None])
        with watch("decode"):
            # The residual touches only the window, so everything before it is reused.
            window = reading.window if frozen else method.steer(reading.window, residual[0])
            answer = decode(
                self._backend, self.dialect.choices(assessment, reading.grid), reading.before_window, window
            )
        assert answer.action
        names = method.used(channels_of(self._backend.config))
        weights = {name: round(float(share), 3) for name, share in zip(names, priorities[0], strict=True)}
        return Decision(answer.action, answer.thought + answer.action.to_json(), weights, watch.laps_ms)

    def frozen_likelihood(self, assessment: Assessment, action: Action) -> float:
        """The mean log-probability of the action's tokens, with no adapter and over the whole vocabulary."""
        reading = self.dialect.read(assessment)
        tokens = list(self.dialect.spell(action, assessment, reading.grid))
        given = np.concatenate([reading.window, self._backend.embed(tokens[:-1])])
        logits = self._backend.logits(self._backend.extend(reading.before_window, given)[0][-len(tokens) :])
        logits -= logits.max(1, keepdims=True)
        return float(np.mean(logits[range(len(tokens)), tokens] - np.log(np.exp(logits).sum(1))))
