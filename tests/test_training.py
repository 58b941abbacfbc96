import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from oncue.adapter import Adapter, Method
from oncue.backends.heads import Heads
from oncue.models import Model
from oncue.trajectory import find_episodes, read_steps
from oncue_device.errors import InputError
from oncue_recipes import optimise
from oncue_recipes.recipe import Recipe, Stage
from oncue_recipes.train import ADAPTER_FILE, train
from oncue_tools.bench import method
from oncue_tools.corpus.vocabulary import Vocabulary
from oncue_tools.data.episodes import generate


def quietly(items, description):
    return items


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    generate(folder, 4, 0, quietly)
    return folder


def test_generation_is_seeded(data, tmp_path):
    generate(tmp_path, 4, 0, quietly)
    first, second = ([[*read_steps(episode)] for episode in find_episodes(folder)] for folder in (data, tmp_path))
    assert first == second and len(first) == 4


def test_development_data_has_other_topics_and_labels():
    train, dev = (Vocabulary.load(held_out) for held_out in (False, True))
    assert not {s.text for s in train.topics + train.names} & {s.text for s in dev.topics + dev.names}
    assert not dict(train.controls).keys() & dict(dev.controls).keys()


def test_cached_prefixes_give_the_gradients_of_the_whole_prompt():
    assert 0 < method.measure(Model.choose(), 1, quietly)["gradient_relative_error"] < 0.01


SMALL = """
seed = 0
cache_gb = 0.05
wait_weight = 8.0
channel_swap = 0.5
tagger = { steps = 3, batch = 8, learning_rate = 1e-3 }
warm_up = { steps = 3, batch = 8, learning_rate = 1e-3 }
adapter = { steps = 3, batch = 3, learning_rate = 1e-3 }
"""


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """A folder with a small recipe, the cache of a run of it, and that run's output."""
    folder = tmp_path_factory.mktemp("trained")
    for split in ("train", "dev"):  # with no tagged goals, the shipped tagger reads them
        shutil.copytree(data / split, folder / "data" / split, ignore=shutil.ignore_patterns("goals.jsonl"))
    (folder / "small.toml").write_text(f'{SMALL}method.fusion = "static"')
    train(Recipe.load(str(folder / "small.toml")), folder / "data", folder / "out", quietly, print, folder / "cache")
    return folder


def weights(out):
    return load_file(out / ADAPTER_FILE)


def test_a_killed_run_resumes_exactly(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(optimise, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(optimise, "_SAVING_SHARE", float("inf"))
    recipe, seen = Recipe.load(str(trained / "small.toml")), []

    def killed_once(items, description):
        for item in items:
            seen.append((description, item))
            if seen.count(("adapter", 2)) == 1:
                raise KeyboardInterrupt
            yield item

    with pytest.raises(KeyboardInterrupt):
        train(recipe, trained / "data", tmp_path, killed_once, print, trained / "cache")
    train(recipe, trained / "data", tmp_path, killed_once, print, trained / "cache")
    assert seen[3:] == [("adapter", step) for step in (0, 1, 2, 2)]
    torch.testing.assert_close(weights(tmp_path), weights(trained / "out"), rtol=0, atol=0)
    assert weights(tmp_path)["focus.to_residual.weight"].any()
    assert sorted(path.name for path in tmp_path.iterdir()) == [ADAPTER_FILE, "scores.json", "tensorboard"]
    assert sum(path.stat().st_size for path in trained.rglob("prefixes.npy")) < 0.0501e9
    with pytest.raises(InputError, match="already holds"):
        train(recipe, trained / "data", tmp_path, quietly, print)


def test_two_processes_train_what_one_does(trained, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    arguments = [trained / "small.toml", "--data", trained / "data", "--out", tmp_path, "--cache", trained / "cache"]
    done = subprocess.run([*launch, "-m", "oncue_tools", "train", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("adapter:")) == (0, 1), done.stderr
    ours, alone = (weights(out)["focus.to_residual.weight"] for out in (tmp_path, trained / "out"))
    assert torch.cosine_similarity(ours.flatten(), alone.flatten(), 0) > 0.99


def test_early_stopping_ends_on_the_best_weights(tmp_path):
    line, losses, seen = torch.nn.Linear(1, 1), iter([3, 1, 2, 2, 0]), []
    stage = Stage(steps=50, batch=1, learning_rate=0.1, patience=2, check_every=2)
    fitter = optimise.Fitter(tmp_path, quietly)
    fitter.fit("line", line, stage, lambda _: [line.bias.sum()], lambda: seen.append(line.bias.item()) or next(losses))
    assert len(seen) == 4 and line.bias.item() == seen[1] != seen[-1]


@pytest.mark.slow
def test_tagged_goals_train_a_new_tagger(data, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    scores = train(Recipe.load(str(tmp_path / "small.toml")), data, tmp_path, quietly, print)
    assert scores["goals"]["verb"] < 0.8 and Heads.load(Adapter.open(tmp_path / ADAPTER_FILE)).background.any()


@pytest.mark.slow
def test_the_tagger_recipe_changes_nothing_else(data, tmp_path):
    train(Recipe.load("tagger", ["tagger.steps=2"]), data, tmp_path, quietly, print)
    before, after = load_file(Adapter.open().path), weights(tmp_path)
    assert {name.partition(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"tagger"}


def test_the_tagger_recipe_needs_tagged_goals(trained, tmp_path):
    with pytest.raises(InputError, match=r"no train/goals\.jsonl"):
        train(Recipe.load("tagger"), trained / "data", tmp_path, quietly, print)


def test_the_papers_recipe_has_its_settings():
    recipe = Recipe.load("focus-paper")
    assert (recipe.epochs, recipe.adapter.batch, recipe.adapter.learning_rate, recipe.method) == (3, 8, 2e-4, Method())


def test_a_misspelt_recipe_key_is_named(tmp_path):
    (tmp_path / "mine.toml").write_text("\ufeffseed = 1\r\ncache_gig = 2\r\n", "utf-8")
    with pytest.raises(InputError, match="cache_gig"):
        Recipe.load(str(tmp_path / "mine.toml"))
