"""A GHD update against the same update with a prefill for each rollout, on the compact model's hidden-menu tasks."""

import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from oncue.models import Model
from oncue.policy.policy import Policy
from oncue.trajectory import find_episodes
from oncue_recipes.forcing import Answer, Forced, force
from oncue_recipes.learner import Learner
from oncue_recipes.lessons import learn_menus
from oncue_recipes.optimise import Fitter
from oncue_recipes.prefixes import Cached, Prefixes, Sample
from oncue_recipes.progress import ProgressBar
from oncue_recipes.recipe import Recipe
from oncue_recipes.reinforce import Reinforcer
from oncue_tools.data.tasks import generate_tasks
from oncue_tools.suite.catalogue import choose_templates

_EPISODES = 4
# With no gate, both ways do the same work whatever they draw.
_SETTINGS = ("rollouts.gate=false", "cache_gb=0.2", "adapter.batch=2")


class _Unstored(Prefixes):
    def open(self, cached: Cached) -> tuple[torch.Tensor, torch.Tensor]:
        return self.prefill(cached)


class _Unshared(Reinforcer):
    """Its pictures are still encoded only once."""

    def draw(self, sample: Sample, cached: Cached, count: int, seed: int) -> list[Answer]:
        return [answer for n in range(count) for answer in Reinforcer.draw(self, sample, cached, 1, seed + n)]

    def score(self, sample: Sample, cached: Cached, answers: list[Answer]) -> Forced:
        return force(self.learner.backend, self.learner.prompts([(sample, cached)] * len(answers)), answers)


def _seconds(reinforcer: Reinforcer, fitter: Fitter, updates: int) -> float:
    began = time.perf_counter()
    for step in range(updates):
        torch.manual_seed(step)
        for loss in reinforcer.update(fitter, step):
            loss.backward()
    return (time.perf_counter() - began) / updates


def measure(model: Model, updates: int, progress: ProgressBar) -> dict[str, Any]:
    figures = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        generate_tasks(Path(name), choose_templates("hidden-switch"), _EPISODES, 0, progress)
        episodes, fitter = find_episodes(Path(name)), Fitter(Path(name), progress)
        for trains in ("adapter", "lora"):
            recipe = Recipe.load("ghd", [*_SETTINGS, f"trains={trains}"])
            backend = model.in_torch(tuning=recipe.tuning)
            backend.heads.config = backend.config.model_copy(update={"menus": learn_menus(episodes, Policy(backend))})
            ours, theirs = (sort(backend, Path(name, "prefixes.npy"), recipe) for sort in (Prefixes, _Unstored))
            samples = [sample for sample in ours.prepare(episodes, 1, progress)[0] if sample.opens_menu]
            for prefixes in (ours, theirs):
                for cached in filter(None, (part for s in samples for part in (s.cached, s.teacher))):
                    prefixes.open(cached)  # so that neither is timed while it encodes
            taken = []
            for sort, prefixes in ((Reinforcer, ours), (_Unshared, theirs)):
                learner = Learner(backend, prefixes, recipe)
                learner.weights.requires_grad_()
                taken.append(_seconds(sort(learner, samples, lambda message: None), fitter, updates))
            shared, unshared = (round(seconds, 2) for seconds in taken)
            figures[trains] = {
                "update_s": shared,
                "unshared_s": unshared,
                "times_as_fast": round(taken[1] / taken[0], 1),
            }
    return figures
