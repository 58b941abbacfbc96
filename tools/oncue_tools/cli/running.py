"""`agent run` and `agent demo`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oncue import compact
from oncue_tools.cli.console import AsJson, report, say

if TYPE_CHECKING:
    from oncue.agent import RunOptions
    from oncue.models import Model
    from oncue_device.link import Link

PHONE_WAIT_S = 5.0
_DEMO_GOAL = "pause when they mention childhood"
_DEMO_CLIP = Path(__file__).parents[1] / "assets" / "interview.ogg"
_DEMO_GRACE_S = 10.0

Serial = Annotated[str | None, typer.Option(help="The phone; by default ANDROID_SERIAL, or the only one.")]
AdapterFile = Annotated[Path | None, typer.Option(help="An adapter from `agent train`, for the shipped one.")]
Out = Annotated[Path | None, typer.Option(help="The folder that gets the run's trajectory.")]
AudioInput = Annotated[str | None, typer.Option(help="Listen through this input of the computer, not the phone.")]
Yes = Annotated[bool, typer.Option("--yes", help="Allow paying, sending, deleting, installing and granting.")]


def run(
    goal: Annotated[str, typer.Argument(help='Such as "pause when they mention the weather".')],
    serial: Serial = None,
    model: Annotated[str, typer.Option(help="The backbone.")] = compact.NAME,
    adapter: AdapterFile = None,
    backend: Annotated[Literal["auto", "onnx", "torch"], typer.Option(help="auto takes ONNX Runtime.")] = "auto",
    out: Out = None,
    timeout: Annotated[float | None, typer.Option(min=0, help="Give up after listening for this many seconds.")] = None,
    whole_mix: Annotated[bool, typer.Option("--whole-mix", help="Hear games and alarms too; mutes the phone.")] = False,
    audio_input: AudioInput = None,
    secret: Annotated[
        list[str] | None, typer.Option(help="An environment variable that the goal types as {NAME}.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a goal on a phone."""
    from oncue.agent import RunOptions
    from oncue.models import Model
    from oncue.policy.goal import check_goal
    from oncue.secrets import Secrets
    from oncue_device.feed import AudioChoice
    from oncue_device.host_audio import check_input
    from oncue_device.link import Link

    check_goal(goal)
    chosen = Model.choose(model, adapter, backend)
    if audio_input is not None:
        check_input(audio_input)
    audio = AudioChoice(whole_mix=whole_mix, host_input=audio_input)
    options = RunOptions(out, timeout, audio, Secrets.from_environment(secret or ()))
    _run(goal, chosen, Link.find(serial, PHONE_WAIT_S), options, yes, as_json)


def demo(
    goal: Annotated[str, typer.Argument()] = _DEMO_GOAL,
    play: Annotated[list[Path] | None, typer.Option(help="Audio or video to play, for the built-in clip.")] = None,
    adapter: AdapterFile = None,
    out: Out = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a goal on a simulated phone. It needs no phone, and leaves yours alone."""
    from oncue.agent import RunOptions
    from oncue.media import read_audio
    from oncue.models import Model
    from oncue.policy.goal import check_goal
    from oncue_device.arrays import SAMPLE_RATE
    from oncue_tools.rig import Rig

    check_goal(goal)
    chosen, files = Model.choose(adapter=adapter), play or [_DEMO_CLIP]
    seconds = sum(len(read_audio(file)) for file in files) / SAMPLE_RATE
    with Rig() as rig:
        phone = rig.add_phone(*(f"--play={file}" for file in files))
        say(f"A simulated phone will play {', '.join(file.name for file in files)}. Goal: {goal}")

        def observed() -> dict[str, object]:
            return {"paused_at_s": next((event["media_s"] for event in phone.events("paused")), None)}

        _run(goal, chosen, rig.link(phone), RunOptions(out, round(seconds + _DEMO_GRACE_S)), yes, as_json, observed)


def _run(
    goal: str,
    model: "Model",
    link: "Link",
    options: "RunOptions",
    yes: bool,
    as_json: bool,
    observed: Callable[[], dict[str, object]] = dict,
) -> None:
    from oncue.agent import Agent
    from oncue.trajectory import Outcome, Verdict
    from oncue_tools.cli.live import LiveView

    agent = Agent(model, say)
    with LiveView(yes) as view:
        result = agent.run(goal, link, replace(options, confirm=view.confirm, notify=view.notify, on_step=view.on_step))
    if result.reason:
        say(result.reason)
    summary = {"outcome": result.outcome, **observed(), "trajectory": str(result.trajectory)}
    report({**summary, "reason": result.reason, "steps": result.writer.steps} if as_json else summary, as_json)
    worth_asking = view.interactive and not as_json and result.outcome not in (Outcome.INTERRUPTED, Outcome.ERROR)
    if worth_asking and (success := view.ask_verdict()) is not None:
        result.writer.update(verdict=Verdict(success=success, by="person"))
    raise typer.Exit(result.exit_status)
