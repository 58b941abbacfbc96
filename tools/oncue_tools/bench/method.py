"""Our FocusGUI against its authors' procedure, on the compact model in PyTorch.

They prefill twice for each step, and train with a backward pass through the whole prompt.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from oncue.backends.pytorch import TorchBackend
from oncue.models import Model
from oncue.policy.assessment import Assessment
from oncue.policy.channels import backbone_features
from oncue.policy.decoding import decode
from oncue.policy.dialect import CompactDialect
from oncue.policy.policy import Policy
from oncue.trajectory import find_episodes
from oncue_recipes.forcing import force
from oncue_recipes.learner import Learner
from oncue_recipes.prefixes import Prefixes, Sample
from oncue_recipes.progress import ProgressBar
from oncue_recipes.recipe import Recipe, Stage
from oncue_tools.data.tasks import generate_tasks
from oncue_tools.suite.catalogue import choose_templates

_TASKS = "open-tab,hold-note,write-note,nested-switch,search-shop,call-from-row"


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _twice(backend: TorchBackend, first: CompactDialect, second: CompactDialect, assessment: Assessment) -> None:
    """Each pass encodes the pictures, as a stock forward pass does."""
    reading = first.read(assessment)
    features = np.concatenate([backbone_features(reading), first.direct_features(assessment)])
    prompt = second.reader.embed(reading.tokens)
    prompt[-backend.config.method.window :] += backend.run("focus", features[None])[0][0]
    decode(backend, first.choices(assessment, reading.grid), backend.empty_cache(), prompt)


def _residuals(backend: TorchBackend, samples: list[Sample]) -> Tensor:
    features = torch.stack([torch.cat([s.cached.features, s.features]) for s in samples if s.cached])
    residuals: Tensor = backend.heads.focus(features)[0]
    return residuals


def _cached_epoch(learner: Learner, samples: list[Sample], size: int) -> None:
    for start in range(0, len(samples), size):
        batch = [(sample, sample.cached) for sample in samples[start : start + size] if sample.cached]
        forced = force(learner.backend, learner.prompts(batch), [cached.answer for _, cached in batch])
        (-forced.log_likelihoods().sum()).backward()


def _whole_epoch(
    backend: TorchBackend, assessments: list[Assessment], samples: list[Sample], dialect: CompactDialect
) -> None:
    networks, window = backend.networks, backend.config.method.window
    for assessment, sample in zip(assessments, samples, strict=True):
        assert sample.cached
        dialect.reader.see.cache_clear()
        prompt, tokens = (
            torch.from_numpy(dialect.reader.embed(dialect.prompter.build(assessment))),
            list(sample.cached.answer.tokens),
        )
        given = [
            prompt[:-window],
            prompt[-window:] + _residuals(backend, [sample])[0],
            networks.embeddings[tokens[:-1]],
        ]
        hidden = networks.decoder(torch.cat(given)[None], networks.decoder.past(0))[0][0, -len(tokens) :]
        places = zip(hidden, sample.cached.answer.choices, tokens, strict=True)
        losses = [cross_entropy(networks.output_head[c] @ h, torch.tensor(c.index(t))) for h, c, t in places if c]
        torch.stack(losses).sum().backward()


def measure(model: Model, episodes: int, progress: ProgressBar) -> dict[str, Any]:
    backend = model.in_torch()
    focus, policy, recipe = (
        backend.heads.focus,
        Policy(backend),
        Recipe(epochs=1, cache_gb=0.5, adapter=Stage(batch=12)),
    )
    torch.nn.init.normal_(focus.to_residual.weight, std=0.01)  # a trained one has next to no gradient to compare
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        generate_tasks(Path(name), choose_templates(_TASKS), episodes, 0, progress)
        prefixes = Prefixes(backend, Path(name, "prefixes.npy"), recipe)
        samples, _ = prefixes.prepare(find_episodes(Path(name)), 1, progress)
        assessments = [prefixes.lesson(sample.cached).assessment for sample in samples if sample.cached]
        ours = theirs = 0.0
        for assessment in progress(assessments, "cold steps"):
            policy.dialect = CompactDialect(backend)
            ours += _seconds(policy.decide_on, assessment)
            theirs += _seconds(_twice, backend, CompactDialect(backend), CompactDialect(backend), assessment)
        cached = _seconds(_cached_epoch, Learner(backend, prefixes, recipe), samples, recipe.adapter.batch)
        gradient = _take_gradient(focus)
        whole = _seconds(_whole_epoch, backend, assessments, samples, CompactDialect(backend))
        error = (gradient - (exact := _take_gradient(focus))).norm() / exact.norm()
    return {
        "steps": len(samples),
        "cold_step_ms": {"ours": round(1000 * ours / len(samples)), "authors": round(1000 * theirs / len(samples))},
        "epoch_s": {"ours": round(cached, 2), "authors": round(whole, 2)},
        "times_as_fast": {"cold_step": round(theirs / ours, 2), "epoch": round(whole / cached, 2)},
        "gradient_relative_error": round(float(error), 5),
    }


def _take_gradient(module: torch.nn.Module) -> Tensor:
    gradient = torch.cat([p.grad.flatten() for p in module.parameters() if p.grad is not None])
    module.zero_grad()
    return gradient
