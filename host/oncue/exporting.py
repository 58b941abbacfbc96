"""Bundles are exported on first use and cached: the frozen models once, and each adapter once."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from oncue import compact
from oncue.adapter import Adapter
from oncue.bundle import Bundle
from oncue_device.errors import OnCueError
from oncue_device.folders import cache_folder

_GRAPHS_VERSION = 3  # raise it when the exported graphs change, so that cached ones are not reused


def cached_parts(adapter: Adapter) -> tuple[Path, Path]:
    """Where the frozen models' graphs and the adapter's are, or will be."""
    sources = (compact.BACKBONE, compact.RECOGNISER, compact.SENTENCE_ENCODER, compact.ENTAILMENT)
    root = cache_folder() / f"bundles-v{_GRAPHS_VERSION}"
    return (
        root / f"models-{hashlib.sha256(repr(sources).encode()).hexdigest()[:12]}",
        root / f"adapter-{adapter.sha256[:12]}",
    )


def ensure_bundle(adapter: Adapter, report: Callable[[str], None]) -> Bundle:
    models, own = cached_parts(adapter)
    try:
        _export(models, [], report)
        _export(own, [str(adapter.path), str(models)], report)
    except OSError as error:
        raise OnCueError(
            f"Cannot write to {cache_folder()} ({error.strerror}). Free 2 GB there, or set ONCUE_CACHE."
        ) from error
    try:
        return Bundle.open(models, own)
    except OnCueError as error:
        raise OnCueError(f"The cached export is damaged. Delete {models.parent}, and it is made again.") from error


def _export(folder: Path, arguments: list[str], report: Callable[[str], None]) -> None:
    """In a child process, which keeps torch out of this one. The folder appears whole or not at all."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return
        for abandoned in folder.parent.glob(f"{folder.name}.partial*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with (
            tempfile.TemporaryDirectory(prefix=f"{folder.name}.partial", dir=folder.parent) as work,
            tempfile.TemporaryFile("w+", errors="replace") as log,
        ):
            command = [sys.executable, "-P", "-m", "oncue_export", str(Path(work, "graphs")), *arguments]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as child:
                try:
                    for line in child.stdout or ():
                        report(f"Exporting to ONNX, once only: {line.strip()}")
                    child.wait()
                finally:
                    child.kill()
            if child.returncode:
                log.seek(0)
                cause = (log.read().strip().splitlines() or ["it was killed"])[-1]
                raise OnCueError(
                    f"The export failed ({cause}). It needs huggingface.co, 3 GB of disk and 4 GB of memory."
                )
            Path(work, "graphs").rename(folder)
