"""The adapter file: safetensors, with its configuration in the metadata."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from oncue import compact
from oncue_device.errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "oncue"


class AdapterConfig(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    backbone: str = compact.BACKBONE
    sentence_encoder: str = compact.SENTENCE_ENCODER
    width: int = 576  # of the backbone
    sentence_width: int = 384
    window: int = 4  # K: the last prompt positions, which receive the residual
    hidden: int = 128
    bottleneck: int = 64


@dataclass(frozen=True)
class Adapter:
    path: Path
    config: AdapterConfig
    sha256: str

    @classmethod
    def open(cls, path: Path | None = None) -> "Adapter":
        """Checks the file without loading a model. With no path, the shipped adapter."""
        path = path or compact.SHIPPED_ADAPTER
        try:
            with safe_open(path, "numpy") as file:
                config = AdapterConfig.model_validate_json((file.metadata() or {})[METADATA_KEY])
        except (OSError, SafetensorError, KeyError, ValidationError) as error:
            raise InputError(
                f"{path} is not an adapter. Pass the adapter.safetensors that `agent train` writes."
            ) from error
        if config.format_version > FORMAT_VERSION:
            raise InputError(f"{path} has adapter format {config.format_version}. Upgrade OnCue to use it.")
        if (config.backbone, config.sentence_encoder) != (compact.BACKBONE, compact.SENTENCE_ENCODER):
            raise InputError(f"{path} was trained for {config.backbone}. Train one for {compact.BACKBONE}.")
        return cls(path, config, hashlib.sha256(path.read_bytes()).hexdigest())
