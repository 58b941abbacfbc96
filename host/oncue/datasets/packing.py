"""A step with all that is needed to put it back, which exports carry beside their own fields."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from oncue.datasets.collection import Entry
from oncue.trajectory import Episode, Record, TrajectoryWriter, read_records
from oncue.trajectory.reader import read_listing
from oncue.trajectory.records import ELEMENTS, TEXTS, Conclusion, Intent, Versioned
from oncue_device.tree import Element

PACKED_KEY = "oncue"


class Packed(BaseModel):
    name: str
    episode: Episode
    intent: Intent
    result: Conclusion | None
    elements: tuple[Element, ...]
    shown: tuple[str, ...]

    @classmethod
    def unpack(cls, value: Any, place: str) -> "Packed":
        if isinstance(value, dict):
            Versioned.model_validate(value.get("episode")).check(place)
        return cls.model_validate(value)

    @property
    def record(self) -> Record:
        return Record(self.intent, self.result)

    @property
    def dropped(self) -> bool:
        return self.intent.step in self.episode.dropped


def pack(entry: Entry) -> Iterator[Packed]:
    episode = entry.episode.model_copy(update={"split": entry.split})
    for intent, result in read_records(entry.folder):
        if intent.step in episode.dropped:  # perhaps because its media was lost
            named = Record(intent, result).media.items()
            lost = {part: None for part, name in named if name and not (entry.folder / name).is_file()}
            result = result.model_copy(update={"next_screen": None}) if result and "next_screen" in lost else result
            intent = intent.model_copy(update={part: None for part in lost if part != "next_screen"})
        elements = read_listing(entry.folder / intent.elements, ELEMENTS)
        shown = read_listing(entry.folder / intent.shown, TEXTS)
        yield Packed(name=entry.name, episode=episode, intent=intent, result=result, elements=elements, shown=shown)


def check_unedited(row: Mapping[str, Any], exported: Mapping[str, Any]) -> None:
    """The packed copy is what is restored, so an edit to the plain fields would be lost unnoticed."""
    if edited := [key for key, value in exported.items() if row.get(key, value) != value]:
        raise ValueError(f"its {edited[0]} was edited after the export and no longer agrees with `{PACKED_KEY}`")


@dataclass(frozen=True)
class PackedStep:
    packed: Packed
    content: Callable[[str], bytes]  # of its "screen", "next_screen", "clip" or "audio"

    def restore(self, writer: TrajectoryWriter) -> None:
        packed = self.packed
        files = {name: self.content(part) for part, name in packed.record.media.items() if name}
        files[packed.intent.elements] = ELEMENTS.dump_json(packed.elements, exclude_defaults=True)
        files[packed.intent.shown] = TEXTS.dump_json(packed.shown)
        writer.restore(packed.record, files)


@dataclass(frozen=True)
class PackedEpisode:
    name: str
    episode: Episode
    steps: Iterator[tuple[str, PackedStep]]  # each after its place
