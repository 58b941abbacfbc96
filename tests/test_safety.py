"""The guard, secrets and cycles, in whole runs."""

import os
import pty
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest

from oncue.observation import Decision
from oncue.session import RunOptions, open_session
from oncue.trajectory import Outcome, find_episodes, read_episode, read_steps
from oncue_device.actions import Action, Kind

SECRET = "Tr0ub4dor&3"


@pytest.fixture
def notes(stage):
    def open_notes(*arguments):
        opened = stage(*arguments)
        opened.shell("am", "start", "-n", "org.example.notes/.MainActivity")
        return opened

    return open_notes


def test_deleting_needs_a_yes(notes, command):
    stage = notes()
    refused = command("run", "tap Delete", "--json")
    assert (refused.returncode, stage.inputs()) == (1, [])
    assert '"refused"' in refused.stdout and "--yes" in refused.stderr
    command("run", "tap Delete", "--yes")
    assert stage.inputs() == ["Delete"]


@pytest.mark.parametrize(("typed", "inputs", "success"), [(b"y\ny\n", ["Delete"], True), (b"\nn\n", [], False)])
def test_a_terminal_is_asked_first_and_for_its_verdict_last(notes, command, tmp_path, typed, inputs, success):
    stage = notes()
    user, terminal = pty.openpty()
    os.write(user, typed)
    with command("run", "tap Delete", "--out", tmp_path, start=subprocess.Popen, stdin=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the terminal closes
            while chunk := os.read(user, 4096):
                shown += chunk
    assert b"may delete" in shown and stage.inputs() == inputs
    verdict = read_episode(*find_episodes(tmp_path)).verdict
    assert (verdict.success, verdict.by) == (success, "person")


@pytest.mark.parametrize(
    ("faults", "goal", "options"),
    [
        ([], "type {PIN}", ["--secret", "PIN"]),
        (["--fault", "password"], "type {PIN}", ["--secret", "PIN"]),
        (["--fault", "password"], f'type "{SECRET}"', []),
    ],
)
def test_secrets_reach_only_the_phone(notes, command, tmp_path, faults, goal, options):
    stage = notes(*faults)
    done = command("run", goal, *options, "--out", tmp_path / "out", environment={"PIN": SECRET})
    assert done.returncode == 0, done.stderr
    assert [event["text"] for event in stage.events("text")] == [SECRET]
    assert "getText" in stage.shell("logcat", "-d")
    assert SECRET not in done.stdout + done.stderr + stage.shell("logcat", "-d")
    assert not [path for path in (tmp_path / "out").rglob("*.*") if SECRET.encode() in path.read_bytes()]
    *_, typed, last = read_steps(*find_episodes(tmp_path / "out"))
    assert typed.decision.action.action_type is Kind.INPUT
    assert (typed.next_screen, last.observation.screen, last.observation.clip) == (None, None, ())


def test_text_to_type_is_not_stored_until_its_field_is_known(stage):
    result = stage().run(f'type "{SECRET}"')
    assert (result.outcome, read_episode(result.trajectory).goal) == (Outcome.GAVE_UP, 'type "{text}"')
    assert not [path for path in result.trajectory.rglob("*.*") if SECRET.encode() in path.read_bytes()]


def test_a_tap_that_is_ignored_under_moving_video_is_not_success(stage, speech):
    stage = stage("--play", speech("At last we saw the glacier.", after_s=5), "--fault", "ignores-taps")
    result = stage.run("tap Subscribe when they mention a glacier")
    assert (result.outcome, stage.inputs()) == (Outcome.GAVE_UP, ["tap"])


def test_a_tap_is_dropped_when_another_row_has_taken_its_place(notes):
    stage = notes()
    with open_session(stage.rig.link(stage.phone), RunOptions(confirm=lambda question: True), touches=True) as session:
        session.hands.glance(needs_tree=True)
        view = replace(session.sight.view.latest, frame=None)  # as when its pixels have changed
        title, button = (next(e for e in view.elements if e.label == label) for label in ("Notes", "Delete"))
        tap = Action(action_type=Kind.TAP, coordinate=button.centre)
        beside = replace(title, box=(0, button.box[1], 300, button.box[3]))
        earlier = replace(view, elements=tuple(beside if e == title else e for e in view.elements))
        assert (earlier.layout, earlier.wording) == (view.layout, view.wording)
        assert session.hands.may_go_ahead(tap, view) and not session.hands.may_go_ahead(tap, earlier)


def test_a_cycle_ends_the_run_as_not_done(agent, stage, monkeypatch):
    stage = stage()
    monkeypatch.setattr(agent.policy, "decide_on", lambda assessment: Decision(Action(action_type=Kind.BACK)))
    result = stage.run("go back")
    assert (result.outcome, result.exit_status, stage.inputs()) == (Outcome.GAVE_UP, 1, [4, 4])
    assert "keeps coming round" in result.reason
