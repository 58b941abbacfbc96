"""Choosing and loading a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from oncue import compact
from oncue.adapter import Adapter, AdapterConfig, Method, Tuning
from oncue.backends.base import Backend
from oncue.bundle import MANIFEST_FILE, Bundle
from oncue.exporting import ensure_exported
from oncue.families.checkpoints import Checkpoint
from oncue.served.address import TIMEOUT_S, Server, is_url
from oncue_device.errors import InputError

if TYPE_CHECKING:
    from oncue.backends.pytorch import TorchBackend

Engine = Literal["auto", "onnx", "torch"]


@dataclass(frozen=True)
class Model:
    name: str
    adapter: Adapter | None  # None leaves a family's backbone as it is
    engine: Engine
    checkpoint: Checkpoint | None = None  # None for the compact model
    bundle: Bundle | None = None  # one that the user has exported
    server: Server | None = None  # which decides, while the compact model only senses

    @classmethod
    def served(cls, url: str, name: str | None = None, timeout_s: float = TIMEOUT_S) -> "Model":
        """On an OpenAI-compatible server. With no `name`, its only one."""
        return cls(name or "served", Adapter.open(), "auto", server=Server.at(url, name, timeout_s))

    @classmethod
    def choose(cls, name: str = compact.NAME, adapter: Path | str | None = None, engine: Engine = "auto") -> "Model":
        """Checks the choice, and loads nothing."""
        adapter = Path(adapter) if adapter else None
        if is_url(name):
            raise InputError("A served model cannot be used here. Give compact, a bundle or a Qwen model.")
        if name == compact.NAME:
            return cls(name, Adapter.open(adapter), engine)
        if Path(name, MANIFEST_FILE).exists():
            if adapter and not adapter.is_dir():
                raise InputError("A bundle takes an exported adapter. Make one with `agent export --adapter-only`.")
            bundle = Bundle.open(Path(name), adapter)
            config, sha256 = bundle.config, bundle.manifest.adapter_sha256
            own = Adapter(adapter or Path(name), config, sha256) if sha256 else None
            return cls(compact.NAME if config.is_compact else config.backbone, own, engine, bundle=bundle)
        checkpoint = Checkpoint.find(name)
        opened = Adapter.open(adapter, checkpoint.model_type) if adapter else None
        if opened and opened.config.width != checkpoint.width:
            raise InputError(f"{adapter} was trained for another size of this model. Train one for {name}.")
        return cls(name, opened, "torch" if engine == "auto" else engine, checkpoint)

    # Imports are local, so that each engine's libraries load only when it is chosen.
    def load(self, report: Callable[[str], None]) -> Backend:
        if self.engine == "torch":
            return self.in_torch().for_runs()
        from oncue.backends.opening import open_backend

        return open_backend(self.bundle or ensure_exported(self.checkpoint, self.adapter, report).bundle())

    def in_torch(self, untrained: Method | None = None, tuning: Tuning | None = None) -> "TorchBackend":
        """With its adapter, or an `untrained` one of that shape beside the shipped tagger. `tuning` adds weights."""
        from oncue.backends.heads import Heads
        from oncue.backends.native import NativeNetworks
        from oncue.backends.networks import Networks
        from oncue.backends.pytorch import TorchBackend

        if self.bundle:
            raise InputError("A bundle runs only on ONNX Runtime. For PyTorch, give the model that it was made from.")
        config, networks = AdapterConfig(method=untrained or Method()), Networks()
        if self.checkpoint:
            networks = native = NativeNetworks(self.checkpoint)
            identity = {
                "backbone": self.checkpoint.model_type,
                "width": self.checkpoint.width,
                "weights": native.fingerprint,
            }
            config = config.model_copy(update=identity)
        if self.adapter is None or untrained:
            heads = Heads.untrained(config)
        elif self.adapter.config.weights != config.weights:
            raise InputError(f"{self.adapter.path} was trained for other weights. Train one for {self.name}.")
        else:
            heads = Heads.load(self.adapter)
        if tuning and heads.config.tuning not in (None, tuning):
            raise InputError("That adapter holds another sort of decoder weights. Keep its `trains` and `lora_rank`.")
        heads.config = heads.config.model_copy(update={"tuning": tuning or heads.config.tuning})
        return TorchBackend(heads, networks)
