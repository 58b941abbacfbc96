"""The corpus that episodes are made from, divided so that development data shares no topic with training."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from random import Random
from typing import Any, TypeVar

_T = TypeVar("_T")
_HOLD_OUT_EVERY = 7
_KEY_NAMES = {"back", "go back", "home", "pause", "play", "stop", "resume", "enter", "return", "next track"}
# What the phrasings give to another verb. Read as a request, "turn on X" would flip a switch that is on already.
_COMMAND = re.compile(
    r"(turn|switch|toggle|flip|shut|power) (.* )?(on|off)\b|(en|dis)able|(de|re)?activate|search( for|$)|look up"
    r"|(turn it down|open|launch|go to|go back|go home|type|tap|click|press|select|choose|pick|scroll|swipe)\b",
    re.IGNORECASE,
)
# Such words may open a condition, and it is safer to wait than to act too soon.
CONDITIONAL = re.compile(
    r"\b(when|whenever|while|after|before|if|until|once|seconds?|minutes?|hours?)\b", re.IGNORECASE
)


def read_corpus(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text("utf-8"))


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
    slots: dict[str, list[str]]
    is_held_out: bool
    requests: tuple[str, ...] = ()  # for controls that no generated screen has

    def widened(self) -> "Vocabulary":
        """For goals that are only read, and never carried out."""
        glossary = _share(list(read_corpus("glossary").items()), self.is_held_out)
        entries = [(label, requests) for label, requests in glossary if label.lower() not in _KEY_NAMES]
        labels = [label for label, _ in entries] + 2 * self.slots["settings"]
        requests = [request for _, requests in entries for request in requests] + 3 * self.slots["wishes"]
        requests += [name for label, _ in entries[::2] for name in (label, label.lower())]
        return replace(
            self,
            controls=self.controls * 3 + [(label, []) for label in labels],
            phrases=[*self.phrases, *map(Subject, self.slots["sayings"])],
            requests=tuple(text for text in requests if not (_COMMAND.match(text) or CONDITIONAL.search(text))),
        )

    @classmethod
    def load(cls, held_out: bool) -> "Vocabulary":
        speech, controls, goals, allusions = map(read_corpus, ("speech", "controls", "goals", "allusions"))

        def share(items: list[_T]) -> list[_T]:
            return _share(items, held_out)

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
            slots={name: share(fillers) for name, fillers in read_corpus("slots").items()},
            is_held_out=held_out,
        )


def _share(items: list[_T], held_out: bool) -> list[_T]:
    return [item for n, item in enumerate(items) if (n % _HOLD_OUT_EVERY == 3) == held_out]


def _family(line: str) -> list[Subject]:
    members = [member.split("=") for member in line.split(", ")]
    return [
        Subject(wordings[0], tuple(wordings[1:]), tuple(w for other in members if other != wordings for w in other))
        for wordings in members
    ]
