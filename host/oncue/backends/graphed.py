"""The decoder's short passes as CUDA graphs. Run eagerly, they spend their time launching small kernels."""

import gc
import threading
from collections.abc import Callable
from functools import lru_cache
from math import ceil

import torch
from torch import Tensor

from oncue.backends.base import Cache
from oncue.backends.networks import Decoder

MAX_TOKENS = 32  # in a pass; reading the weights is its cost, so padding to this is nearly free
_BLOCK = 1024  # a graph serves every cache up to its size, which is a multiple of this

Work = Callable[..., tuple[Tensor, ...]]
Record = Callable[[Work, tuple[Tensor, ...]], Callable[[], tuple[Tensor, ...]]]


def record_on_gpu(work: Work, buffers: tuple[Tensor, ...]) -> Callable[[], tuple[Tensor, ...]]:
    """Does the work again on whatever the buffers then hold, overwriting its last outputs."""
    gc.collect()  # or an old graph might be freed during the capture, which would spoil it
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(buffers[0].device)
    torch.cuda.synchronize(stream.device)
    with torch.cuda.stream(stream):
        work(*buffers)  # libraries allocate on their first call, which a capture does not allow
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = work(*buffers)

    def replay() -> tuple[Tensor, ...]:
        graph.replay()
        return outputs

    return replay


class GraphedDecoder:
    """For a decoder whose weights stay as and where they are."""

    def __init__(self, decoder: Decoder, record: Record = record_on_gpu) -> None:
        self._decoder, self._record, self._in_use = decoder, record, threading.Lock()
        self._graph = lru_cache(4)(self._new_graph)

    def _new_graph(self, capacity: int) -> tuple[tuple[Tensor, ...], Callable[[], tuple[Tensor, ...]]]:
        past = torch.stack(self._decoder.past(capacity))
        embeddings = past.new_zeros(1, MAX_TOKENS, self._decoder.config.hidden_size)
        buffers = embeddings, past, *(past.new_zeros((), dtype=torch.long) for _ in range(2))
        return buffers, self._record(self._padded_pass, buffers)

    def _padded_pass(self, embeddings: Tensor, past: Tensor, length: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Hidden states, and the new keys and values. Every shape is fixed, so what varies comes as a tensor."""
        capacity = past.shape[3]
        columns, rows = (torch.arange(count, device=past.device) for count in (capacity + MAX_TOKENS, MAX_TOKENS))
        is_hidden = ((columns >= length) & (columns < capacity)) | (columns > capacity + rows[:, None])
        mask = is_hidden.to(past.dtype) * torch.finfo(past.dtype).min
        hidden, *present = self._decoder(embeddings, list(past), mask[None, None], (length + shift + rows)[None])
        return hidden, torch.stack([tensor[:, :, capacity:] for tensor in present])

    def extend(self, cache: Cache, given: Tensor) -> tuple[Tensor, ...]:
        """As the decoder's own pass, for at most `MAX_TOKENS`."""
        count, earlier = given.shape[1], torch.stack(cache.tensors)
        with self._in_use:
            (embeddings, past, length, shift), replay = self._graph(ceil(len(cache) / _BLOCK) * _BLOCK)
            embeddings[:, :count], past[..., : len(cache), :] = given, earlier
            length.fill_(len(cache))
            shift.fill_(cache.shift)
            hidden, new = replay()
            return hidden[:, :count].clone(), *torch.cat([earlier, new[..., :count, :]], 3)
