"""The ONNX bundle: the frozen models' graphs and an adapter's, with a manifest. docs/export.md has its layout."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from oncue.adapter import AdapterConfig
from oncue_device.errors import InputError

FORMAT_VERSION = 1
MANIFEST_FILE, GRAPH_FILE = "manifest.json", "model.onnx"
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
    sources: dict[str, str]  # each frozen model's Hugging Face id, with the revision that was exported
    adapter: AdapterConfig | None = None
    adapter_sha256: str | None = None
    tolerances: dict[Annotated[str, Field(pattern=r"^\w+$")], float]  # for each graph, of its golden outputs' scale
    files: dict[_Name, Fingerprint]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            text = (folder / MANIFEST_FILE).read_text("utf-8-sig")
            if (version := _Versioned.model_validate_json(text).format_version) > FORMAT_VERSION:
                raise InputError(f"{folder} has bundle format {version}. Upgrade OnCue to use it.")
            return cls.model_validate_json(text)
        except (OSError, UnicodeError, ValidationError) as error:
            raise InputError(
                f"{folder / MANIFEST_FILE} is missing or damaged. Give a folder that `agent export` wrote."
            ) from error

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(self.model_dump_json(indent=1), "utf-8")

    def changed_files(self, folder: Path, thorough: bool) -> list[str]:
        def is_intact(path: Path, wanted: Fingerprint) -> bool:
            is_whole = path.is_file() and path.stat().st_size == wanted.size
            return is_whole and (not (thorough or wanted.size <= _QUICK_BYTES) or Fingerprint.of(path) == wanted)

        return [name for name, wanted in self.files.items() if not is_intact(folder / name, wanted)]

    def under(self, other: Self) -> Self:
        """With the other's parts in place of its own."""
        replaced = {PurePosixPath(name).parts[0] for name in other.files} & other.tolerances.keys()
        kept = {name: file for name, file in self.files.items() if PurePosixPath(name).parts[0] not in replaced}
        return other.model_copy(update={"files": kept | other.files, "tolerances": self.tolerances | other.tolerances})


@dataclass(frozen=True)
class Bundle:
    """The frozen models and the adapter may lie in two folders, so that adapters can share the former."""

    models: Path
    adapter: Path
    manifest: Manifest  # of both

    @classmethod
    def open(cls, folder: Path, adapter: Path | None = None) -> Self:
        """`adapter` is a folder from `agent export --adapter-only`, to use in place of the bundle's own."""
        adapter = adapter or folder
        manifests = {part: Manifest.read(part) for part in (folder, adapter)}
        for part, manifest in manifests.items():
            if changed := manifest.changed_files(part, thorough=False):
                raise InputError(f"{part / changed[0]} is missing, cut short or changed. Copy or export it again.")
        base, own = manifests[folder], manifests[adapter]
        if "vision" not in base.tolerances:
            raise InputError(f"{folder} holds only an adapter. Pass it as --adapter, and a whole bundle as --model.")
        is_spoilt = adapter != folder and base.adapter and base.adapter.tuning and "decoder" not in own.tolerances
        if own.adapter is None or own.sources != base.sources or is_spoilt:
            raise InputError(f"{adapter} was not exported for the models in {folder}. Export a whole bundle.")
        own.adapter.check_version(adapter)
        return cls(folder, adapter, base.under(own))

    @property
    def config(self) -> AdapterConfig:
        assert self.manifest.adapter
        return self.manifest.adapter

    def path(self, name: str) -> Path:
        return (self.adapter if (self.adapter / name).exists() else self.models) / name
