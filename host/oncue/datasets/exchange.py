"""Importing and exporting. An episode, or an export, appears whole or not at all."""

import hashlib
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from oncue.datasets.collection import Entry
from oncue.datasets.foreign import Converter, ForeignEpisode
from oncue.datasets.packing import PackedEpisode
from oncue.datasets.rows import read_rows, skipping
from oncue.staging import staged
from oncue.trajectory import TrajectoryWriter
from oncue_device.errors import InputError

Source = Literal["omnigui", "androidcontrol", "aitz", "parquet"]
Destination = Literal["omnigui", "parquet"]
_TELLING_KEYS: dict[str, Source] = {
    "result_touch_yx": "aitz",
    "result_action_type": "omnigui",
    "steps": "androidcontrol",
}


def _module(layout: Source) -> Any:
    """Loaded when chosen, since Arrow and protobuf are slow to import."""
    return import_module(f"oncue.datasets.{layout.replace('androidcontrol', 'android_control')}")


def recognise(path: Path) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a dataset's file or folder.")
    patterns = ("[!.]*.parquet", "android_control*-of-*", "merged_sorted.json", "[!.]*.json*", "**/[!.]*.json")
    for file in [path] if path.is_file() else (found for pattern in patterns for found in path.glob(pattern)):
        if file.suffix == ".parquet":
            return "parquet"
        if file.name.startswith("android_control") and "-of-" in file.name:
            return "androidcontrol"
        for _, row in read_rows(file, lambda problem: None):
            if found := [source for key, source in _TELLING_KEYS.items() if key in row]:
                return found[0]
    raise InputError(f"{path} is not OmniGUI, AndroidControl, AITZ or exported Parquet. Check it, or pass --format.")


def _safe_path(name: str, spellings: dict[str, str]) -> str:
    """Within the output folder, whatever the name; two names never meet, even on a disk that ignores case."""
    safe = "/".join(re.sub(r"[^\w .-]|^\.|\.partial$|[ .]$", "_", part)[:80] or "_" for part in name.split("/"))
    return (
        safe
        if safe == name == spellings.setdefault(name.casefold(), name)
        else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    )


def import_dataset(
    path: Path,
    layout: Source | None,
    media: Path | None,
    out: Path,
    converter: Converter,
    report: Callable[[str], None],
) -> dict[str, int]:
    """Episodes that are already in `out` are left alone, so an interrupted import resumes."""
    counts, seen = dict.fromkeys(("episodes", "steps", "already_there"), 0), set[str]()
    source: ForeignEpisode | PackedEpisode
    spellings: dict[str, str] = {}
    for source in _module(layout or recognise(path)).read(path, media, converter.complain):
        folder = out / _safe_path(source.name, spellings)
        if source.name in seen:
            place = source.steps[0].place if isinstance(source, ForeignEpisode) else path
            converter.complain(f"{place} is skipped: {source.name} came earlier.")
        elif folder.exists():
            counts["already_there"] += 1
        else:
            with skipping(source.name, converter.complain), staged(folder) as unfinished:
                counts["steps"] += _write(source, TrajectoryWriter(unfinished, source.episode, False), converter)
                counts["episodes"] += 1
                if counts["episodes"] % 100 == 0:
                    report(f"{counts['episodes']} episodes so far")
        seen.add(source.name)
    if not seen:
        raise InputError(f"{path} gave no episode. Check it, and its --format.")
    return counts


def _write(source: ForeignEpisode | PackedEpisode, writer: TrajectoryWriter, converter: Converter) -> int:
    if isinstance(source, ForeignEpisode):
        converter.write(source, writer)
        return len(source.steps)
    steps = 0
    for place, step in source.steps:
        with skipping(place, converter.complain):
            try:
                step.restore(writer)
            except InputError as error:
                raise ValueError(str(error).partition(". ")[0].rstrip(".")) from error
            steps += 1
    if not steps:
        raise ValueError("none of its steps could be restored. Mend them, or pass --media, and import again")
    return steps


def export_dataset(entries: Iterable[Entry], layout: Destination, out: Path) -> int:
    """Returns how many steps it wrote."""
    with staged(out) as unfinished:
        unfinished.mkdir(mode=0o700, parents=True)
        steps: int = _module(layout).write(entries, unfinished)
    return steps
