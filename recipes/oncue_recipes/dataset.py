"""A dataset's layout: two splits, each with episodes and a file of tagged goals."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from oncue.policy.goal import Role, Trigger, Verb
from oncue.trajectory import Step, find_episodes, read_episode, read_steps
from oncue_device.errors import InputError

TRAIN, DEV = "train", "dev"
GOALS_FILE = "goals.jsonl"


class TaggedGoal(BaseModel, frozen=True):
    text: str
    roles: list[Role]  # one for each word
    verb: Verb
    trigger: Trigger


def read_goals(path: Path) -> list[TaggedGoal]:
    goals = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        try:
            goals += [TaggedGoal.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise InputError(f"{path}, line {number} is not a tagged goal. Repair or delete it.") from error
    return goals


def demonstrations(split: Path) -> list[Path]:
    """The episodes that a person or a checker vouched for."""
    episodes = [path for path in find_episodes(split) if (v := read_episode(path).verdict) and v.success]
    if not episodes or not (split / GOALS_FILE).is_file():
        raise InputError(f"{split} lacks episodes or {GOALS_FILE}. Make a dataset with `agent data generate`.")
    return episodes


def steps_of(episodes: list[Path]) -> Iterator[Step]:
    for episode in episodes:
        yield from read_steps(episode)
