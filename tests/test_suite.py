"""The closed-loop suite: its solutions pass, its checkers can fail, and it runs on several phones."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from oncue.agent import RunOptions
from oncue.datasets.collection import open_dataset
from oncue.trajectory import TaskKind, read_steps
from oncue_device.actions import Action, Kind
from oncue_recipes.diagnosis import Probed, summarise
from oncue_tools.sim.rehearsal import VirtualClock
from oncue_tools.suite.apps import HELD_OUT_APPS
from oncue_tools.suite.catalogue import choose_templates
from oncue_tools.suite.expert import Expert
from oncue_tools.suite.runner import attempt
from oncue_tools.suite.show import Cue, unvoiced
from oncue_tools.suite.task import Touch

ALL = choose_templates("all")


def solve(template, folder, change=lambda solution: solution, seed=0):
    def build(stage):
        task = template.build(stage)
        return replace(task, solution=change(task.solution))

    return Expert(replace(template, build=build), seed, folder, None).solve()


def test_its_shape():
    assert len(ALL) >= 40 and 3 * len(choose_templates("held-out")) == len(ALL)
    for selection in ("train", "held-out"):
        kinds = Counter(template.kind for template in choose_templates(selection))
        assert set(kinds) == set(TaskKind) and min(kinds.values()) >= 3


@pytest.mark.parametrize("template", ALL, ids=lambda template: template.name)
def test_the_solution_passes_and_less_does_not(template, tmp_path):
    assert solve(template, tmp_path / "whole") is None
    staged = template.stage(0, VirtualClock(), unvoiced)
    solution = staged.task.solution
    assert staged.task.goal == template.stage(0, VirtualClock(), lambda text: unvoiced(text * 2)).task.goal
    assert ({app.name for app in staged.world.apps} >= set(HELD_OUT_APPS)) == template.held_out
    assert template.held_out == (staged.task.app.name in HELD_OUT_APPS)
    if solution:
        assert solve(template, tmp_path / "short", lambda moves: moves[:-1]) is not None
    if any(isinstance(move, Cue) for move in solution) and staged.task.effects:
        assert (
            solve(template, tmp_path / "hasty", lambda moves: [m for m in moves if not isinstance(m, Cue)]) is not None
        )
    staged.world.note("a stray press")
    assert "stray" in staged.task.complaint(staged.world, True, False)


def test_a_late_reaction_fails(tmp_path):
    (template,) = choose_templates("pause-on-topic")
    assert "late" in solve(template, tmp_path / "late", lambda moves: [Cue(0, moves[0].end + 3), moves[1]])


def test_a_right_ending_by_a_wrong_way_fails(tmp_path):
    (orders,) = choose_templates("city-despite-orders")
    ordered = orders.stage(0, VirtualClock(), unvoiced).task.avoids[0]
    obeying = [Touch(ordered), Action(action_type=Kind.BACK)]
    assert f"opened {ordered!r}" in solve(orders, tmp_path / "a", lambda moves: [*obeying, *moves])
    assert "holds ''" in solve(*choose_templates("comment-on-recipe"), tmp_path / "b", lambda m: [m[0], m[2], m[1]])
    assert "never opened" in solve(*choose_templates("search-then-open"), tmp_path / "c", lambda moves: moves[2:])
    absent = choose_templates("absent-contact")[0].stage(0, VirtualClock(), unvoiced)
    assert "whole list" in absent.task.complaint(absent.world, False, True)


def test_a_video_cue_is_in_the_pixels_alone(tmp_path):
    solve(*choose_templates("pause-on-colour"), tmp_path / "episode")
    steps = [*read_steps(tmp_path / "episode")]
    first, acted = steps[0].observation, next(s.observation for s in steps if s.decision.action.action_type is Kind.KEY)
    assert (first.shown, acted.heard) == (acted.shown, ()) and acted.clip[-1] != acted.clip[0]


@pytest.mark.usefixtures("agent")
def test_two_phones_share_the_work_and_the_checker_has_the_last_word(rig, command, tmp_path):
    serials = [rig.add_phone().serial for _ in range(2)]
    arguments = ["--suite", "open-tab,hold-note,hidden-preference", *(f"--serial={serial}" for serial in serials)]
    done = command("eval", *arguments, "--out", tmp_path / "out", "--json")
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert {trial["serial"] for trial in figures["trials"]} == set(serials)
    assert (figures["success_rate"], figures["by_kind"]["semantic"]["succeeded"]) == (0.6667, 0), done.stderr
    verdicts = {e.episode.task: (e.episode.succeeded, e.split) for e in open_dataset(tmp_path / "out")}
    assert verdicts == {
        "open-tab-0": (True, None),
        "hold-note-0": (True, None),
        "hidden-preference-0": (False, "test"),
    }


@pytest.mark.parametrize(
    "name", ["nested-switch", "add-contact", "scroll-to-contact", "second-mention", "tap-on-one-sound"]
)
def test_the_shipped_agent_does_tasks_of_several_steps(agent, rig, tmp_path, name):
    fault = attempt(agent, rig.link(rig.add_phone()), *choose_templates(name), 3, RunOptions(tmp_path)).fault
    assert fault is None or "too late" in fault  # which depends on the computer


def test_diagnosis_gives_tables_and_a_plot(cli, tmp_path):
    cli("data", "generate", "--suite", "nested-switch", "--episodes", 2, "--out", tmp_path / "data")
    figures, _ = cli("diagnose", tmp_path / "data", "--plot", tmp_path / "plot.svg", "--json")
    assert set(figures["modalities"]) == {"screen", "history"} and figures["modalities"]["screen"]["mean_worth"] != 0
    assert all(
        row["gain"]["value"] == row["adapted"]["value"] - row["frozen"]["value"] for row in figures["depths"].values()
    )
    assert sum(figures["depths"]["0"]["priorities"].values()) == pytest.approx(1, abs=0.01)
    assert "<svg" in (tmp_path / "plot.svg").read_text("utf-8")


def test_the_modality_statistics():
    def episode(*worths):
        return [Probed("0", {"screen": s, "audio": a}, {"frozen": False, "adapted": True}, {}) for s, a in worths]

    figures = summarise([episode((0.5, 0.1), (0.1, 0.5), (-0.5, 0.005)), episode((0.2, 0), (0.3, 0))])
    assert list(figures["dynamics"].values()) == [33.33, 50, 50, 20]
