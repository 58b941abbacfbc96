"""What training reads: demonstrations, and tagged goals where a dataset has them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from oncue.datasets.collection import Entry, demonstrations, open_dataset
from oncue.datasets.splits import focusgui_splits
from oncue.policy.goal import Role, Trigger, Verb
from oncue.trajectory import Split, Step, read_steps
from oncue_device.errors import InputError

GOALS_FILE = "goals.jsonl"


class TaggedGoal(BaseModel, frozen=True):
    text: str
    roles: list[Role]  # one for each word
    verb: Verb | None  # None for a goal of several clauses
    trigger: Trigger | None
    starts: list[int] = []  # the words at which its later clauses start


def read_goals(path: Path) -> list[TaggedGoal]:
    goals = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        try:
            goals += [TaggedGoal.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InputError(f"{path}, line {number} is not a tagged goal. Repair or delete it.") from error
    return goals


@dataclass(frozen=True)
class TrainingData:
    """Only episodes that a person or a checker vouched for."""

    episodes: dict[Split, list[Path]]
    goals: dict[Split, list[TaggedGoal]]
    test: list[Entry]

    @property
    def fingerprint(self) -> list[object]:
        """Changes when an episode is added, labelled or written to."""
        files = (path for part in self.episodes.values() for folder in part for path in sorted(folder.glob("*.json*")))
        return [(path.resolve(), path.stat().st_mtime_ns) for path in files]

    @classmethod
    def open(cls, folder: Path, as_in_paper: bool = False) -> "TrainingData":
        entries = open_dataset(folder)
        splits = focusgui_splits(entries) if as_in_paper else [entry.used_as for entry in entries]
        training, dev, test = ([e for e, its in zip(entries, splits, strict=True) if its is split] for split in Split)
        if not training:
            raise InputError(f"{folder} holds only dev or test episodes. Give some to train on.")
        chosen = {Split.TRAIN: demonstrations(training, folder), Split.DEV: [e for e in dev if e.episode.succeeded]}
        goals = sorted(filter(Path.is_file, {e.folder.absolute().parent / GOALS_FILE for e in (*training, *dev)}))
        return cls(
            {split: [entry.folder for entry in part] for split, part in chosen.items()},
            {split: [g for path in goals if path.parent.name == split for g in read_goals(path)] for split in chosen},
            [entry for entry in test if entry.episode.succeeded],
        )


def steps_of(episodes: list[Path]) -> Iterator[Step]:
    for episode in episodes:
        yield from read_steps(episode)
