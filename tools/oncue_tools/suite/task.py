"""What a task is: a goal, the moves that solve it, and what must be true afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from oncue_device.actions import Action, Kind
from oncue_tools.sim.pages import Item, PagedApp
from oncue_tools.sim.world import World
from oncue_tools.suite.show import Cue

PROMPTLY_S, SOON_S = 2.5, 5.0  # after a cue's end: for instant tasks, and for the others


class Touch(NamedTuple):
    """Scrolls to it if need be."""

    label: str
    kind: Kind = Kind.TAP
    beside: str | None = None  # the row that it stands in


class Fill(NamedTuple):
    hint: str
    text: str


class Launch(NamedTuple):
    app: str


Move = Touch | Fill | Launch | Cue | Action  # a cue is waited for


class Effect(NamedTuple):
    """Something that must happen, and when."""

    name: str
    earliest: float = -inf
    latest: float = inf

    @classmethod
    def on(cls, cue: Cue, name: str, within_s: float = SOON_S) -> "Effect":
        return cls(name, cue.start, cue.end + within_s)


@dataclass(frozen=True)
class Task:
    goal: str
    app: PagedApp  # where it must end
    solution: Sequence[Move]
    effects: Sequence[Effect | str] = ()  # these, in order, and nothing else
    page: str | None = None  # the title of the page that it must end on
    typed: Sequence[tuple[Item, str]] = ()  # by the last effect, if there is one
    visits: Sequence[str] = ()  # pages that it must open on the way
    avoids: Sequence[str] = ()  # and must not
    possible: bool = True  # if not, the right ending is to say so
    example: str | None = None  # a sound that the goal refers to, of which the agent may be given an example

    def complaint(self, world: World, claims_done: bool, gave_up: bool) -> str | None:
        """Why the attempt failed, or None. It looks at the phone, never at the solution."""
        wanted = [Effect(effect) if isinstance(effect, str) else effect for effect in self.effects]
        if [name for name, _ in world.effects] != [effect.name for effect in wanted]:
            return f"wanted {[effect.name for effect in wanted]}, and it did {[name for name, _ in world.effects]}"
        for effect, (name, at) in zip(wanted, world.effects, strict=True):
            if not effect.earliest <= at <= effect.latest:
                return f"{name} came too {'early' if at < effect.earliest else 'late'}"
        if self.page and (world.app is not self.app or self.app.page.title != self.page):
            return f"it did not end on {self.page!r}"
        if astray := self.app.opened.intersection(self.avoids):
            return f"it opened {min(astray)!r}"
        if skipped := set(self.visits) - self.app.opened:
            return f"it never opened {min(skipped)!r}"
        for item, text in self.typed:
            if (held := item.saved if wanted else item.text) != text:
                return f"{item.label!r} holds {held!r}"
        if not (self.possible or self.app.reached_end):
            return "it did not look through the whole list"
        if not (claims_done if self.possible else gave_up):
            return f"it did not say that the task was {'done' if self.possible else 'impossible'}"
        return None
