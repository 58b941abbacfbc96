"""The corpus that episodes are made from, divided so that development data shares no topic with training."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import Any, TypeVar

_T = TypeVar("_T")
_HOLD_OUT_EVERY = 7


def read_corpus(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "corpus" / f"{name}.toml").read_text("utf-8"))


def phrasing(options: Sequence[str], random: Random) -> str:
    """One of the options, with one of each [a|b]."""
    return re.sub(r"\[(.*?)\]", lambda choice: random.choice(choice[1].split("|")), random.choice(options))


@dataclass(frozen=True)
class Subject:
    """Something that a goal can wait for."""

    text: str
    synonyms: tuple[str, ...] = ()
    relatives: tuple[str, ...] = ()  # close in meaning or spelling, and not the same thing
    allusions: tuple[str, ...] = ()  # sentences that bring it up without naming it


@dataclass(frozen=True)
class Vocabulary:
    topics: list[Subject]
    themes: list[Subject]  # broad topics, which have allusions
    prose: list[str]
    names: list[Subject]
    phrases: list[Subject]
    controls: list[tuple[str, list[str]]]  # a label, and requests for it in other words
    activities: list[str]
    carriers: list[str]
    fillers: list[str]
    apps: list[str]
    fields: list[str]
    phrasings: dict[str, Any]

    @classmethod
    def load(cls, held_out: bool) -> "Vocabulary":
        speech, controls, goals, allusions = map(read_corpus, ("speech", "controls", "goals", "allusions"))

        def share(items: list[_T]) -> list[_T]:
            return [item for n, item in enumerate(items) if (n % _HOLD_OUT_EVERY == 3) == held_out]

        def families(lines: list[str]) -> list[Subject]:
            return [subject for line in share(lines) for subject in _family(line)]

        pairs = [pair.replace("/", ", ") for pair in (speech["look_alikes"] + speech["counterparts"]).split()]
        # A word can stand in two families; if either is in training, it is not held out.
        trained = {subject.text for subject in cls.load(False).topics} if held_out else set()
        themes = [Subject(theme, allusions=tuple(lines)) for theme, lines in share(list(allusions["topics"].items()))]
        return cls(
            topics=[s for s in families(speech["topics"]) + families(pairs) if s.text not in trained],
            themes=themes,
            prose=share(allusions["prose"]) + [line for theme in themes for line in theme.allusions],
            names=families(speech["names"]),
            phrases=[Subject(phrase) for phrase in share(speech["phrases"])],
            controls=share(list(controls["controls"].items())),
            activities=share(speech["activities"]),
            carriers=share(speech["carriers"]),
            fillers=share(speech["fillers"]),
            apps=share(controls["apps"]),
            fields=share(controls["fields"]),
            phrasings=goals["held_out" if held_out else "train"],
        )


def _family(line: str) -> list[Subject]:
    members = [member.split("=") for member in line.split(", ")]
    return [
        Subject(wordings[0], tuple(wordings[1:]), tuple(w for other in members if other != wordings for w in other))
        for wordings in members
    ]
