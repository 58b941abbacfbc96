"""The ONNX bundle: the frozen models' graphs and an adapter's, with a manifest. docs/export.md has its layout."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from oncue.adapter import AdapterConfig
from oncue.families import Layout
from oncue_device.errors import InputError

FORMAT_VERSION = 3
MANIFEST_FILE, GRAPH_FILE = "manifest.json", "model.onnx"
Precision = Literal["fp32", "fp16", "int8", "int4"]

_QUICK_BYTES = 10_000_000  # a run hashes files up to this size, and only measures the larger
_Name = Annotated[str, Field(pattern=r"^\w+(/\w[\w.]*)+$")]  # a bundle names no file outside itself


class Fingerprint(BaseModel, frozen=True):
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(size=path.stat().st_size, sha256=hashlib.file_digest(file, "sha256").hexdigest())


class _Versioned(BaseModel, frozen=True):
    format_version: int


class Manifest(_Versioned, frozen=True):
    format_version: int = FORMAT_VERSION
    sources: dict[str, str] = {}  # each frozen model's name, with the revision that was exported
    layout: Layout | None = None  # of a family's prompt
    adapter: AdapterConfig | None = None
    adapter_sha256: str | None = None
    graphs: dict[Annotated[str, Field(pattern=r"^\w+$")], Precision]
    rounding: dict[str, float] = {}  # each converted graph's error against its fp32 self, on its golden case
    files: dict[_Name, Fingerprint] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            text = (folder / MANIFEST_FILE).read_text("utf-8-sig")
            if (version := _Versioned.model_validate_json(text).format_version) != FORMAT_VERSION:
                fix = "Upgrade OnCue to use it." if version > FORMAT_VERSION else "Export it again."
                raise InputError(f"{folder} has bundle format {version}. {fix}")
            return cls.model_validate_json(text)
        except (OSError, UnicodeError, ValidationError) as error:
            raise InputError(
                f"{folder / MANIFEST_FILE} is missing or damaged. Give a folder that `agent export` wrote."
            ) from error

    def write(self, folder: Path) -> None:
        """With a fingerprint for each file there. Those that it already has are trusted."""
        paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("*/**/*")) if path.is_file()}
        files = {name: self.files.get(name) or Fingerprint.of(path) for name, path in paths.items()}
        (folder / MANIFEST_FILE).write_text(self.model_copy(update={"files": files}).model_dump_json(indent=1), "utf-8")

    @property
    def is_whole(self) -> bool:
        return "vision" in self.graphs

    def changed_files(self, folder: Path, thorough: bool) -> list[str]:
        def is_intact(path: Path, wanted: Fingerprint) -> bool:
            is_whole = path.is_file() and path.stat().st_size == wanted.size
            return is_whole and (not (thorough or wanted.size <= _QUICK_BYTES) or Fingerprint.of(path) == wanted)

        return [name for name, wanted in self.files.items() if not is_intact(folder / name, wanted)]

    def under(self, other: Self) -> Self:
        """With the other's adapter and graphs in place of its own."""
        kept = {name: file for name, file in self.files.items() if graph_of(name) not in other.graphs}
        merged = {"sources": self.sources | other.sources, "graphs": self.graphs | other.graphs}
        return other.model_copy(update=merged | {"files": kept | other.files, "layout": other.layout or self.layout})


def graph_of(file: str) -> str:
    return PurePosixPath(file).parts[0]


@dataclass(frozen=True)
class Bundle:
    """Its parts may lie in several folders, so that adapters can share the frozen models. A later part wins."""

    parts: dict[Path, Manifest]

    @classmethod
    def of(cls, folders: Sequence[Path]) -> Self:
        parts = {folder: Manifest.read(folder) for folder in folders}
        for folder, manifest in parts.items():
            if changed := manifest.changed_files(folder, thorough=False):
                raise InputError(f"{folder / changed[0]} is missing, cut short or changed. Copy or export it again.")
        return cls(parts)

    @classmethod
    def open(cls, folder: Path, adapter: Path | None = None) -> Self:
        """`adapter` is a folder from `agent export --adapter-only`, to use in place of the bundle's own."""
        adapter = adapter or folder
        bundle = cls.of([folder, adapter])
        base, own = bundle.parts[folder], bundle.parts[adapter]
        if not base.is_whole:
            raise InputError(f"{folder} holds only an adapter. Pass it as --adapter, and a whole bundle as --model.")
        is_spoilt = adapter != folder and base.adapter and base.adapter.tuning and "decoder" not in own.graphs
        if own.adapter is None or own.sources != base.sources or is_spoilt:
            raise InputError(f"{adapter} was not exported for the models in {folder}. Export a whole bundle.")
        own.adapter.check_version(adapter)
        return bundle

    @cached_property
    def manifest(self) -> Manifest:
        return reduce(Manifest.under, self.parts.values())

    @property
    def config(self) -> AdapterConfig:
        config = self.manifest.adapter
        assert config
        return config

    def path(self, name: str) -> Path:
        holders = [folder for folder, manifest in self.parts.items() if name in manifest.files]
        if not holders:
            raise InputError(f"{next(iter(self.parts)) / MANIFEST_FILE} does not list {name}. Export it again.")
        return holders[-1] / name

    def graph(self, name: str) -> Path:
        return self.path(f"{name}/{GRAPH_FILE}")
