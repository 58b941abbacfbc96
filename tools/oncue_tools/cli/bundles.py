"""`agent export` and `agent verify`."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oncue import compact
from oncue_device.errors import InputError
from oncue_tools.cli.console import AsJson, print_table, report, say
from oncue_tools.cli.options import AdapterFile, find_phone

if TYPE_CHECKING:
    from oncue.bundle import Bundle
    from oncue.models import Model

_SAMPLE_SEED = 1  # the shipped adapter was trained on 0


def export(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    model: Annotated[str, typer.Option(help="compact, or a Qwen family's id or folder.")] = compact.NAME,
    adapter: AdapterFile = None,
    adapter_only: Annotated[bool, typer.Option("--adapter-only", help="Leave out the frozen models.")] = False,
    precision: Annotated[
        list[str] | None, typer.Option(help="fp32, fp16, int8 or int4, for every graph or as GRAPH=int8. Repeatable.")
    ] = None,
    target: Annotated[
        Literal["host", "android"], typer.Option(help="android makes it small, and checks its operators.")
    ] = "host",
    data: Annotated[
        Path | None, typer.Option(help="Episodes to compare it with PyTorch on, for simulated ones.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="How many steps to compare.")] = 100,
    min_agreement: Annotated[
        float, typer.Option(min=0, max=100, help="Refuse it below this percentage. 0 skips the comparison.")
    ] = 99,
    as_json: AsJson = False,
) -> None:
    """Write a model and an adapter as an ONNX bundle, which runs without PyTorch or a network."""
    from oncue.bundle import Bundle
    from oncue.datasets.collection import open_dataset
    from oncue.exporting import ensure_exported
    from oncue.models import Model
    from oncue.staging import staged
    from oncue_export import android, assembly
    from oncue_export.precision import for_phones, read_choices

    chosen, episodes = Model.choose(model, adapter), [entry.folder for entry in open_dataset(data)] if data else None
    if not (chosen.checkpoint or model == compact.NAME):
        raise InputError(f"{model} cannot be exported. Give compact, or a Qwen family's id or folder.")
    with staged(out) as folder:
        cached = ensure_exported(chosen.checkpoint, chosen.adapter, say)
        graphs = dict(assembly.graphs_of(cached, adapter_only))
        if target == "android":
            graphs = for_phones(graphs, is_shipped=model == compact.NAME and adapter is None)
        graphs |= read_choices(precision or (), graphs)
        bundle = assembly.assemble(cached, graphs, folder)
        size_mb = round(sum(file.size for file in bundle.manifest.files.values()) / 1e6)
        figures: dict[str, Any] = {"bundle": str(out), "size_mb": size_mb, "precision": graphs}
        if min_agreement and set(graphs.values()) != {"fp32"}:
            whole = Bundle(cached.bundle().parts | bundle.parts)
            figures["agreement"] = _agreement(chosen, whole, episodes, steps, min_agreement)
        if target == "android":
            found = {name: android.examine(bundle.graph(name)) for name in graphs}
            figures |= {kind: {name: found[name][kind] for name in found} for kind in ("nnapi", "xnnpack")}
    report(figures, as_json)


def _agreement(
    model: "Model", bundle: "Bundle", episodes: list[Path] | None, steps: int, least: float
) -> dict[str, str]:
    from random import Random
    from tempfile import TemporaryDirectory

    from oncue.backends.opening import open_backend
    from oncue.trajectory import find_episodes
    from oncue_export import agreement
    from oncue_tools.corpus.vocabulary import Vocabulary
    from oncue_tools.data import episodes as drills
    from oncue_tools.data.goals import GoalWriter

    say("Comparing it with PyTorch")
    reference, writer = model.in_torch(), GoalWriter(Vocabulary.load(held_out=False), Random(_SAMPLE_SEED))
    reference.networks.backbone.cpu().float()  # as it was traced; bfloat16's own rounding would count against it
    goals = [writer.tagged_goal().text for _ in range(agreement.GOALS_A_STEP * steps)]
    with TemporaryDirectory() as folder:
        if not episodes:
            drills.generate(Path(folder), steps + 1, _SAMPLE_SEED, lambda items, _: items)
        return agreement.require(
            reference, open_backend(bundle), episodes or find_episodes(folder), goals, steps, least
        )


def verify(
    bundle: Annotated[Path, typer.Argument(help="A folder from `agent export`.")],
    serial: Annotated[str | None, typer.Option(help="Run them in this phone's browser instead.")] = None,
    runtime: Annotated[Path | None, typer.Option(help="onnxruntime-web's dist folder, if npm cannot fetch it.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write the results here, as JUnit XML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a bundle's golden cases, on this computer or on a phone. It installs nothing there."""
    from oncue.backends.onnx import LoadedGraph, Loader
    from oncue.bundle import Manifest
    from oncue_export import verification
    from oncue_export.browser import phone_browser
    from oncue_export.runtime import find_runtime

    Manifest.read(bundle)  # refuses a wrong folder before anything starts
    loader: Loader = LoadedGraph
    title, checks = "ONNX Runtime on this computer", []
    with ExitStack() as stack:
        if serial:
            loader = stack.enter_context(phone_browser(find_phone(serial), bundle, find_runtime(runtime)))
            title = f"WebAssembly in the browser of {serial}, not ONNX Runtime's Android package"
        for check in verification.verify(bundle, loader, with_step=bool(serial)):
            checks.append(check)
            say(f"{check.name}: {check.fault or 'ok'}")
    if junit:
        verification.write_junit(checks, title, junit)
    passed = not any(check.fault for check in checks)
    if as_json:
        report({"engine": title, "passed": passed, "checks": [*map(asdict, checks)]}, as_json)
    else:
        rows = [
            [c.name, "" if c.error is None else f"{c.error:.1e}", f"{c.latency_ms or ''}", c.fault or "ok"]
            for c in checks
        ]
        print_table([["", "largest error", "latency in ms", "result"], *rows])
        print(f"Run by {title}.")
    if not passed:
        raise typer.Exit(1)
