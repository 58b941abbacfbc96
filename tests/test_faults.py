"""Each fault either heals or ends the run with its cause and fix."""

import resource
import signal
import subprocess
import threading
from contextlib import suppress

import pytest

from oncue import acting
from oncue.agent import Agent
from oncue.senses import sight
from oncue.trajectory import Outcome, find_episodes, read_episode, read_steps
from oncue_device import feed
from oncue_device import phone as phone_module
from oncue_device.actions import WAIT, Kind
from oncue_device.errors import LinkLostError
from oncue_device.feed import AudioChoice
from oncue_device.link import poll
from oncue_tools.bench import taps

PAUSE = 127
GOAL = "pause when they mention a glacier"
TALK = "At last we saw the glacier above the trees."


def once(do):
    """Does something at the run's first step."""
    pending = [do]
    return lambda observation, decision: pending and pending.pop()()


def assert_names(result, words, status=3):
    assert (result.exit_status, words in result.reason) == (status, True), result.reason
    assert read_episode(result.trajectory).reason == result.reason


@pytest.mark.parametrize("fault", ["unplug", "cut-stream", "server"])
def test_a_broken_link_is_made_again(rig, stage, speech, fault):
    stage = stage("--play", speech(TALK, after_s=6))

    def inflict():
        poll(lambda: stage.events("audio") or None, 10)
        if fault == "server":
            rig.stop_server()
            rig.start_server()
        else:
            with suppress(LinkLostError):
                stage.shell("fault", fault)

    assert stage.run(GOAL, on_step=once(inflict)).outcome is Outcome.DONE
    assert stage.noticed("Reconnected") and stage.inputs() == [PAUSE]


def test_a_phone_that_stays_unplugged(stage, speech, monkeypatch):
    monkeypatch.setattr(phone_module, "RECONNECT_S", 1)
    stage = stage("--play", speech(TALK, after_s=6))
    result = stage.run(GOAL, on_step=once(stage.phone.stop))
    assert_names(result, stage.phone.serial)
    assert len(list(read_steps(result.trajectory))) == result.writer.steps > 0


@pytest.mark.parametrize(
    ("arguments", "goal", "words"),
    [
        (["--fault", "automation-held"], "go home", "Another tool"),
        (["--fault", "input-denied"], "go home", "Security settings"),
        (["--fault", "locked"], "tap Subscribe", "Unlock it"),
        (["--fault", "screen-off"], "go back", "Unlock it"),
        (["--fault", "protected"], "tap Subscribe", "protects it"),
        (["--fault", "huge-packet"], GOAL, "over the limit"),
        (["--fault", "no-audio"], GOAL, "would not share its sound"),
        (["--fault", "scrcpy-crash"], GOAL, "needs scrcpy"),
        (["--android", "10"], GOAL, "--audio-input"),
    ],
)
def test_faults_that_end_a_run(stage, speech, arguments, goal, words):
    stage = stage("--play", speech(TALK, after_s=6), *arguments)
    assert_names(stage.run(goal), words)
    assert stage.inputs() == []
    assert poll(lambda: stage.shell("ps") == "" or None, 10)


def test_sound_that_never_arrives_ends_a_listening_run(stage, speech, monkeypatch):
    monkeypatch.setattr(phone_module, "_MAX_LOSSES", 0)
    stage = stage("--play", speech(TALK), "--android", "12", "--fault", "stalled-audio")
    assert_names(stage.run(GOAL), "no sound arrives")


@pytest.mark.parametrize(
    ("arguments", "choice", "sources"),
    [
        (["--android", "13"], AudioChoice(), ["playback"]),
        (["--android", "11"], AudioChoice(), ["output"]),
        (["--android", "16"], AudioChoice(whole_mix=True), ["output"]),
        (["--fault", "uncaptured"], AudioChoice(), ["playback", "output"]),
    ],
)
def test_audio_sources(stage, speech, arguments, choice, sources):
    stage = stage("--play", speech(TALK, after_s=5 if len(sources) > 1 else 0), *arguments)
    assert stage.run(GOAL, audio=choice).outcome is Outcome.DONE
    assert [event["source"] for event in stage.events("audio")] == sources
    assert stage.noticed("mutes the phone") == ("output" in sources)


