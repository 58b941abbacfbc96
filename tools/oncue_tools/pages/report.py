"""One HTML file for an episode or a dataset, written a batch of steps at a time and read by the page likewise."""

import base64
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from oncue.datasets.collection import Entry
from oncue.datasets.stats import verdict_name
from oncue.media import encode_audio, encode_clip, read_audio, read_clip, read_image, shrunk, to_jpeg
from oncue.staging import staged_file
from oncue.trajectory import Record, read_records
from oncue.trajectory.reader import Complain, read_part
from oncue.trajectory.records import STEPS_FILE
from oncue_device.errors import InputError
from oncue_tools.pages.shell import data_block, opening

_BATCH = 50  # steps
_SCREEN_SIDE, _SMALL_SIDE = 960, 320
_MANY_STEPS_BYTES = 4_000_000  # of step logs, some 3,000 steps: past it, screens are small so that the page opens


def _embedded(folder: Path, side: int, complain: Complain, name: str) -> str | None:
    def convert(path: Path) -> tuple[str, bytes]:
        if name.startswith("audio/"):
            return "audio/mpeg", encode_audio(read_audio(path), "mp3")
        if name.startswith("clips/"):
            return "video/mp4", encode_clip(
                [shrunk(frame, min(side, _SMALL_SIDE)) for frame in read_clip(path)], for_browsers=True
            )
        return "image/jpeg", to_jpeg(shrunk(read_image(path), side))

    try:
        kind, content = read_part(folder / name, convert)
    except InputError as error:
        complain(str(error))
        return None
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _step(record: Record, dropped: set[int]) -> dict[str, Any]:
    intent, decision = record.intent, record.intent.decision
    return {
        "index": intent.step,
        "time": intent.time_s,
        "action": decision.action.model_dump(),
        "label": str(decision.action),
        "target": intent.target.model_dump(exclude_defaults=True) if intent.target else {},
        "priorities": decision.priorities,
        "timings": decision.timings_ms,
        "heard": intent.heard,
        "fresh": intent.new_words,
        "state": {"app": intent.state.app, "playback": intent.state.playback},
        "error": record.result.error if record.result else None,
        "dropped": intent.step in dropped,
        "notes": {name: note for name, note in intent.notes.items() if isinstance(note, str) and " " in note},
        **record.media,
    }


def _batches(records: Iterator[Record]) -> Iterator[list[Record]]:
    while batch := list(islice(records, _BATCH)):
        yield batch


def _write_episode(file: TextIO, number: int, entry: Entry, side: int, pool: Executor, complain: Complain) -> int:
    dropped, steps = set(entry.episode.dropped), 0
    for part, batch in enumerate(_batches(read_records(entry.folder, complain))):
        names = sorted({name for record in batch for name in record.media.values() if name})
        media = pool.map(partial(_embedded, entry.folder, side, complain), names)
        file.write(data_block(f"steps-{number}-{part}", [_step(record, dropped) for record in batch]))
        file.write(data_block(f"media-{number}-{part}", dict(zip(names, media, strict=True))))
        steps += len(batch)
    return steps


def write_report(entries: list[Entry], out: Path, complain: Complain, progress: Iterable[Entry] | None = None) -> int:
    """Returns how many steps it shows. Like the episodes, the file is private to its user."""
    logs = sum(path.stat().st_size for entry in entries for path in entry.folder.glob(STEPS_FILE))
    side, index = _SMALL_SIDE if logs > _MANY_STEPS_BYTES else _SCREEN_SIDE, list[dict[str, Any]]()
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        staged_file(out) as unfinished,
        open(unfinished, "w", encoding="utf-8", newline="", opener=partial(os.open, mode=0o600)) as file,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        file.write(opening("report", "data:"))
        for number, entry in enumerate(progress or entries):
            steps = _write_episode(file, number, entry, side, pool, complain)
            facts = {
                "name": entry.name,
                "steps": steps,
                "verdict": verdict_name(entry.episode),
                "split": entry.split,
            }
            index.append(entry.episode.model_dump(mode="json") | facts)
        file.write(data_block("index", {"batch": _BATCH, "episodes": index}))
    return sum(episode["steps"] for episode in index)
