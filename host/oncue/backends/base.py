"""What the policy and the senses need from an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray
from tokenizers import Tokenizer

from oncue.adapter import AdapterConfig
from oncue.families import Family, Medium
from oncue_device.arrays import Floats

Graph = Literal["vision", "audio", "sentence", "entailment", "speech_encoder", "speech_decoder", "focus", "tagger"]
Table = Literal["mel_filters", "audio_filters", "projection", "background"]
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


class Turn(NamedTuple):
    """A prompt for a family's model. Pictures are sized in whole tokens, and a clip has an even number of frames."""

    system: str
    parts: list[tuple[Medium | Literal["text"], Any]]


class Prefill(NamedTuple):
    ids: list[int]
    projected: Floats  # the last hidden states
    cache: Cache
    given: dict[str, Any]  # what reached the stock decoder, to run it again in training


class Prefiller(Protocol):
    """How an engine reads a family's prompt."""

    @property
    def family(self) -> Family: ...

    @property
    def token_side(self) -> int:
        """In pixels."""

    @property
    def end(self) -> int: ...

    @property
    def pads(self) -> Mapping[Medium, int]:
        """The tokens that stand for media."""

    def prefill(self, turn: Turn, projection: Floats) -> Prefill: ...


class Backend(Protocol):
    @property
    def prefiller(self) -> Prefiller | None:
        """None for the compact model."""

    @property
    def config(self) -> AdapterConfig: ...

    def load_all(self) -> None:
        """Starts on every network. Otherwise each loads when it is first used."""

    def tokenizer(self, model: TextModel) -> Tokenizer: ...

    def table(self, name: Table) -> Floats: ...

    def embed(self, tokens: Sequence[int]) -> Floats: ...

    def logits(self, hidden: Floats, among: Sequence[int] | None = None) -> Floats: ...

    def run(self, graph: Graph, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """One pass through a stateless graph; `networks.py` and `heads.py` define them."""

    def empty_cache(self) -> Cache: ...

    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        """The decoder's last hidden states for `embeddings` [tokens, width], and the longer cache."""
