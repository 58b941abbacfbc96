"""The ONNX Runtime engine. Nothing here imports torch or transformers."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from oncue.backends.base import Cache, Graph, Prefiller, Table, TextModel
from oncue.bundle import Bundle
from oncue_device.arrays import Floats

_THREADS = min(os.cpu_count() or 1, 4)  # leaves a larger machine's other cores to its user


class Runner(Protocol):
    """One graph, loaded."""

    last_ms: float

    @property
    def input_shapes(self) -> list[Sequence[Any]]: ...

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]: ...


Loader = Callable[[Path], Runner]


class LoadedGraph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = _THREADS
        options.enable_mem_pattern = False  # a plan is kept for every input shape ever seen, and lengths keep changing
        # Each graph has a pool of its own, which must not spin while another graph runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._names = [value.name for value in self._session.get_inputs()]
        self.input_shapes: list[Sequence[Any]] = [value.shape for value in self._session.get_inputs()]
        self.last_ms = 0.0

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        began = time.perf_counter()
        outputs: list[NDArray[Any]] = self._session.run(None, dict(zip(self._names, inputs, strict=True)))
        self.last_ms = 1000 * (time.perf_counter() - began)
        return outputs


class OnnxBackend:
    def __init__(self, bundle: Bundle, loader: Loader = LoadedGraph) -> None:
        self._bundle, self.config = bundle, bundle.config
        loaders = ThreadPoolExecutor(_THREADS)
        self._loading = cache(lambda name: loaders.submit(loader, bundle.graph(name)))

    def _session(self, name: str) -> Runner:
        return self._loading(name).result()

    def load_all(self) -> None:
        for name in sorted(self._bundle.manifest.graphs, key=lambda name: (name == "vision", name != "decoder")):
            self._loading(name)

    @property
    def prefiller(self) -> Prefiller | None:
        return None

    def tokenizer(self, model: TextModel) -> Tokenizer:
        return Tokenizer.from_file(str(self._bundle.path(f"tokenizers/{model}.json")))

    def table(self, name: Table) -> Floats:
        return np.asarray(np.load(self._bundle.path(f"tables/{name}.npy")))

    def _rows(self, graph: str, tokens: Sequence[int]) -> Floats:
        return self._session(graph)(np.array(tokens, np.int64))[0]

    def embed(self, tokens: Sequence[int]) -> Floats:
        return self._rows("embeddings", tokens)

    @cached_property
    def _whole_head(self) -> Floats:
        return self._rows("output_head", range(self.tokenizer("backbone").get_vocab_size()))

    def logits(self, hidden: Floats, among: Sequence[int] | None = None) -> Floats:
        return hidden @ (self._whole_head if among is None else self._rows("output_head", among)).T

    def run(self, graph: Graph, *inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        return self._session(graph)(*inputs)

    def empty_cache(self) -> Cache:
        shapes = [shape for shape in self._session("decoder").input_shapes if len(shape) == 4]
        return Cache(tuple(np.zeros((1, heads, 0, width), np.float32) for _, heads, _, width in shapes))

    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        hidden, *present = self._session("decoder")(embeddings[None], *cache.tensors)
        return hidden[0], Cache(tuple(present))
