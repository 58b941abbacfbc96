"""How a backbone is prompted, and how it answers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol

from oncue.backends.base import Backend
from oncue.guesses import Guess
from oncue.policy.assessment import Assessment
from oncue.policy.channels import direct_features
from oncue.policy.decoding import ActionTree, Choices, possible_actions, safe_actions
from oncue.policy.goal import Trigger
from oncue.policy.prompt import Patch, Prompter, answer
from oncue.policy.reader import Grid, Reader, Reading
from oncue.scoring.matching import mark
from oncue.trajectory import Step
from oncue_device.actions import IMPOSSIBLE, Action
from oncue_device.arrays import Floats


class Dialect(Protocol):
    heartbeat_s: float

    def prepare(self, assessment: Assessment) -> Iterator[None]: ...

    def read(self, assessment: Assessment) -> Reading: ...

    def direct_features(self, assessment: Assessment) -> Floats:
        """The channels that need no backbone pass."""

    def choices(self, assessment: Assessment, grid: Grid, guarded: bool = True) -> Choices:
        """Training is not `guarded`, so that the adapter learns to refuse what a run would not even offer."""

    def spell(self, action: Action, assessment: Assessment, grid: Grid, reasoning: str = "") -> Sequence[int]:
        """The whole answer's tokens."""

    def as_offered(self, step: Step, assessment: Assessment) -> Action | None:
        """Its way to do what a demonstration did, if it has one."""


class CompactDialect:
    """One clause at a time, choosing among listed elements."""

    heartbeat_s = 5.0

    def __init__(self, backend: Backend) -> None:
        self.prompter, self.reader = Prompter(backend), Reader(backend)
        self._tree = lru_cache(8)(
            lambda answers: ActionTree.of({action: self.prompter.encode(text) for action, text in answers})
        )

    def prepare(self, assessment: Assessment) -> Iterator[None]:
        self._choices(assessment, safe_actions(assessment))
        tokens = self.prompter.build(assessment)
        for value, _ in tokens:
            if isinstance(value, Patch) and value.position == 0:
                yield
                self.reader.see(value.picture, value.tile)
        yield
        self.reader.read(tokens)

    def read(self, assessment: Assessment) -> Reading:
        return self.reader.read(self.prompter.build(assessment))

    def direct_features(self, assessment: Assessment) -> Floats:
        return direct_features(assessment)

    def choices(self, assessment: Assessment, grid: Grid, guarded: bool = True) -> ActionTree:
        return self._choices(assessment, (safe_actions if guarded else possible_actions)(assessment))

    def _choices(self, assessment: Assessment, actions: Sequence[Action]) -> ActionTree:
        return self._tree(tuple((action, answer(action, assessment)) for action in actions))

    def spell(self, action: Action, assessment: Assessment, grid: Grid, reasoning: str = "") -> list[int]:
        return self.prompter.encode(answer(action, assessment))

    def as_offered(self, step: Step, assessment: Assessment) -> Action | None:
        """A person taps off-centre, and swipes where they like."""
        is_sensed, done = assessment.clause.trigger is not Trigger.OTHER, step.decision.action
        possible = safe_actions(assessment) if is_sensed else (IMPOSSIBLE,)
        if done in possible:
            return done
        target = None if done.start_coordinate else step.target
        return next((action for action in possible if mark(Guess.of(action), done, target).exact_match), None)
