"""The speech that benchmarks play: the user's recordings, or synthetic ones."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from oncue.media import write_audio
from oncue_device.errors import InputError
from oncue_device.folders import cache_folder
from oncue_tools.corpus.vocabulary import Vocabulary
from oncue_tools.voices import VOICES, speak

UNHEARD_GOAL = "pause when they mention volcanoes"
_SYNTHETIC_CLIPS = 42


@dataclass(frozen=True)
class Recording:
    path: Path
    text: str


def read_table(path: Path, columns: Sequence[str]) -> list[dict[str, str]]:
    """A tab-separated file's rows, which must all have `columns`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            # A line at a time, or a transcript that opens a quotation would swallow the rows after it.
            parsed = ([cell.strip() for cell in next(csv.reader([line], delimiter="\t"), [])] for line in file)
            lines = [(number, cells) for number, cells in enumerate(parsed, 1) if any(cells)]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} ({error}). Give a tab-separated UTF-8 file.") from error
    header = [name.lower() for name in lines[0][1]] if lines else []
    if len(lines) < 2 or not set(columns) <= set(header):
        raise InputError(f"{path} needs a tab-separated first line naming {', '.join(columns)}, and rows under it.")
    rows = [dict(zip(header, cells, strict=False)) for _, cells in lines[1:]]
    for (number, _), row in zip(lines[1:], rows, strict=True):
        if missing := [name for name in columns if not row.get(name)]:
            raise InputError(f"{path}, line {number} has no {missing[0]}. Fill it in, or delete the line.")
    return rows


def load_recordings(folder: Path | None) -> list[Recording]:
    """The English ones."""
    folder = folder or _synthetic()
    rows = read_table(folder / "transcripts.tsv", ("file", "text"))
    recordings = [
        Recording(folder / row["file"], row["text"]) for row in rows if row.get("language", "en").lower() == "en"
    ]
    if not recordings:
        raise InputError(f"{folder} lists no recording whose language is en. Give English speech.")
    return recordings


def _synthetic() -> Path:
    """Of the development split's sentences and topics."""
    folder = cache_folder() / "speech-v1"
    if not (folder / "transcripts.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        vocabulary, random, lines = Vocabulary.load(held_out=True), Random(0), ["file\ttext"]
        for index, subject in enumerate(random.sample(vocabulary.topics + vocabulary.names, _SYNTHETIC_CLIPS)):
            text = f"{random.choice(vocabulary.fillers)} {random.choice(vocabulary.carriers).format(subject.text)}"
            write_audio(folder / f"{index:02}.flac", speak(text, VOICES[index % len(VOICES)]))
            lines.append(f"{index:02}.flac\t{text}")
        (folder / "transcripts.tsv").write_text("\n".join(lines), "utf-8")
    return folder
