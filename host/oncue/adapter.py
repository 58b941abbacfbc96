"""The adapter file: safetensors, with its configuration in the metadata."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from safetensors import SafetensorError, safe_open

from oncue import compact
from oncue_device.errors import InputError

_Array = TypeVar("_Array", bound=Any)
FORMAT_VERSION = 3
METADATA_KEY = "oncue"


class Method(BaseModel, frozen=True, extra="forbid"):
    """The adapter's shape: the paper's by default, or one of its ablations."""

    channels: tuple[str, ...] | None = Field(default=None, min_length=1)  # those in use; None for all
    fusion: Literal["dynamic", "static", "uniform", "concatenation", "none"] = "dynamic"  # none is a soft prompt
    window: int = Field(default=4, ge=1, le=16)  # K: the last prompt positions, which receive the residual
    bottleneck: NonNegativeInt = 64  # d_z; 0 for none
    replaces: bool = False  # the window's embeddings, instead of adding to them
    reasoning: NonNegativeInt = 0  # the most tokens that a family's model may write before its action
    screen_pixels: int = Field(default=1_003_520, ge=4096)  # the most that a family's model is shown

    def used(self, channels: Iterable[str]) -> list[str]:
        known = list(channels)
        if unknown := set(self.channels or ()) - set(known):
            raise InputError(f"There is no channel {min(unknown)!r}. Choose among: {', '.join(known)}.")
        return [name for name in known if name in (self.channels or known)]

    def steer(self, window: _Array, residual: _Array) -> _Array:
        steered: _Array = residual if self.replaces else window + residual
        return steered


class Tuning(BaseModel, frozen=True):
    """An adapter file may also hold weights for the decoder."""

    lora_rank: NonNegativeInt  # 0 for the layers' own


class AdapterConfig(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    backbone: str = compact.BACKBONE
    sentence_encoder: str = compact.SENTENCE_ENCODER
    width: int = 576  # of the backbone
    method: Method = Method()
    weights: str | None = None  # the fingerprint of a family's checkpoint
    menus: tuple[str, ...] = ()  # that it was taught to open, each as package/label
    tuning: Tuning | None = None

    @property
    def is_compact(self) -> bool:
        return self.backbone == compact.BACKBONE

    def check_version(self, source: Path) -> None:
        if self.format_version != FORMAT_VERSION:
            is_newer = self.format_version > FORMAT_VERSION
            fix = "Upgrade OnCue to use it." if is_newer else "That was never released. Train it again."
            raise InputError(f"{source} has adapter format {self.format_version}. {fix}")


@dataclass(frozen=True)
class Adapter:
    path: Path
    config: AdapterConfig
    sha256: str

    @classmethod
    def open(cls, path: Path | None = None, backbone: str = compact.BACKBONE) -> "Adapter":
        """Checks the file without loading a model. With no path, the shipped adapter."""
        path = path or compact.SHIPPED_ADAPTER
        try:
            with safe_open(path, "numpy") as file:
                config = AdapterConfig.model_validate_json((file.metadata() or {})[METADATA_KEY])
        except (OSError, SafetensorError, KeyError, ValidationError) as error:
            raise InputError(
                f"{path} is not an adapter. Pass the adapter.safetensors that `agent train` writes."
            ) from error
        config.check_version(path)
        if (config.backbone, config.sentence_encoder) != (backbone, compact.SENTENCE_ENCODER):
            raise InputError(f"{path} was trained for {config.backbone}. Train one for {backbone}.")
        return cls(path, config, hashlib.sha256(path.read_bytes()).hexdigest())
