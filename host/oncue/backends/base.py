"""What the policy and the senses need from an engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from numpy.typing import NDArray
from tokenizers import Tokenizer

from oncue.adapter import AdapterConfig, Method
from oncue_device.arrays import Floats

Graph = Literal["vision", "sentence", "entailment", "speech_encoder", "speech_decoder", "focus", "tagger"]
Table = Literal["embeddings", "output_head", "mel_filters", "projection", "background"]
TextModel = Literal["backbone", "recogniser", "sentence", "entailment"]


@dataclass(frozen=True)
class Cache:
    """A decoder's keys and values, each [1, heads, length, width]. Extending one leaves it usable."""

    tensors: tuple[Any, ...]
    shift: int = 0  # of later tokens' positions, where a picture's tokens share theirs

    def __len__(self) -> int:
        return int(self.tensors[0].shape[2])

    def rolled_back_to(self, length: int) -> "Cache":
        return Cache(tuple(tensor[:, :, :length] for tensor in self.tensors), self.shift)


def token_id(tokenizer: Tokenizer, name: str) -> int:
    if (found := tokenizer.token_to_id(name)) is None:
        raise KeyError(name)
    return found


class Backend(Protocol):
    method: Method

    @property
    def config(self) -> AdapterConfig: ...

    def tokenizer(self, model: TextModel) -> Tokenizer: ...

    def table(self, name: Table) -> Floats: ...

    def embed(self, tokens: Sequence[int]) -> Floats: ...

    def logits(self, hidden: Floats, among: Sequence[int] | None = None) -> Floats: ...

    def run(self, graph: Graph, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """One pass through a stateless graph; `networks.py` and `heads.py` define them."""

    def empty_cache(self) -> Cache: ...

    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        """The decoder's last hidden states for `embeddings` [tokens, width], and the longer cache."""
