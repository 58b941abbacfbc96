"""The PyTorch engine."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from oncue.backends.base import ADAPTER_PARTS, Cache, Graph, Table, TextModel
from oncue.backends.heads import Heads
from oncue.backends.networks import Networks
from oncue_device.arrays import Floats


class TorchBackend:
    def __init__(self, heads: Heads, networks: Networks | None = None) -> None:
        self.heads = heads
        self.networks = networks or Networks()
        self.window = heads.config.window

    def _part(self, name: str) -> Any:
        return getattr(self.heads if name in ADAPTER_PARTS else self.networks, name)

    def tokenizer(self, model: TextModel) -> Tokenizer:
        return self.networks.tokenizer(model)

    def table(self, name: Table) -> Floats:
        table: Floats = self._part(name).numpy()
        return table

    def run(self, graph: Graph, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        network = self._part(graph)
        tensors: list[Any] = [torch.from_numpy(array) for array in inputs]
        if graph == "speech_decoder":
            tensors = [*tensors[:2], tensors[2:]]
        with torch.no_grad():
            return [output.numpy() for output in network(*tensors)]

    def empty_cache(self) -> Cache:
        return Cache(tuple(self.networks.decoder.past(0)))

    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        with torch.no_grad():
            hidden, *present = self.networks.decoder(torch.from_numpy(embeddings)[None], list(cache.tensors))
        return hidden[0].numpy(), Cache(tuple(present))
