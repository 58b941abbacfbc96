"""Choosing and loading a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from oncue import compact
from oncue.adapter import Adapter
from oncue.backends.base import Backend
from oncue_device.errors import InputError

Engine = Literal["auto", "onnx", "torch"]


@dataclass(frozen=True)
class Model:
    name: str
    adapter: Adapter
    engine: Engine

    @classmethod
    def choose(cls, name: str = compact.NAME, adapter: Path | None = None, engine: Engine = "auto") -> "Model":
        """Checks the choice, and loads nothing."""
        if name != compact.NAME:
            raise InputError(f"Unknown model {name!r}. Use --model {compact.NAME}.")
        return cls(name, Adapter.open(adapter), engine)

    def load(self, report: Callable[[str], None]) -> Backend:
        # Imported here so that each engine's libraries load only when it is chosen.
        if self.engine == "torch":
            from oncue.backends.heads import Heads
            from oncue.backends.pytorch import TorchBackend

            return TorchBackend(Heads.load(self.adapter))
        from oncue.backends.onnx import OnnxBackend
        from oncue.bundle import ensure_bundle

        return OnnxBackend(ensure_bundle(self.adapter, report))
