"""`agent export` and `agent verify`."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from oncue_tools.cli.console import AsJson, print_table, report, say
from oncue_tools.cli.options import AdapterFile, find_phone


def export(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    adapter: AdapterFile = None,
    adapter_only: Annotated[bool, typer.Option("--adapter-only", help="Leave out the frozen models.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the compact model and an adapter as an ONNX bundle, which runs without PyTorch or a network."""
    from oncue.adapter import Adapter
    from oncue_export.assembly import write_bundle

    manifest = write_bundle(Adapter.open(adapter), out, adapter_only, say)
    report({"bundle": str(out), "size_mb": round(sum(file.size for file in manifest.files.values()) / 1e6)}, as_json)


def verify(
    bundle: Annotated[Path, typer.Argument(help="A folder from `agent export`.")],
    serial: Annotated[str | None, typer.Option(help="Run them in this phone's browser instead.")] = None,
    runtime: Annotated[Path | None, typer.Option(help="onnxruntime-web's dist folder, if npm cannot fetch it.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write the results here, as JUnit XML.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a bundle's golden cases, on this computer or on a phone. It installs nothing there."""
    from oncue.backends.onnx import Engine, Session
    from oncue.bundle import Manifest
    from oncue_export import verification
    from oncue_export.browser import phone_browser
    from oncue_export.runtime import find_runtime

    Manifest.read(bundle)  # refuses a wrong folder before anything starts
    engine: Engine = Session
    title, checks = "ONNX Runtime on this computer", []
    with ExitStack() as stack:
        if serial:
            engine = stack.enter_context(phone_browser(find_phone(serial), bundle, find_runtime(runtime)))
            title = f"WebAssembly in the browser of {serial}, not ONNX Runtime's Android package"
        for check in verification.verify(bundle, engine, with_step=bool(serial)):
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
