"""The PyTorch engine."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from oncue.adapter import AdapterConfig
from oncue.backends.base import Cache, Graph, Prefiller, Table, TextModel
from oncue.backends.graphed import MAX_TOKENS, GraphedDecoder
from oncue.backends.heads import Heads
from oncue.backends.native import NativeNetworks
from oncue.backends.networks import Networks
from oncue.backends.tuning import tune
from oncue_device.arrays import Floats


def _to_numpy(tensor: torch.Tensor) -> Floats:
    return tensor.float().cpu().numpy()


def logits_among(head: torch.Tensor, hidden: torch.Tensor, tokens: torch.Tensor | None) -> torch.Tensor:
    if tokens is None:
        return hidden @ head.T
    is_most = len(tokens) > len(head) / 2  # whose rows it would be dearer to copy
    return (hidden @ head.T)[..., tokens] if is_most else hidden @ head[tokens].T


class TorchBackend:
    def __init__(self, heads: Heads, networks: Networks | None = None) -> None:
        self.heads = heads
        self.networks = networks or Networks()
        if self.config.tuning and not self.config.tuning.lora_rank:
            self.networks.backbone.float()  # bfloat16 would round small updates away
        self.tuned = tune(self.networks.decoder, self.config.tuning, heads.tuned) if self.config.tuning else {}
        heads.tuned = dict(self.tuned)
        self.graphed: GraphedDecoder | None = None

    def for_runs(self) -> Self:
        """It will not be trained, so on a GPU its short passes can be recorded."""
        if self.prefiller and self.networks.embeddings.is_cuda:
            self.graphed = GraphedDecoder(self.networks.decoder)
        return self

    @property
    def config(self) -> AdapterConfig:
        return self.heads.config

    @property
    def prefiller(self) -> Prefiller | None:
        return self.networks if isinstance(self.networks, NativeNetworks) else None

    def _part(self, name: str) -> Any:
        return getattr(self.heads if hasattr(self.heads, name) else self.networks, name)

    def load_all(self) -> None:
        for name in ("sentence", "entailment", "speech_encoder", "speech_decoder", "decoder"):
            self._part(name)

    def tokenizer(self, model: TextModel) -> Tokenizer:
        return self.networks.tokenizer(model)

    def table(self, name: Table) -> Floats:
        table: Floats = self._part(name).numpy()
        return table

    def embed(self, tokens: Sequence[int]) -> Floats:
        return _to_numpy(self.networks.embeddings[list(tokens)])

    def logits(self, hidden: Floats, among: Sequence[int] | None = None) -> Floats:
        head = self.networks.output_head
        tokens = None if among is None else torch.from_numpy(np.array(among, np.int64))  # a long list indexes slowly
        return _to_numpy(logits_among(head, torch.from_numpy(hidden).to(head), tokens))

    def run(self, graph: Graph, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        network = self._part(graph)
        tensors: list[Any] = [torch.from_numpy(array) for array in inputs]
        if graph == "speech_decoder":
            tensors = [*tensors[:3], tensors[3:]]
        with torch.no_grad():
            return [output.numpy() for output in network(*tensors)]

    def empty_cache(self) -> Cache:
        return Cache(tuple(self.networks.decoder.past(0)))

    @torch.no_grad()
    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        given = torch.from_numpy(embeddings).to(self.networks.embeddings)[None]
        if self.graphed and len(embeddings) <= MAX_TOKENS:
            hidden, *present = self.graphed.extend(cache, given)
        else:
            positions = len(cache) + cache.shift + torch.arange(len(embeddings), device=given.device)[None]
            hidden, *present = self.networks.decoder(given, list(cache.tensors), None, positions)
        return _to_numpy(hidden[0]), Cache(tuple(present), cache.shift)
