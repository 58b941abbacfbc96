"""Writes a bundle that stands by itself, from the cached export."""

import shutil
from contextlib import suppress
from pathlib import Path

from oncue.bundle import GRAPH_FILE, Bundle, Fingerprint, graph_of
from oncue.exporting import TRACED, ExportCache
from oncue_export.golden import largest_error, read_case
from oncue_export.precision import Precisions, convert


def graphs_of(cached: ExportCache, adapter_only: bool) -> Precisions:
    """At the precisions that a run would use."""
    bundle = cached.bundle()
    return (bundle.parts[cached.adapter / TRACED] if adapter_only else bundle.manifest).graphs


def assemble(cached: ExportCache, precisions: Precisions, folder: Path) -> Bundle:
    """Of the graphs in `precisions`."""
    traced, for_runs = cached.bundle((TRACED,)), cached.bundle()
    kept: dict[str, Fingerprint] = {}

    def take(source: Bundle, names: list[str]) -> None:
        for name in names:
            _place(source.path(name), folder / name, shares=not source.path(name).is_relative_to(cached.adapter))
            kept[name] = source.manifest.files[name]

    for graph, precision in precisions.items():
        if source := next((ready for ready in (for_runs, traced) if ready.manifest.graphs[graph] == precision), None):
            take(source, [name for name in source.manifest.files if graph_of(name) == graph])
        else:
            convert(traced.graph(graph), folder / graph / GRAPH_FILE, precision)
    rest = traced.manifest if "vision" in precisions else traced.parts[cached.adapter / TRACED]
    take(traced, [name for name in rest.files if graph_of(name) not in rest.graphs])
    rounding = {
        graph: round(largest_error(read_case(folder / graph / GRAPH_FILE)[1], read_case(traced.graph(graph))[1]), 3)
        for graph, precision in precisions.items()
        if precision != "fp32"
    }
    rest.model_copy(update={"graphs": dict(precisions), "rounding": rounding, "files": kept}).write(folder)
    return Bundle.of([folder])


def _place(source: Path, target: Path, shares: bool) -> None:
    """Bundles on the cache's file system share the frozen models' disk space."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if shares and source.suffix != ".data":  # ONNX refuses external weights that have a second link
        with suppress(OSError):
            return target.hardlink_to(source)
    shutil.copyfile(source, target)
