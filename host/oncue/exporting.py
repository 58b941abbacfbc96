"""A model is exported on first use and cached in three parts: the senses, the backbone and the adapter."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from filelock import FileLock

from oncue import compact
from oncue.adapter import Adapter
from oncue.bundle import Bundle
from oncue.families.checkpoints import Checkpoint
from oncue_device.errors import OnCueError, last_words
from oncue_device.folders import cache_folder, name_for

_GRAPHS_VERSION = 7  # raise it when the exported graphs change, so that cached ones are not reused
TRACED, QUANTISED = "fp32", "quantised"  # a part's folders; a run prefers the second, where there is one


@dataclass(frozen=True)
class ExportCache:
    """Where a model's parts are, or will be."""

    senses: Path
    backbone: Path
    adapter: Path

    @classmethod
    def of(cls, checkpoint: Checkpoint | None, adapter: Adapter | None) -> Self:
        def folder(sort: str, *inputs: object) -> Path:
            return cache_folder() / f"bundles-v{_GRAPHS_VERSION}" / f"{sort}-{name_for(inputs)}"

        senses = folder("senses", compact.RECOGNISER, compact.SENTENCE_ENCODER, compact.ENTAILMENT)
        backbone = folder("backbone", checkpoint.identity if checkpoint else compact.BACKBONE)
        return cls(senses, backbone, folder("adapter", senses.name, backbone.name, (adapter or Adapter.open()).sha256))

    @property
    def parts(self) -> tuple[Path, ...]:
        return self.senses, self.backbone, self.adapter

    def bundle(self, versions: tuple[str, ...] = (TRACED, QUANTISED)) -> Bundle:
        folders = [part / version for part in self.parts for version in versions]
        try:
            return Bundle.of([folder for folder in folders if folder.name == TRACED or folder.is_dir()])
        except OnCueError as error:
            raise OnCueError(
                f"The cached export is damaged. Delete {self.senses.parent}, and it is made again."
            ) from error


def ensure_exported(
    checkpoint: Checkpoint | None, adapter: Adapter | None, report: Callable[[str], None]
) -> ExportCache:
    cached, model = ExportCache.of(checkpoint, adapter), checkpoint.source if checkpoint else compact.NAME
    own = [model, str(cached.senses), str(cached.backbone), *([str(adapter.path)] if adapter else [])]
    try:
        _export({cached.senses: ["senses"], cached.backbone: ["backbone", model]}, report)
        _export({cached.adapter: ["adapter", *own]}, report)
    except OSError as error:
        raise OnCueError(
            f"Cannot write to {cache_folder()} ({error.strerror}). Free 3 GB there, or set ONCUE_CACHE."
        ) from error
    return cached


def _export(jobs: dict[Path, list[str]], report: Callable[[str], None]) -> None:
    """Side by side in child processes, which keep torch out of this one. A folder appears whole or not at all."""
    with ExitStack() as stack:
        started = []
        for folder in _missing(jobs, stack):
            work = Path(stack.enter_context(tempfile.TemporaryDirectory("", f"{folder.name}.partial", folder.parent)))
            log = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace"))
            command = [sys.executable, "-P", "-m", "oncue_export", str(work / "part"), *jobs[folder]]
            on_cpu = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
            child = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=on_cpu)
            )
            stack.callback(child.kill)
            started.append((folder, work, child, log))
            report(f"Exporting the {jobs[folder][0]} to ONNX, once only. This can take a few minutes.")
        for folder, work, child, log in started:
            if child.wait():
                raise _failure(log)
            (work / "part").rename(folder)


def _missing(folders: Iterable[Path], locks: ExitStack) -> list[Path]:
    """Those that no other process makes first."""
    missing = []
    for folder in (folder for folder in folders if not folder.is_dir()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        locks.enter_context(FileLock(f"{folder}.lock"))
        for abandoned in folder.parent.glob(f"{folder.name}.partial*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        missing += [] if folder.is_dir() else [folder]
    return missing


def _failure(log: IO[str]) -> OnCueError:
    log.seek(0)
    cause = last_words(log.read())
    return OnCueError(
        f"The export failed ({cause}). For compact it needs huggingface.co, 5 GB of disk and 6 GB of memory."
    )