def test_a_later_app_that_keeps_its_sound_from_capture_is_heard_through_the_mix(stage, speech, monkeypatch):
    monkeypatch.setattr(feed, "_FALLEN_SILENT_S", 3)
    stage = stage("--play", speech("Good evening."), "--play", speech(TALK, after_s=9))

    def opt_out(observation, decision):
        if observation.heard:
            stage.shell("fault", "uncaptured")

    assert stage.run(GOAL, on_step=opt_out).outcome is Outcome.DONE
    assert [event["source"] for event in stage.events("audio")] == ["playback", "output"]


def test_a_silent_mix_is_reported_once_and_the_run_goes_on(stage, speech):
    stage = stage("--play", speech(TALK, after_s=14), "--android", "12", "--fault", "headset")

    def unplug_it(observation, decision):
        if stage.noticed("only silence") and not stage.events("key"):
            stage.shell("mend", "headset")

    assert stage.run(GOAL, on_step=unplug_it).outcome is Outcome.DONE
    assert sum("only silence" in notice for notice in stage.notices) == 1


def test_no_picture_is_kept_of_a_protected_screen_that_android_11_shows(stage):
    stage = stage("--android", "11", "--fault", "protected")
    result = stage.run("tap Settings")
    assert_names(result, "protects it")
    assert not [path for path in result.trajectory.rglob("*.*") if path.suffix not in (".json", ".jsonl")]


def test_a_goal_that_does_not_listen_never_mutes_the_phone(stage):
    stage = stage("--android", "12")
    assert stage.run("tap Settings").outcome is Outcome.DONE
    assert not stage.events("audio")


def test_without_scrcpy_screenshots_serve(stage):
    stage = stage("--fault", "scrcpy-crash", "--fault", "fold")  # a foldable's screenshots open with a warning
    result = stage.run("tap Settings")
    assert (result.outcome, stage.inputs()) == (Outcome.DONE, ["Settings"])
    assert stage.noticed("Using screenshots")
    assert next(read_steps(result.trajectory)).observation.screen.pixels.std() > 0


@pytest.mark.parametrize("fault", ["protected", "stalled-tree", "locked"])
def test_listening_and_media_keys_need_no_screen(stage, speech, fault):
    stage = stage("--play", speech(TALK), "--fault", fault)
    result = stage.run(GOAL)
    assert (result.outcome, stage.inputs()) == (Outcome.DONE, [PAUSE])
    assert stage.noticed("protects this screen") == (fault == "protected")
    assert all(
        step.observation.screen.pixels.any() for step in read_steps(result.trajectory) if step.observation.screen
    )


def test_a_goal_that_watches_does_not_wait_blind(stage, monkeypatch):
    monkeypatch.setattr(sight, "_BLIND_S", 2)
    assert_names(stage("--fault", "stalled-tree").run("tap Skip when it appears"), "does not describe its screen")


def test_a_stalled_tree_does_not_hold_up_a_tap(stage, speech):
    stage = stage("--play", speech(TALK, after_s=5))

    def stall(observation, decision):
        labels = {element.label.split()[0] for element in observation.state.elements}
        if "Subscribe" in labels and "Pause" not in labels:
            stage.shell("fault", "stalled-tree")

    assert stage.run("tap Subscribe when they mention a glacier", on_step=stall).outcome is Outcome.DONE
    assert stage.inputs() == ["Subscribe"]


