"""Demonstrations of the suite's tasks."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random

from oncue.trajectory import Split
from oncue_recipes.progress import Progress
from oncue_tools.suite.catalogue import choose_templates
from oncue_tools.suite.expert import Expert
from oncue_tools.suite.staging import Template

_DEV_EVERY = 10
_FIRST_SEED = 1_000_000  # far from those that `agent eval` is given


def generate_tasks(out: Path, templates: list[Template], episodes: int, seed: int, progress: Progress) -> None:
    """Held-out templates always land in the test split, so training never reads them."""
    for index in progress(range(episodes), "tasks"):
        round_number, place = divmod(index, len(templates))
        template = templates[place]
        split = Split.TEST if template.held_out else Split.DEV if round_number % _DEV_EVERY == 1 else Split.TRAIN
        task_seed = _FIRST_SEED * (seed + 1) + round_number
        Expert(template, task_seed, out / split / f"{template.name}-{task_seed}", split).solve()


def endless_tasks(out: Path) -> Iterator[Path]:
    """Of every template in a shuffled order, each made when it is asked for."""
    templates = choose_templates("all")
    for seed in count(_FIRST_SEED // 2):
        for template in Random(seed).sample(templates, len(templates)):
            Expert(template, seed, folder := out / f"{template.name}-{seed}", Split.TEST).solve()
            yield folder
