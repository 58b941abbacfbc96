"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oncue.served.address import is_url
from oncue_device.errors import InputError

if TYPE_CHECKING:
    from oncue.models import Model
    from oncue.session import RunOptions
    from oncue_device.link import Link

Serial = Annotated[str | None, typer.Option(help="The phone; by default ANDROID_SERIAL, or the only one.")]
ModelName = Annotated[
    str, typer.Option(help="compact, a bundle, a Qwen family's id or folder, or an OpenAI-compatible server's URL.")
]
ServedName = Annotated[str | None, typer.Option("--model-name", help="Which of a server's models, if it has several.")]
ServerTimeout = Annotated[float, typer.Option("--model-timeout", min=0.1, help="Seconds that a server may take.")]
AdapterFile = Annotated[Path | None, typer.Option(help="An adapter from `agent train`, for the shipped one.")]
Engine = Annotated[Literal["auto", "onnx", "torch"], typer.Option(help="auto takes ONNX Runtime for compact.")]
Out = Annotated[Path | None, typer.Option(help="The folder that gets the trajectory.")]
WholeMix = Annotated[bool, typer.Option("--whole-mix", help="Hear games and alarms too; mutes the phone.")]
AudioInput = Annotated[str | None, typer.Option(help="Listen through this input of the computer, not the phone.")]
Secret = Annotated[list[str] | None, typer.Option(help="An environment variable that is typed as {NAME}.")]
Yes = Annotated[bool, typer.Option("--yes", help="Allow paying, sending, deleting, installing and granting.")]


def choose_model(
    model: str, adapter: Path | None, engine: Engine, served_name: str | None, timeout_s: float
) -> "Model":
    from oncue.models import Model

    if not is_url(model):
        if served_name:
            raise InputError("--model-name is for a server. Give its URL as --model, such as http://localhost:8000/v1.")
        return Model.choose(model, adapter, engine)
    if adapter or engine != "auto":
        raise InputError("A served model takes no --adapter or --backend. Leave them out.")
    return Model.served(model, served_name, timeout_s)


def find_phone(serial: str | None) -> "Link":
    from oncue.session import as_link

    return as_link(serial)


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
