"""Demonstrations of the suite's tasks."""

from pathlib import Path

from oncue.trajectory import Split
from oncue_recipes.progress import ProgressBar
from oncue_tools.suite.expert import Expert
from oncue_tools.suite.staging import Template

_DEV_EVERY = 10
_FIRST_SEED = 1_000_000  # far from those that `agent eval` is given


def generate_tasks(out: Path, templates: list[Template], episodes: int, seed: int, progress: ProgressBar) -> None:
    """Held-out templates always land in the test split, so training never reads them."""
    for index in progress(range(episodes), "tasks"):
        round_number, place = divmod(index, len(templates))
        template = templates[place]
        split = Split.TEST if template.held_out else Split.DEV if round_number % _DEV_EVERY == 1 else Split.TRAIN
        task_seed = _FIRST_SEED * (seed + 1) + round_number
        Expert(template, task_seed, out / split / f"{template.name}-{task_seed}", split).solve()
