"""Templates, and the stage on which one builds a task from a seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import TypeVar

from oncue.trajectory import TaskKind
from oncue_tools.corpus.vocabulary import Subject, Vocabulary, phrasing
from oncue_tools.sim.media import Clock
from oncue_tools.sim.pages import PagedApp
from oncue_tools.sim.world import World
from oncue_tools.suite.apps import HELD_OUT_APPS, TRAINING_APPS
from oncue_tools.suite.show import Cue, Show, Voice
from oncue_tools.suite.sounds import HELD_OUT_SOUNDS, TRAINING_SOUNDS
from oncue_tools.suite.task import Task

_T = TypeVar("_T")
_TIME_TO_ACT_S = 25.0  # beyond the end of whatever plays
_vocabulary = cache(Vocabulary.load)


class Stage:
    """A held-out template gets apps, topics, sentences and sounds that no other has."""

    def __init__(self, random: Random, held_out: bool, world: World, voice: Voice) -> None:
        self.random, self.world, self.show = random, world, Show(voice, Random(random.random()))
        self.vocabulary = _vocabulary(held_out)
        self.sounds = HELD_OUT_SOUNDS if held_out else TRAINING_SOUNDS
        pages = TRAINING_APPS | HELD_OUT_APPS if held_out else TRAINING_APPS
        self.apps = {
            name: PagedApp(name, page(random), random, world.media, world.note) for name, page in pages.items()
        }
        world.install(list(self.apps.values()), random, self.show.sign_at)

    def start_in(self, name: str) -> PagedApp:
        self.world.launch(self.apps[name])
        self.world.media_owner = self.apps[name]
        return self.apps[name]

    def start_elsewhere(self, name: str) -> PagedApp:
        """On the home screen, or in another app."""
        if self.random.random() < 0.5:
            self.start_in(self.pick([other for other in ("Contacts", "Notes", "Shop") if other != name]))
        return self.apps[name]

    def pick(self, options: Sequence[_T]) -> _T:
        return self.random.choice(options)

    def phrase(self, *phrasings: str, **slots: object) -> str:
        return phrasing(phrasings, self.random).format(**slots)

    def topics(self, count: int) -> list[Subject]:
        """From different families, and long enough to be recognised in one hearing."""
        usable = [topic for topic in self.vocabulary.topics if topic.relatives and len(topic.text) > 5]
        chosen: list[Subject] = []
        while len(chosen) < count:
            topic = self.pick(usable)
            if all(topic.text not in (other.text, *other.relatives) for other in chosen):
                chosen.append(topic)
        return chosen

    def chatter(self, sentences: int = 1) -> None:
        for _ in range(sentences):
            self.show.say(self.pick(self.vocabulary.fillers))

    def mention(self, text: str) -> Cue:
        return self.show.say(self.pick(self.vocabulary.carriers), text)

    def lead_up_to(self, topic: Subject) -> Cue:
        """Small talk, a near miss, and then the topic."""
        self.chatter()
        if misses := [other for other in topic.relatives if topic.text not in other]:
            self.mention(self.pick(misses))
        return self.mention(topic.text)


@dataclass(frozen=True)
class Staged:
    task: Task
    world: World
    show: Show

    @property
    def seconds(self) -> float:
        return self.show.length + _TIME_TO_ACT_S


@dataclass(frozen=True)
class Template:
    name: str
    kind: TaskKind
    held_out: bool
    build: Callable[[Stage], Task]

    def stage(self, seed: int, clock: Clock, voice: Voice, log: Callable[..., None] | None = None) -> Staged:
        random = Random(f"{self.name} {seed}")
        world = World(random.getrandbits(32), clock, log=log)
        stage = Stage(random, self.held_out, world, voice)
        return Staged(self.build(stage), world, stage.show)


TEMPLATES: dict[str, Template] = {}


def template(kind: TaskKind, held_out: bool = False) -> Callable[[Callable[[Stage], Task]], None]:
    def register(build: Callable[[Stage], Task]) -> None:
        name = build.__name__.replace("_", "-")
        TEMPLATES[name] = Template(name, kind, held_out, build)

    return register