def test_a_target_on_moving_video_is_never_tapped_blind(stage, speech, monkeypatch):
    monkeypatch.setattr(acting, "_LOOK_S", 1)
    stage = stage("--play", speech(TALK), "--fault", "ignores-keys")

    def stall(observation, decision):
        if decision.action.key:
            stage.shell("fault", "stalled-tree")

    assert_names(stage.run("pause when they mention a glacier", on_step=stall), "does not describe its screen")
    assert stage.inputs() == [PAUSE]


@pytest.mark.parametrize(
    ("change", "tapped"),
    [
        (("fault", "rotate"), ["Settings"]),
        (("fault", "fold"), ["Settings"]),
        (("wm", "size", "540x1200"), ["Settings"]),
        (("am", "start", "-n", "org.example.player/.MainActivity"), []),
    ],
)
def test_a_tap_is_decided_again_when_its_target_moves_or_goes(agent, stage, monkeypatch, change, tapped):
    stage, decide, decided = stage(), agent.policy.decide_on, []

    def change_after_deciding(assessment):
        decision = decide(assessment)
        decided.append(decision.action.action_type)
        if decided[-1] is Kind.TAP and decided.count(Kind.TAP) == 1:
            stage.shell(*change)
            threading.Event().wait(0.5)  # for the video to show it
        return decision

    monkeypatch.setattr(agent.policy, "decide_on", change_after_deciding)
    result = stage.run("tap Settings")
    assert Kind.TAP in decided and stage.inputs() == tapped
    assert result.outcome is (Outcome.DONE if tapped else Outcome.GAVE_UP)


def test_a_tap_of_unknown_fate_is_never_sent_again(stage):
    stage = stage("--fault", "lost-reply")
    result = stage.run("tap Settings")
    assert_names(result, "may or may not")
    assert stage.inputs() == ["Settings"] and "may or may not" in list(read_steps(result.trajectory))[-1].error


def test_a_pause_of_unknown_fate_is_settled_by_looking(stage, speech):
    stage = stage("--play", speech(TALK), "--fault", "lost-reply")
    assert (stage.run(GOAL).outcome, stage.inputs()) == (Outcome.DONE, [PAUSE])


def test_a_screen_with_no_tree_is_read_by_ocr(stage):
    stage = stage("--fault", "no-tree")
    assert (stage.run("tap Settings").outcome, stage.inputs()) == (Outcome.DONE, ["Settings"])


@pytest.fixture
def listening(stage, speech, command, tmp_path):
    """Starts `agent run` on a long talk."""
    stage = stage(*["--play", speech(TALK)] * 20)

    def start(**options):
        return command("run", "pause at walruses", "--out", tmp_path / "out", start=subprocess.Popen, **options)

    def steps():
        return [step for episode in find_episodes(tmp_path / "out") for step in read_steps(episode)]

    return stage, start, steps


@pytest.mark.parametrize(
    ("signum", "status", "outcome"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 130, "interrupted"), (signal.SIGKILL, -9, "unfinished")],
)
def test_signals_lose_no_step_and_leave_no_helper(listening, tmp_path, signum, status, outcome):
    stage, start, steps = listening
    with start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        before = poll(lambda: len(steps()) if len(steps()) > 3 else None, 60)
        run.send_signal(signum)
        _, errors = run.communicate(timeout=30)
    assert (run.returncode, "Traceback" in errors) == (status, False)
    assert len(steps()) >= before and {step.decision.action for step in steps()} == {WAIT}
    assert read_episode(*find_episodes(tmp_path / "out")).outcome == outcome
    assert poll(lambda: stage.shell("ps") == "" or None, 10)


def test_an_interrupt_ends_a_benchmark_and_not_just_its_trial(agent, real_data, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Agent, "_run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        taps.measure(agent.model, real_data / "screens/yelp/goals.tsv", pytest.fail)


def test_a_full_disk(listening):
    _, start, steps = listening
    with start() as run:
        assert poll(lambda: steps() or None, 60)
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (4000, 4000))
        _, errors = run.communicate(timeout=60)
    assert (run.returncode, "Traceback" in errors) == (1, False)
    assert "Free space" in errors and steps()
