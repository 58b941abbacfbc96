"""The `agent` command. Each subcommand imports what it needs when it runs, so that the rest start quickly."""

import json
import os
import signal
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from oncue_device.errors import OnCueError
from oncue_tools.cli import (
    benchmarks,
    bundles,
    datasets,
    diagnosis,
    evaluation,
    phones,
    recording,
    running,
    serving,
    training,
)

app = typer.Typer(
    help="OnCue: an Android agent that watches, listens and acts on cue.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(running.demo, running.run, serving.mcp, phones.sim, phones.devices, phones.doctor),
    *(recording.record, datasets.view, recording.replay, training.train, bundles.export, bundles.verify),
):
    app.command()(command)
app.command("eval")(evaluation.evaluate)
app.command()(diagnosis.diagnose)
app.add_typer(datasets.data, name="data")
app.add_typer(benchmarks.bench, name="bench")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("oncue"))
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # NumPy's matrices here are small, and its idle threads would spin against the models'.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, TextIOWrapper):  # as stderr does, for a console whose encoding lacks a character
        sys.stdout.reconfigure(errors="backslashreplace")
    for ending in (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)
    try:
        app(prog_name="agent")
    except (OnCueError, OSError) as failure:
        fix = "Check the path, its permissions and the free space."
        error = failure if isinstance(failure, OnCueError) else OnCueError(f"{failure}. {fix}")
        print(" ".join(str(error).split()), file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"outcome": "error", "reason": str(error), "trajectory": None}))
        sys.exit(error.exit_status)
