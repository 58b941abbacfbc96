"""Runs a bundle's golden cases, and a whole step, on some engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from oncue.backends.onnx import Loader
from oncue.backends.opening import open_backend
from oncue.bundle import GRAPH_FILE, Bundle, Manifest
from oncue.observation import Observation, Picture
from oncue.policy.policy import Policy
from oncue_device.errors import DeviceError
from oncue_device.state import DeviceState
from oncue_device.tree import Element
from oncue_export.golden import largest_error, read_case

_FLOAT_TOLERANCE, _INTEGER_TOLERANCES = 1e-3, (0.1, 0.3)


@dataclass(frozen=True)
class Check:
    name: str
    fault: str | None
    error: float | None = None  # the largest, as a share of its output's largest value
    latency_ms: float | None = None


def _sample_step() -> Observation:
    buttons = [Element(name, (100, 200 * n, 900, 200 * n + 150), True) for n, name in enumerate(("Save", "Share"), 1)]
    screen = Picture.of(np.random.default_rng(0).integers(0, 256, (64, 32, 3), np.uint8))
    return Observation("tap Share", screen, DeviceState(elements=tuple(buttons)))


def _tolerance(manifest: Manifest, name: str) -> float:
    """Engines round differently, which can move a quantised graph's outputs as far as quantising it did."""
    if manifest.graphs[name] in ("fp32", "fp16"):
        return _FLOAT_TOLERANCE
    return float(np.clip(manifest.rounding.get(name, 0), *_INTEGER_TOLERANCES))


def _golden(folder: Path, name: str, tolerance: float, loader: Loader) -> Check:
    graph = folder / name / GRAPH_FILE
    run, (inputs, wanted) = loader(graph), read_case(graph)
    outputs = run(*inputs)
    run(*inputs)  # the first pass also prepares the graph, so the second is timed
    if not wanted or [output.shape for output in outputs] != [output.shape for output in wanted]:
        return Check(name, "its outputs have other shapes than the golden ones")
    error = largest_error(outputs, wanted)
    return Check(name, None if error <= tolerance else f"its error is over {tolerance:g}", error, round(run.last_ms, 1))


def _step(folder: Path, loader: Loader) -> Check:
    """Against ONNX Runtime on this computer."""
    bundle = Bundle({folder: Manifest.read(folder)})
    wanted, got = (Policy(open_backend(bundle, *other)).decide(_sample_step()).action for other in ([], [loader]))
    return Check("whole step", None if got == wanted else f"it decodes {got}, and this computer {wanted}")


def verify(folder: Path, loader: Loader, with_step: bool) -> Iterator[Check]:
    manifest = Manifest.read(folder)
    changed = manifest.changed_files(folder, thorough=True)
    yield Check("checksums", f"missing or changed: {', '.join(changed)}" if changed else None)
    has_step = with_step and manifest.is_whole
    for name in [*manifest.graphs, *["whole step"] * has_step]:
        try:
            is_graph = name in manifest.graphs
            yield _golden(folder, name, _tolerance(manifest, name), loader) if is_graph else _step(folder, loader)
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's and protobuf's errors share no narrower class
            yield Check(name, f"it does not run ({' '.join(str(error).split())[:200]})")


def write_junit(checks: list[Check], title: str, path: Path) -> None:
    counts = {"tests": str(len(checks)), "failures": str(sum(check.fault is not None for check in checks))}
    suite = ElementTree.Element("testsuite", counts, name=title)
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", name=check.name, time=f"{(check.latency_ms or 0) / 1000:.4f}")
        if check.fault:
            ElementTree.SubElement(case, "failure", message=check.fault)
    ElementTree.ElementTree(suite).write(path, "utf-8", xml_declaration=True)
