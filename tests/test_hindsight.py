"""GRPO and Gated Hindsight Distillation: the published vectors, and the trainer on real and tiny backbones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tiny
from oncue.adapter import Method
from oncue.models import Model
from oncue.observation import Picture
from oncue.policy.channels import BACKBONE_CHANNELS, backbone_features
from oncue.policy.policy import Policy
from oncue.trajectory import Target, find_episodes, read_steps
from oncue_device.actions import Action, Key, Kind, press
from oncue_device.errors import InputError
from oncue_recipes import optimise
from oncue_recipes.learner import Learner
from oncue_recipes.lessons import learn_menus, lessons_of
from oncue_recipes.objectives import advantages, divergence
from oncue_recipes.prefixes import Prefixes
from oncue_recipes.recipe import Recipe
from oncue_recipes.reinforce import Reinforcer
from oncue_recipes.rollouts import action_of
from oncue_recipes.train import ADAPTER_FILE, train
from oncue_recipes.verifier import Verifier
from oncue_tools.data.tasks import generate_tasks
from oncue_tools.suite.catalogue import choose_templates


def quietly(items, description):
    return items


def tap(x, y, kind=Kind.TAP):
    return Action(action_type=kind, coordinate=(x, y))


GOLD = tap(500, 500)


@pytest.mark.parametrize(
    ("student", "reward", "teacher", "ruling"),
    [
        (GOLD, 1.5, GOLD, "student_right"),
        (tap(530, 540), 1.482322, GOLD, "student_right"),
        (tap(641, 500), 1.450149, GOLD, "student_right"),
        (tap(600, 600), 1.45, GOLD, "student_right"),
        (tap(642, 500), 1.449795, GOLD, "accepted"),
        (tap(800, 900), 1.323223, tap(520, 480), "accepted"),
        (tap(800, 900), 1.323223, tap(521, 500), "wrong_value"),
        (tap(800, 900), 1.323223, tap(500, 500, Kind.LONG_PRESS), "wrong_type"),
        (press(Key.ENTER), 0.5, GOLD, "accepted"),
        (None, 0, None, "malformed"),
    ],
)
def test_the_papers_reward_and_gate(student, reward, teacher, ruling):
    assert Verifier(GOLD).reward(student) == pytest.approx(reward, abs=1e-6)
    assert Verifier(GOLD).gate(student, teacher) == ruling


def test_text_keys_and_bounds():
    hello, hallo = (Action(action_type=Kind.INPUT, text=text) for text in ("hello", "hallo"))
    assert Verifier(hello).reward(hallo) == pytest.approx(1.4) and Verifier(hello).gate(hallo, hallo) == "wrong_value"
    assert Verifier(press(Key.ENTER)).reward(press(Key.VOLUME_UP)) == 1
    row = Verifier(GOLD, Target(touch=(20, 470, 980, 530)))
    assert row.reward(tap(900, 500)) == 1.5 and row.gate(tap(500, 560), tap(900, 500)) == "accepted"


def test_the_papers_divergence_and_advantages():
    student, teacher = torch.tensor([0.5, 0.3, 0.15, 0.05]).log(), torch.tensor([0.1, 0.2, 0.1, 0.6]).log()
    found = [divergence(student, teacher), divergence(student, teacher, top=2), divergence(student, teacher, 4, 0.25)]
    assert [*map(float, found)] == pytest.approx([0.217463, 0.151358, 0.179411], abs=1e-5)
    assert advantages(torch.tensor([1.5, 1.5, 0.5, 0.5])).tolist() == pytest.approx([0.866024] * 2 + [-0.866024] * 2)
    assert not advantages(torch.full((8,), 1.4)).any()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    generate_tasks(folder, choose_templates("hidden-switch"), 1, 0, quietly)
    return folder


@pytest.fixture(scope="module", params=["compact", *tiny.FAMILIES])
def model(request, tmp_path_factory):
    is_compact = request.param == "compact"
    return Model.choose(request.param if is_compact else str(tiny.save(request.param, tmp_path_factory.mktemp("m"))))


@pytest.fixture(scope="module")
def backend(model, data):
    """A family reasons before it acts."""
    backend = model.in_torch(None if model.adapter else Method(reasoning=5, screen_pixels=20_000))
    backend.heads.config = backend.config.model_copy(
        update={"menus": learn_menus(find_episodes(data), Policy(backend))}
    )
    return backend


def test_only_the_teacher_sees_the_next_screen_and_its_channels_read_the_current_one(backend, data):
    policy = Policy(backend)
    lesson = lessons_of(find_episodes(data)[0], policy, backend.config.is_compact)[0][0]
    noise = Picture.of(np.random.default_rng(0).integers(0, 256, lesson.step.next_screen.pixels.shape, np.uint8))
    other = replace(lesson, step=replace(lesson.step, next_screen=noise))
    student = policy.dialect.read(lesson.assessment)
    teachers = [policy.dialect.read(one.for_teacher("next_screen")) for one in (lesson, other)]
    assert "hindsight" not in {token.source for token in student.tokens}
    assert lesson.step.next_screen.key not in repr(student.tokens) and lesson.step.next_screen.key in repr(
        teachers[0].tokens
    )
    sizes = np.cumsum(list(BACKBONE_CHANNELS.values()))[:-1]
    own, first, second = (
        dict(zip(BACKBONE_CHANNELS, np.split(backbone_features(r), sizes), strict=True)) for r in (student, *teachers)
    )
    np.testing.assert_allclose(first["screen"], own["screen"], atol=2e-2)
    np.testing.assert_allclose(first["spatial"][:512], own["spatial"][:512], atol=2e-2)
    assert np.abs(first["full"] - second["full"]).max() > 1e-3
    assert replace(lesson, step=replace(lesson.step, next_screen=None)).for_teacher("all") is None


def test_a_step_that_failed_is_not_followed(backend, data):
    first, *rest = read_steps(*find_episodes(data))
    followed = Policy(backend).relevance.follow([replace(first, error="The link was lost."), first, *rest])
    assert [step for step, _ in followed] == [first, *rest]


def test_sampling_and_scoring_agree_and_no_gradient_reaches_the_teacher(backend, data, tmp_path):
    recipe = Recipe.load("ghd", ["cache_gb=0.05", "anchor=0", "rollouts.gate=false", "adapter.batch=1"])
    learner = Learner(backend, Prefixes(backend, tmp_path / "prefixes.npy", recipe), recipe)
    sample = learner.prefixes.prepare(find_episodes(data), 1, quietly)[0][0]
    reinforcer, start = Reinforcer(learner, [sample], print), learner.prefixes.choices(sample.cached)
    answers = reinforcer.draw(sample, sample.cached, 400 if backend.config.is_compact else 8, 0)
    assert all(action_of(answer.tokens, start) for answer in answers)
    if backend.config.is_compact:
        likelihoods = reinforcer.score(sample, sample.cached, answers).log_likelihoods().sum(1).exp().tolist()
        shares = [sum(other == answer for other in answers) / len(answers) for answer in answers]
        assert shares == pytest.approx(likelihoods, abs=0.07)
    else:  # too many answers to count, so the coldest is compared with the scores' best
        reinforcer._settings = recipe.rollouts.model_copy(update={"temperature": 1e-4})
        (coldest,) = reinforcer.draw(sample, sample.cached, 1, 0)
        assert reinforcer.score(sample, sample.cached, [coldest]).best()[0].tolist() == coldest.tokens
        reinforcer._settings = recipe.rollouts

    for cached in (sample.cached, sample.teacher):
        cached.window.requires_grad_()
    for loss in reinforcer.update(optimise.Fitter(tmp_path, quietly), 0):
        loss.backward()
    assert sample.cached.window.grad.any() and sample.teacher.window.grad is None


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    """Trains a tiny family, whose random answers earn varied rewards and seldom pass the gate."""
    folder = tmp_path_factory.mktemp("runs")
    checkpoint = tiny.save("qwen3_vl", folder / "model")
    small = [f"model={checkpoint}", "cache_gb=0.01", "adapter.steps=3", "adapter.batch=2", "method.screen_pixels=20000"]

    def run(name, recipe, *changes, progress=quietly, say=print, start=None):
        scores = train(Recipe.load(recipe, [*small, *changes]), data, folder / name, progress, say, folder / "c", start)
        return load_file(folder / name / ADAPTER_FILE), scores

    run.folder, run.checkpoint = folder, checkpoint
    return run


def test_a_closed_gate_gives_exactly_grpo_and_says_so(run, monkeypatch):
    grpo, said = run("grpo", "grpo")[0], []
    opened, _ = run("open", "ghd", "rollouts.gate=false", "rollouts.tries=1")
    monkeypatch.setattr(Verifier, "gate", lambda *_: "wrong_value")
    closed, scores = run("closed", "ghd", say=said.append)
    torch.testing.assert_close(closed, grpo, rtol=0, atol=0)
    name = "focus.to_residual.weight"
    assert grpo[name].any() and not torch.equal(opened[name], grpo[name])
    assert scores["rollouts"]["tries"] == 3 and "accepted nothing yet (wrong_value 100%)" in said[-1]


@pytest.mark.parametrize("trains", ["adapter", "lora", pytest.param("model", marks=pytest.mark.slow)])
def test_a_killed_run_resumes_exactly_and_its_weights_load(run, monkeypatch, trains):
    monkeypatch.setattr(optimise, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(optimise, "_SAVING_SHARE", float("inf"))
    settings, seen = ["ghd", f"trains={trains}", "rollouts.gate=false", "method.reasoning=4"], []

    def killed_once(items, description):
        for item in items:
            seen.append(item) if description == "rollouts" else None
            if seen == [0, 1, 2]:
                raise KeyboardInterrupt
            yield item

    whole, scores = run(f"whole-{trains}", *settings)
    with pytest.raises(KeyboardInterrupt):
        run(f"killed-{trains}", *settings, progress=killed_once)
    seen.append("killed")
    resumed, again = run(f"killed-{trains}", *settings, progress=killed_once)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert seen[3:] == ["killed", 2] and again == scores and scores["rollouts"]["divergence"] > 0

    plain, tuned = (
        Model.choose(str(run.checkpoint), adapter).in_torch()
        for adapter in (None, run.folder / f"whole-{trains}" / ADAPTER_FILE)
    )
    hidden = [backend.extend(backend.empty_cache(), backend.embed([5, 6, 7]))[0] for backend in (plain, tuned)]
    assert np.array_equal(*hidden) == (trains == "adapter") == whole["focus.to_residual.weight"].any()


@pytest.mark.slow
def test_lora_weights_are_merged_into_a_bundle(run, cli, tmp_path):
    run("merged", "sft", "trains=lora", "adapter.learning_rate=0.05")
    adapter, bundle = run.folder / "merged" / ADAPTER_FILE, tmp_path / "bundle"
    cli("export", "--model", run.checkpoint, "--adapter", adapter, "--out", bundle, "--min-agreement", 0)
    models = Model.choose(str(run.checkpoint)), Model.choose(str(run.checkpoint), adapter), Model.choose(str(bundle))
    backends = [model.load(print) for model in models]
    plain, tuned, exported = (one.extend(one.empty_cache(), one.embed([5, 6, 7]))[0] for one in backends)
    assert abs(exported - tuned).max() < 1e-3 < abs(plain - tuned).max()


@pytest.mark.parametrize("told", ["nothing", "action", "reasoning", "all"])
def test_each_privilege_reaches_the_teachers_prompt(run, data, told):
    policy = Policy(backend := Model.choose(str(run.checkpoint)).in_torch())
    lesson = lessons_of(find_episodes(data)[0], policy, False)[0][0]
    lesson = replace(lesson, step=replace(lesson.step, notes={"coat_action_think": "It must be in there."}))
    teacher = lesson.for_teacher(told)
    inputs = backend.prefiller.inputs(policy.dialect.turn(teacher.observation, teacher.hindsight)[0])
    text = backend.networks.processor.decode(inputs["input_ids"][0])
    shown = [str(lesson.action) in text, "It must be in there." in text, len(inputs["image_grid_thw"]) == 2]
    assert shown == [told != "nothing", told in ("reasoning", "all"), told == "all"]


def test_self_training_imitates_the_teachers_right_answers(run):
    weights, scores = run("star", "ghd", "objective=star", "rollouts.group=48", "adapter.batch=3", "adapter.steps=1")
    assert weights["focus.to_residual.weight"].any() and list(scores["rollouts"]) == ["steps", "reward"]


def test_recipes_say_what_is_wrong(data, tmp_path):
    paper = Recipe.load("ghd-paper")
    assert (paper.rollouts.reward, paper.rollouts.group, paper.adapter.learning_rate) == ("paper", 8, 1e-6)
    for change, named in {"objective=ghd": "hindsight", "rollouts.gait=1": "gait", "seed": "KEY=VALUE"}.items():
        with pytest.raises(InputError, match=named):
            Recipe.load("grpo", [change])
    for change in ("model=Qwen/Qwen2.5-Omni-7B", "trains=lora"):  # whose waits would be taught on any prompt
        with pytest.raises(InputError, match="recombine"):
            Recipe.load("focus", [change])
    with pytest.raises(InputError, match="Drop --adapter"):
        train(Recipe.load("focus"), data, tmp_path, quietly, print, start=Model.choose().adapter.path)
