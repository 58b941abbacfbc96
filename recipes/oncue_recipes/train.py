"""A whole training run. Its stages leave their work on disk, so a killed run resumes exactly."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from typing import Any

import torch

from oncue.adapter import Adapter
from oncue.backends.pytorch import TorchBackend
from oncue.datasets.collection import Entry
from oncue.models import Model
from oncue.policy.policy import Policy
from oncue.policy.sentences import SentenceEncoder
from oncue.scoring.matching import Mode
from oncue.scoring.offline import MODEL, evaluate, policy_answers
from oncue.trajectory import Split
from oncue_device.errors import InputError
from oncue_device.folders import name_for
from oncue_recipes.dataset import GOALS_FILE, TrainingData
from oncue_recipes.forcing import Answer
from oncue_recipes.learner import Learner
from oncue_recipes.optimise import Fitter, save_whole
from oncue_recipes.prefixes import Cached, Prefixes, Sample
from oncue_recipes.progress import ProgressBar
from oncue_recipes.recipe import Recipe
from oncue_recipes.reinforce import Reinforcer
from oncue_recipes.starting import DATA_SEED, add_menus, measure_background, replace_tagger, starting_point
from oncue_recipes.supervised import Supervisor, score_actions
from oncue_recipes.tagging import score_tagger

ADAPTER_FILE = "adapter.safetensors"
_DEV_SHARE = 0.08  # of the prefix store


@contextmanager
def _fast_products() -> Iterator[None]:
    """bfloat16 matrix products on CPUs that have them; the adapter is indifferent to the rounding."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)


def _folder(parent: Path, sort: str, *inputs: object) -> Path:
    folder = parent / f"{sort}-{name_for(inputs)}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@_fast_products()
def train(
    recipe: Recipe,
    data: Path,
    out: Path,
    progress: ProgressBar,
    say: Callable[[str], None],
    cache: Path | None = None,
    start: Path | None = None,
) -> dict[str, Any] | None:
    """Writes the adapter, and returns its scores on the development split; None in all but the first process.

    A recipe that tunes goes on from the adapter `start`. A `cache` keeps the tagger and prefixes for other runs.
    """
    model, dataset = Model.choose(recipe.model, start), TrainingData.open(data, recipe.split is not None)
    if (out / ADAPTER_FILE).exists():
        raise InputError(f"{out} already holds an adapter. Give another folder.")
    goals = dataset.goals[Split.TRAIN] if recipe.tagger.steps else []
    if recipe.only_retags and not goals:
        raise InputError(f"{data} has no train/{GOALS_FILE} for the tagger. Make one with `agent data generate`.")
    backend, is_new = starting_point(model, recipe, start)
    heads = backend.heads
    fitter = Fitter(out, progress, backend.networks.embeddings.is_cuda)
    shared = [_folder(cache or out, "tagger", recipe.tagger, goals, dataset.fingerprint)] if goals else []
    own: list[Path] = []
    scores: dict[str, Any] = {}
    with ExitStack() as stack:
        stack.callback(fitter.accelerator.end_training)
        if goals:
            replace_tagger(backend, dataset, fitter, recipe.tagger, shared[0])
        if goals and is_new:  # a trained adapter has learnt its thresholds against the one that it has
            measure_background(backend, dataset, fitter, shared[0])
        if not recipe.only_retags:
            if recipe.tunes and heads.config.is_compact:
                add_menus(backend, dataset.episodes[Split.TRAIN], say)
            sources = _prompt_sources(backend, recipe, model.adapter)
            shared.append(_folder(cache or out, "prefixes", sources, dataset.fingerprint))
            own.append(_folder(out, "work", shared[-1].name, recipe, model.adapter and model.adapter.sha256))
            scores = _fit_actions(backend, is_new, recipe, dataset, shared[-1], fitter.at(own[0], recipe.seed), say)
        fitter.accelerator.wait_for_everyone()
    if not fitter.accelerator.is_main_process:
        return None

    if goals and dataset.goals[Split.DEV]:
        scores["goals"] = score_tagger(heads.tagger, SentenceEncoder(backend), dataset.goals[Split.DEV])
    if recipe.split and dataset.test:
        scores |= _paper_scores(backend, dataset.test, progress)
    (out / "scores.json").write_text(json.dumps(scores, indent=2))
    heads.save(out / ADAPTER_FILE)  # last, since a folder that holds one is not resumed
    for folder in own if cache else own + shared:
        shutil.rmtree(folder)
    return scores


