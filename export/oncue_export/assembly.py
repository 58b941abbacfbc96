"""Writes a bundle that stands by itself, from the cached export."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from oncue.adapter import Adapter
from oncue.bundle import Manifest
from oncue.exporting import ensure_bundle
from oncue_device.errors import InputError


def write_bundle(adapter: Adapter, out: Path, adapter_only: bool, report: Callable[[str], None]) -> Manifest:
    """The folder appears whole or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Give a new folder.")
    bundle = ensure_bundle(adapter, report)
    manifest = Manifest.read(bundle.adapter) if adapter_only else bundle.manifest
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{out.name}.partial", dir=out.parent) as work:
        folder = Path(work, "bundle")
        for name in manifest.files:
            source, target = bundle.path(name), folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if not (source.is_relative_to(bundle.models) and _linked(source, target)):
                shutil.copyfile(source, target)
        manifest.write(folder)
        if out.exists():
            out.rmdir()
        folder.rename(out)
    return manifest


def _linked(source: Path, target: Path) -> bool:
    """So that bundles share the frozen models' disk space. Another file system cannot."""
    try:
        target.hardlink_to(source)
    except OSError:
        return False
    return True
