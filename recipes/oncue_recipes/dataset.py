"""A dataset's layout: two splits, each with episodes and a file of tagged goals."""

from collections.abc import Iterator
from pathlib import Path

from oncue.trajectory import Step, find_episodes, read_episode, read_steps
from oncue_device.errors import InputError

TRAIN, DEV = "train", "dev"
GOALS_FILE = "goals.jsonl"


def demonstrations(split: Path) -> list[Path]:
    """The episodes that a person or a checker vouched for."""
    episodes = [path for path in find_episodes(split) if (v := read_episode(path).verdict) and v.success]
    if not episodes or not (split / GOALS_FILE).is_file():
        raise InputError(f"{split} lacks episodes or {GOALS_FILE}. Make a dataset with `agent data generate`.")
    return episodes


def steps_of(episodes: list[Path]) -> Iterator[Step]:
    for episode in episodes:
        yield from read_steps(episode)