def _fit_actions(
    backend: TorchBackend,
    is_new: bool,
    recipe: Recipe,
    dataset: TrainingData,
    cached: Path,
    fitter: Fitter,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """The stages after the tagger, and their scores."""
    with fitter.accelerator.main_process_first():
        learner = Learner(backend, Prefixes(backend, cached / "prefixes.npy", recipe), recipe)
        samples = _prepared(dataset, learner.prefixes, cached / "samples.pt", fitter.progress, say)
    training, dev = samples[Split.TRAIN][:: recipe.thinning], samples[Split.DEV]
    if not any(sample.cached for sample in training):
        raise InputError(
            "No step can be learnt. The recipe's cache_gb must hold a prompt, and the compact model's touches need "
            "the screen's elements (import with --ocr) and a goal that names them."
        )
    if is_new:
        learner.start_afresh(training)
    scores: dict[str, Any] = {}
    if recipe.objective == "sft":
        Supervisor(learner, training, dev).fit(fitter)
    else:
        scores["rollouts"] = Reinforcer(learner, training, say).fit(fitter)
    for name in ("actions", "teacher") if fitter.accelerator.is_main_process else ():
        if tally := score_actions(learner, dev, as_teacher=name == "teacher"):
            scores[name] = tally
    learner.prefixes.store.close()
    return scores


def _prompt_sources(backend: TorchBackend, recipe: Recipe, start: Adapter | None) -> tuple[object, ...]:
    """All that prepared steps depend on, beside the data."""
    heads, config, digest = backend.heads, backend.config, hashlib.sha256()
    for tensor in (*heads.tagger.state_dict().values(), heads.background):
        digest.update(tensor.detach().float().cpu().numpy().tobytes())
    method = config.method.window, config.method.reasoning, config.method.screen_pixels
    reading = recipe.store_gb, recipe.constrained, recipe.reads_every_step, recipe.hindsight
    decoder = start.sha256 if start and start.config.tuning else None
    return config.backbone, config.weights, decoder, config.menus, digest.hexdigest(), method, reading


def _paper_scores(backend: TorchBackend, test: list[Entry], progress: ProgressBar) -> dict[str, dict[str, float]]:
    """By that paper's evaluator."""
    scores = {}
    for name in ("adapted",) if backend.config.tuning else ("frozen", "adapted"):
        answers = policy_answers(Policy(backend), frozen=name == "frozen")
        figures = evaluate(progress(test, f"test, {name}"), answers, Mode.FOCUSGUI)["overall"][MODEL]
        scores[f"test_{name}"] = {figure: estimate["value"] for figure, estimate in figures.items()}
    return scores


def _prepared(
    dataset: TrainingData, prefixes: Prefixes, path: Path, progress: ProgressBar, say: Callable[[str], None]
) -> dict[str, list[Sample]]:
    if not path.exists():
        made = {}
        for split, limit in {Split.DEV: _DEV_SHARE, Split.TRAIN: 1.0}.items():
            episodes = Random(DATA_SEED).sample(dataset.episodes[split], len(dataset.episodes[split]))
            made[split.value], left_out = prefixes.prepare(episodes, limit, progress) if episodes else ([], 0)
            if left_out and split is Split.TRAIN:
                say(f"Leaving out {left_out} steps, where this model could not have chosen the action.")
        save_whole(made, path)
    with torch.serialization.safe_globals([Sample, Cached, Answer]):
        samples: dict[str, list[Sample]] = torch.load(path)
    return samples
