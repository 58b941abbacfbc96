"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from oncue.session import RunOptions
    from oncue_device.link import Link

PHONE_WAIT_S = 5.0

Serial = Annotated[str | None, typer.Option(help="The phone; by default ANDROID_SERIAL, or the only one.")]
ModelName = Annotated[
    str, typer.Option(help="compact, a bundle, or a Qwen2.5-Omni, Qwen2.5-VL or Qwen3-VL id or folder.")
]
AdapterFile = Annotated[Path | None, typer.Option(help="An adapter from `agent train`, for the shipped one.")]
Engine = Annotated[Literal["auto", "onnx", "torch"], typer.Option(help="auto takes ONNX Runtime for compact.")]
Out = Annotated[Path | None, typer.Option(help="The folder that gets the trajectory.")]
WholeMix = Annotated[bool, typer.Option("--whole-mix", help="Hear games and alarms too; mutes the phone.")]
AudioInput = Annotated[str | None, typer.Option(help="Listen through this input of the computer, not the phone.")]
Secret = Annotated[list[str] | None, typer.Option(help="An environment variable that is typed as {NAME}.")]
Yes = Annotated[bool, typer.Option("--yes", help="Allow paying, sending, deleting, installing and granting.")]


def find_phone(serial: str | None) -> "Link":
    from oncue_device.link import Link

    return Link.find(serial, PHONE_WAIT_S)


def run_options(
    out: Path | None, timeout: float | None, whole_mix: bool, audio_input: str | None, secret: list[str] | None
) -> "RunOptions":
    from oncue.secrets import Secrets
    from oncue.session import RunOptions
    from oncue_device.feed import AudioChoice
    from oncue_device.host_audio import check_input

    if audio_input is not None:
        check_input(audio_input)
    audio = AudioChoice(whole_mix=whole_mix, host_input=audio_input)
    return RunOptions(out, timeout, audio, Secrets.from_environment(secret or ()))
