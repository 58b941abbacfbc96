"""The model as it stands before its first update: its weights, its tagger and its menus."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import torch

from oncue.backends.heads import Heads, Tagger
from oncue.backends.pytorch import TorchBackend
from oncue.models import Model
from oncue.policy.matching import SCALES
from oncue.policy.policy import Policy
from oncue.policy.sentences import SentenceEncoder
from oncue.spelling import plain_words
from oncue.trajectory import Split
from oncue_device.errors import InputError
from oncue_recipes.dataset import TrainingData, steps_of
from oncue_recipes.lessons import learn_menus
from oncue_recipes.optimise import Fitter, save_whole
from oncue_recipes.recipe import Recipe, Stage
from oncue_recipes.tagging import train_tagger

DATA_SEED = 0  # of the tagger and the prefixes, so that runs with other seeds can share them
_BACKGROUND_WINDOWS = 1500  # for each scale


def starting_point(model: Model, recipe: Recipe, start: Path | None) -> tuple[TorchBackend, bool]:
    """And whether its adapter is new."""
    if start and not recipe.tunes:
        raise InputError("This recipe trains from nothing. Drop --adapter, or use one that tunes, such as sft.")
    adapter = model.adapter if recipe.tunes else None
    if adapter and "method" in recipe.model_fields_set and adapter.config.method != recipe.method:
        raise InputError(f"{adapter.path} has another [method] than the recipe. Remove that table, or make them agree.")
    torch.manual_seed(DATA_SEED)
    backend = model.in_torch(None if adapter else recipe.method, recipe.tuning)
    stored = Heads.load(adapter).tuned if adapter and adapter.config.tuning else {}  # not rounded to bfloat16
    for name, weight in backend.tuned.items():
        weight.data = stored.get(name, weight.data).to(weight.device, torch.float32)
    return backend, adapter is None


def add_menus(backend: TorchBackend, episodes: list[Path], say: Callable[[str], None]) -> None:
    menus = learn_menus(episodes, Policy(backend))
    if new := [menu for menu in menus if menu not in backend.config.menus]:
        say(f"This adapter may open these menus when nothing on screen fits a goal: {', '.join(new)}.")
    backend.heads.config = backend.config.model_copy(update={"menus": menus})


def replace_tagger(backend: TorchBackend, dataset: TrainingData, fitter: Fitter, stage: Stage, folder: Path) -> None:
    torch.manual_seed(DATA_SEED)
    heads, encoder = backend.heads, SentenceEncoder(backend)
    heads.tagger = Tagger()
    train_tagger(heads.tagger, encoder, dataset.goals[Split.TRAIN], fitter.at(folder, DATA_SEED), stage)


def measure_background(backend: TorchBackend, dataset: TrainingData, fitter: Fitter, folder: Path) -> None:
    with fitter.accelerator.main_process_first():
        backend.heads.background.copy_(_background(dataset.episodes[Split.TRAIN], SentenceEncoder(backend), folder))


def _background(episodes: list[Path], encoder: SentenceEncoder, folder: Path) -> torch.Tensor:
    """The mean and covariance of windows of ordinary speech, against which a cue's similarities are judged."""
    random, path = Random(DATA_SEED), folder / "background.pt"
    if path.exists():
        return torch.as_tensor(torch.load(path))
    steps = steps_of(random.sample(episodes, min(500, len(episodes))))
    speech = [word for step in steps for word in plain_words(" ".join(step.observation.heard))]
    starts = [random.randrange(len(speech) + 1) for _ in range(_BACKGROUND_WINDOWS)]
    scales = [[" ".join(speech[start : start + random.choice(lengths)]) for start in starts] for lengths in SCALES]
    vectors = [torch.from_numpy(encoder.embed(texts)).double() for texts in scales]
    moments = torch.stack([torch.cat([scale.mean(0, keepdim=True), scale.T.cov()]) for scale in vectors])
    save_whole(moments, path)
    return moments
