"""The policy: a frozen backbone steered by the FocusGUI adapter, on any backend."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from oncue.backends.base import Backend
from oncue.observation import Decision, Observation
from oncue.policy.channels import CHANNELS, backbone_features, direct_features
from oncue.policy.decoding import ActionDecoder, Menu, possible_actions
from oncue.policy.goal import Goal
from oncue.policy.prompt import Patch, Prompter, Token
from oncue.policy.reader import Reader
from oncue.policy.relevance import Assessment, Relevance
from oncue.stopwatch import Stopwatch
from oncue_device.tree import Element


class Policy:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._prompter, self._decoder = Prompter(backend), ActionDecoder(backend)
        self.relevance, self.reader = Relevance(backend), Reader(backend)
        self._menu = lru_cache(8)(self._build_menu)

    def _build_menu(self, elements: tuple[Element, ...], goal: Goal, has_acted: bool) -> Menu:
        return Menu.of(possible_actions(elements, goal, has_acted), self._prompter.encode)

    def menu(self, observation: Observation, assessment: Assessment) -> Menu:
        return self._menu(assessment.ranking.elements, assessment.goal, observation.has_acted)

    def prompt(self, observation: Observation, assessment: Assessment) -> list[Token]:
        return self._prompter.build(observation, assessment.ranking.elements)

    def prepare(self, observation: Observation) -> Iterator[None]:
        """Does the slow work for a new view ahead of need, yielding between slices. Drop it to cancel."""
        assessment = self.relevance.assess(observation)
        self.menu(observation, assessment)
        tokens = self.prompt(observation, assessment)
        for value, _ in tokens:
            if isinstance(value, Patch) and value.position == 0:
                yield
                self.reader.see(value.picture, value.tile)
        yield
        self.reader.read(tokens)

    def decide(self, observation: Observation) -> Decision:
        watch, window = Stopwatch(), self._backend.window
        with watch("relevance"):
            assessment = self.relevance.assess(observation)
        with watch("prefill"):
            reading = self.reader.read(self.prompt(observation, assessment))
        with watch("adapter"):
            features = np.concatenate([backbone_features(reading), direct_features(observation, assessment)])
            residual, priorities = self._backend.run("focus", features[None])
        with watch("decode"):
            # The residual touches only the window, so everything before it is reused.
            before = reading.cache.rolled_back_to(len(reading.tokens) - window)
            steered = self.reader.embed(reading.tokens[-window:]) + residual[0]
            action = self._decoder.decode(self.menu(observation, assessment), before, steered)
        weights = {name: round(float(weight), 3) for name, weight in zip(CHANNELS, priorities[0], strict=True)}
        return Decision(action, action.to_json(), weights, watch.laps_ms)
