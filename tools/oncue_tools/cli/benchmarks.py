"""`agent bench`."""

from pathlib import Path
from typing import Annotated

import typer

from oncue_device.errors import InputError
from oncue_tools.cli.console import AsJson, progress, report, say
from oncue_tools.cli.options import AdapterFile

bench = typer.Typer(help="Measure the agent on the simulated phone.", no_args_is_help=True, rich_markup_mode=None)

Speech = Annotated[
    Path | None, typer.Option(help="Recordings, with a transcripts.tsv of file and text. By default, synthetic speech.")
]


@bench.command()
def reaction(
    speech: Speech = None,
    cues: Annotated[int, typer.Option(min=1, help="How many cues to draw from the transcripts.")] = 20,
    goals: Annotated[Path | None, typer.Option(help="A TSV of file, cue and goal, for the drawn cues.")] = None,
    seed: int = 0,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out the stock loop, the peers and the rule.")] = False,
    adapter: AdapterFile = None,
    as_json: AsJson = False,
) -> None:
    """Time from the end of a spoken cue to the pause, by the phone's own clock."""
    from oncue.models import Model
    from oncue_tools.bench import reaction as benchmark

    figures = benchmark.measure(Model.choose(adapter=adapter), speech, cues, goals, seed, alone, say)
    report(figures if as_json else {name: value for name, value in figures.items() if name != "trials"}, as_json)


@bench.command()
def costs(speech: Speech = None, count: Annotated[int, typer.Option(min=1)] = 8, as_json: AsJson = False) -> None:
    """A step, a capture and a tap against the stock loop; start-up, CPU while waiting, and memory."""
    from oncue.models import Model
    from oncue_tools.bench import costs as benchmark

    report(benchmark.measure(Model.choose(), speech, count, say), as_json)


@bench.command()
def scale(as_json: AsJson = False) -> None:
    """Each command and Python entry point, on a usual input and on one ten times as large."""
    from oncue_tools.bench import scale as benchmark

    report(benchmark.measure(say), as_json)


@bench.command()
def taps(
    goals: Annotated[Path, typer.Argument(help="A TSV of screen, goal and bounds, beside the screens.")],
    adapter: AdapterFile = None,
    as_json: AsJson = False,
) -> None:
    """How many first taps land in their target, on captured screens."""
    from oncue.models import Model
    from oncue_tools.bench import taps as benchmark

    report(benchmark.measure(Model.choose(adapter=adapter), goals, say), as_json)


@bench.command()
def requests(
    table: Annotated[Path, typer.Argument(help="A TSV of screen, sort (control, on, off, text, goal), text, label.")],
    adapter: AdapterFile = None,
    as_json: AsJson = False,
) -> None:
    """How often a request gets the right control, a wrong one or none, among a screen's labels."""
    from oncue.models import Model
    from oncue_tools.bench import requests as benchmark

    report(benchmark.measure(Model.choose(adapter=adapter), table, say), as_json)


@bench.command()
def endurance(
    speech: Speech = None,
    minutes: Annotated[float, typer.Option(min=0.1)] = 60,
    goal: Annotated[str | None, typer.Option(help="One whose cue never comes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Memory, lag and disk use over a long listen to unbroken speech."""
    from oncue.models import Model
    from oncue_tools.bench import endurance as benchmark
    from oncue_tools.bench.recordings import UNHEARD_GOAL

    report(benchmark.measure(Model.choose(), speech, minutes, goal or UNHEARD_GOAL, say), as_json)


@bench.command()
def sounds(
    labels: Annotated[Path, typer.Argument(help="A TSV of file and label, beside the recordings.")],
    speech: Speech = None,
    adapter: AdapterFile = None,
    as_json: AsJson = False,
) -> None:
    """How often a sound given by example fires on itself, on its class and on anything else."""
    from oncue.models import Model
    from oncue_tools.bench import sounds as benchmark

    report(benchmark.measure(Model.choose(adapter=adapter), labels, speech, say), as_json)


@bench.command()
def method(episodes: Annotated[int, typer.Option(min=1)] = 12, as_json: AsJson = False) -> None:
    """A step and a training epoch, against the procedure of FocusGUI's authors."""
    from oncue.models import Model
    from oncue_tools.bench import method as benchmark

    report(benchmark.measure(Model.choose(), episodes, progress), as_json)


@bench.command()
def backbone(
    model: Annotated[str, typer.Option(help="A Qwen family's id or folder.")],
    adapter: AdapterFile = None,
    count: Annotated[int, typer.Option(min=1)] = 8,
    as_json: AsJson = False,
) -> None:
    """A large model's step, against two prefills and `generate`. It uses a GPU if there is one."""
    from oncue.models import Model
    from oncue_tools.bench import backbone as benchmark

    chosen = Model.choose(model, adapter)
    if not chosen.checkpoint:
        raise InputError(f"{model} is not a Qwen family's id or folder. For compact, use `agent bench method`.")
    report(benchmark.measure(chosen.in_torch().for_runs(), count), as_json)


@bench.command()
def paraphrases(
    script: Annotated[Path, typer.Argument(help="A TSV of topic, text and perhaps awaited, a sentence a line.")],
    adapter: AdapterFile = None,
    as_json: AsJson = False,
) -> None:
    """How often a topic fires on other words for it, and wrongly, in synthetic speech."""
    from oncue.models import Model
    from oncue_tools.bench import paraphrases as benchmark

    figures = benchmark.measure(Model.choose(adapter=adapter), script, progress, say)
    report(figures if as_json else figures | {"wrong": len(figures["wrong"])}, as_json)


@bench.command()
def updates(count: Annotated[int, typer.Option(min=1)] = 3, as_json: AsJson = False) -> None:
    """A GHD update, against one with a prefill for each rollout."""
    from oncue.models import Model
    from oncue_tools.bench import updates as benchmark

    report(benchmark.measure(Model.choose(), count, progress), as_json)
