"""`agent eval`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oncue import compact
from oncue.served.address import TIMEOUT_S
from oncue_device.errors import InputError
from oncue_tools.cli.console import AsJson, Complaints, print_table, progress, report, say
from oncue_tools.cli.options import AdapterFile, Engine, ModelName, ServedName, ServerTimeout, choose_model, find_phone

if TYPE_CHECKING:
    from oncue.datasets.collection import Entry
    from oncue.models import Model
    from oncue.scoring.intervals import Estimate

ScoredSplit = Annotated[
    Literal["train", "dev", "test", "all"] | None, typer.Option(help="Of PATH: by default test, else dev, else all.")
]


def evaluate(
    data: Annotated[Path | None, typer.Argument(metavar="[PATH]", help="Episodes to score offline.")] = None,
    suite: Annotated[
        str | None, typer.Option(help="Or closed loop: held-out, train, all, a kind, or templates' names.")
    ] = None,
    model: ModelName = compact.NAME,
    served_name: ServedName = None,
    server_timeout: ServerTimeout = TIMEOUT_S,
    adapter: AdapterFile = None,
    backend: Engine = "auto",
    mode: Annotated[
        Literal["corrected", "official", "focusgui"], typer.Option(help="Offline: the evaluator.")
    ] = "corrected",
    split: ScoredSplit = None,
    frozen: Annotated[bool, typer.Option("--frozen", help="Offline: the backbone without the adapter.")] = False,
    predictions: Annotated[
        Path | None, typer.Option(help="Offline: score these rows of episode, step and output, and run no model.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Suite: the first seed.")] = 0,
    repeats: Annotated[int, typer.Option(min=1, help="Suite: seeds for each template.")] = 1,
    serial: Annotated[
        list[str] | None, typer.Option(help="Suite: a running `agent sim`; repeat it to use several at once.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Suite: keep the trajectories here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on recorded steps, or on the simulated phone's tasks."""
    if (data is None) == (suite is None):
        raise InputError("Give either a dataset's PATH or --suite held-out.")
    if suite and (frozen or predictions or split or mode != "corrected"):
        raise InputError("--frozen, --predictions, --split and --mode are for a dataset. Leave them out with --suite.")
    if data and (serial or out or seed or repeats > 1):
        raise InputError("--serial, --out, --seed and --repeats are for --suite. Leave them out with a dataset.")
    if predictions and (frozen or adapter or model != compact.NAME):
        raise InputError("--predictions runs no model. Leave out --frozen, --adapter and --model.")
    chosen = choose_model(model, adapter, backend, served_name, server_timeout)
    if data and chosen.server:
        raise InputError("A served model is scored closed loop. Use --suite, or give its answers as --predictions.")
    if data:
        figures = _offline(data, split, chosen, frozen, predictions, mode)
    else:
        figures = _closed_loop(str(suite), chosen, range(seed, seed + repeats), serial or [], out)
    if as_json:
        report(figures, as_json)
    else:
        (_print_offline if data else _print_closed_loop)(figures)


def scored_episodes(data: Path, split: str | None) -> tuple[str, list["Entry"]]:
    from oncue.datasets.collection import demonstrations, open_dataset

    everything = open_dataset(data)
    present = {entry.split for entry in everything}
    split = split or next((name for name in ("test", "dev") if name in present), "all")
    entries = everything if split == "all" else open_dataset(data, split)
    vouched = demonstrations(entries, data)
    if len(vouched) < len(entries):
        say(f"Leaving out {len(entries) - len(vouched)} episodes that failed or have no verdict.")
    return split, vouched


def _offline(
    data: Path, split: str | None, model: "Model", frozen: bool, predictions: Path | None, mode: str
) -> dict[str, Any]:
    from oncue.policy.policy import Policy
    from oncue.scoring import offline
    from oncue.scoring.matching import Mode

    split, vouched = scored_episodes(data, split)
    if predictions:
        answer = offline.saved_answers(predictions, Complaints())
    else:
        answer = offline.policy_answers(Policy(model.load(say)), frozen)
    return {"split": split, **offline.evaluate(progress(vouched, "episodes"), answer, Mode(mode))}


def _closed_loop(selection: str, model: "Model", seeds: range, serials: list[str], out: Path | None) -> dict[str, Any]:
    import tempfile

    from oncue.agent import Agent
    from oncue_tools.rig import Rig
    from oncue_tools.suite.catalogue import choose_templates
    from oncue_tools.suite.runner import check_simulated, run_suite

    templates = choose_templates(selection)
    with ExitStack() as stack:
        links = [find_phone(serial) for serial in dict.fromkeys(serials)]
        if not links:
            rig = stack.enter_context(Rig())
            links = [rig.link(rig.add_phone())]
        for link in links:
            check_simulated(link)
        folder = out or Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        figures = run_suite(Agent(model, say), links, templates, seeds, folder, say)
    return figures if out else figures | {"trials": [trial | {"trajectory": None} for trial in figures["trials"]]}


def with_interval(figure: "Estimate | None") -> str:
    return f"{figure['value']:.1f} ({figure['low']:.0f}-{figure['high']:.0f})" if figure else ""


def _print_offline(figures: dict[str, Any]) -> None:
    from oncue.scoring.offline import BASELINES, MODEL

    names = ("TM", "EM", "SR", "GP")
    rows = [["", "steps", *names, "always TAP", "always COMPLETE"]]
    groups = {"all": figures["overall"], **figures["by_kind"], **figures["by_action"]}
    for title, table in (groups | {f"depth {depth}": table for depth, table in figures["by_depth"].items()}).items():
        constants = ("/".join(f"{figure['value']:.0f}" for figure in table[who].values()) for who in BASELINES)
        rows.append(
            [title, str(table["steps"]), *(with_interval(table[MODEL].get(name)) for name in names), *constants]
        )
    print_table(rows)
    print(
        f"Percentages, with 95% intervals; baselines in the same order. Split: {figures['split']}. "
        f"Mode: {figures['mode']}. Unanswered: {figures['unanswered']}. Unparsed: {figures['unparsed']}."
    )


def _print_closed_loop(figures: dict[str, Any]) -> None:
    rows = [["", "succeeded", "success_rate", "95% interval"]]
    for title, row in {"all": figures, **figures["by_kind"]}.items():
        count = f"{row['succeeded']} of {row['tasks']}"
        rows.append([title, count, f"{row['success_rate']:.2f}", "{:.2f}-{:.2f}".format(*row["interval"])])
    print_table(rows)
