"""A graph's matrix products in int8, with a scale for each token and for each column of weights.

That is twice as fast on long inputs as a scale for each small block, but one outlier would cost its whole token its
precision. So tokens and weights are first rotated alike, which spreads outliers and leaves the product as it was.
With ONNX Runtime's own dynamic quantiser, where all tokens share a scale, Whisper makes up twice as many words.
"""

from collections.abc import Mapping
from math import gcd
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

_ROTATED = 64  # values that are mixed at a time; more cost time and gain nothing
_LEVELS = 127
_CONTRIB = helper.make_opsetid("com.microsoft", 1)


def _hadamard(size: int) -> NDArray[np.float32]:
    """It is its own inverse."""
    indices = np.arange(size)
    return np.asarray((-1.0) ** np.bitwise_count(indices[:, None] & indices) / np.sqrt(size), np.float32)


def _rounded(weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Without VNNI, a CPU adds each two neighbours' products in 16 bits, so their sum must be in range too."""
    pairs = weights[:-1:2] + weights[1::2]
    scales = np.maximum(np.abs(weights).max(0), np.abs(pairs).max(0, initial=1e-12)) / np.float32(_LEVELS)
    return np.round(weights / scales).astype(np.int8), scales


class _Builder:
    """Nodes and constants go by name, so what several products share is there once."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[str, ...], onnx.NodeProto] = {}
        self.constants: dict[str, NDArray[Any]] = {}

    def keep(self, node: onnx.NodeProto) -> None:
        self.nodes[tuple(node.output)] = node

    def _add(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.keep(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, name: str, values: NDArray[Any]) -> str:
        self.constants[name] = values
        return name

    def _levelled(self, tokens: str, size: int) -> tuple[str, str]:
        """The rotated tokens, each over its largest value, and those values."""
        add, constant = self._add, self._constant
        matrix = constant(f"rotation{size}", _hadamard(size))
        rows, axis = constant(f"rows{size}", np.array([-1, size])), constant("int8.axis", np.array([-1]))
        blocks = add("MatMul", [add("Reshape", [tokens, rows], f"{tokens}.blocks"), matrix], f"{tokens}.mixed")
        rotated = add("Reshape", [blocks, add("Shape", [tokens], f"{tokens}.shape")], f"{tokens}.rotated")
        peaks = add("ReduceMax", [add("Abs", [rotated], f"{tokens}.sizes"), axis], f"{tokens}.peaks")
        return add("Div", [rotated, peaks], f"{tokens}.levelled"), peaks

    def _stored(self, table: TensorProto, size: int) -> tuple[str, str]:
        whole = numpy_helper.to_array(table)
        weights, scales = _rounded((_hadamard(size) @ whole.reshape(-1, size, whole.shape[1])).reshape(whole.shape))
        return self._constant(f"{table.name}.bytes", weights), self._constant(f"{table.name}.columns", scales)

    def multiply(self, tokens: str, table: TensorProto, output: str) -> None:
        size = gcd(table.dims[0], _ROTATED)
        (levelled, peaks), (weights, scales) = self._levelled(tokens, size), self._stored(table, size)
        step = self._constant("int8.step", np.array(1 / _LEVELS, np.float32))
        zero = self._constant("int8.zero", np.array(_LEVELS + 1, np.uint8))
        inputs = [self._add("QuantizeLinear", [levelled, step, zero], f"{tokens}.bytes"), weights, step, scales, zero]
        unit = self._add("MatMulIntegerToFloat", inputs, f"{output}.unit", domain=_CONTRIB.domain)
        self._add("Mul", [unit, peaks], output)


def to_int8(model: onnx.ModelProto, tables: Mapping[str, TensorProto]) -> None:
    """Rewrites each MatMul whose weights are among the `tables`."""
    graph, built = model.graph, _Builder()
    varying = {value.name for value in graph.input}  # the rest is worked out once, on loading, if it is left alone
    for node in graph.node:
        varying.update([] if varying.isdisjoint(node.input) else node.output)
        table = tables.get(node.input[1]) if node.op_type == "MatMul" and node.input[0] in varying else None
        if table is None or len(table.dims) != 2:
            built.keep(node)
        else:
            built.multiply(node.input[0], table, node.output[0])
    del graph.node[:]
    graph.node.extend(built.nodes.values())
    graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in built.constants.items())
    if built.constants and _CONTRIB not in model.opset_import:
        model.opset_import.append(_CONTRIB)
