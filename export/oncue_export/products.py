"""A graph's matrix products in int8, with a scale for each token and for each column of weights.

That is twice as fast on long inputs as a scale for each small block, but one outlier would cost its whole token its
precision. So tokens and weights are first rotated alike, which spreads outliers and leaves the product as it was.
With ONNX Runtime's own dynamic quantiser, where all tokens share a scale, Whisper makes up twice as many words.
"""

from collections.abc import Mapping
from functools import cache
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


def to_int8(model: onnx.ModelProto, tables: Mapping[str, TensorProto]) -> None:
    """Rewrites each MatMul whose weights are among the `tables`."""
    graph, nodes = model.graph, list[onnx.NodeProto]()

    def constant(name: str, values: NDArray[Any]) -> str:
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def add(operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    @cache
    def rotation(size: int) -> tuple[str, str]:
        return constant(f"rotation{size}", _hadamard(size)), constant(f"rows{size}", np.array([-1, size], np.int64))

    @cache
    def shared() -> tuple[str, str, str]:
        if _CONTRIB not in model.opset_import:
            model.opset_import.append(_CONTRIB)
        values = np.array([-1], np.int64), np.array(1 / _LEVELS, np.float32), np.array(_LEVELS + 1, np.uint8)
        return constant("int8.axis", values[0]), constant("int8.step", values[1]), constant("int8.zero", values[2])

    @cache
    def quantised(name: str, size: int) -> tuple[str, str]:
        """The tokens' bytes, and the largest value of each."""
        (matrix, rows), (axis, step, zero), shape = rotation(size), shared(), add("Shape", [name], f"{name}.shape")
        blocks = add("MatMul", [add("Reshape", [name, rows], f"{name}.blocks"), matrix], f"{name}.mixed")
        rotated = add("Reshape", [blocks, shape], f"{name}.rotated")
        peaks = add("ReduceMax", [add("Abs", [rotated], f"{name}.sizes"), axis], f"{name}.peaks")
        levelled = add("Div", [rotated, peaks], f"{name}.levelled")
        return add("QuantizeLinear", [levelled, step, zero], f"{name}.bytes"), peaks

    @cache
    def stored(name: str, size: int) -> tuple[str, str]:
        whole = numpy_helper.to_array(tables[name])
        weights, scales = _rounded((_hadamard(size) @ whole.reshape(-1, size, whole.shape[1])).reshape(whole.shape))
        return constant(f"{name}.bytes", weights), constant(f"{name}.columns", scales)

    varying = {value.name for value in graph.input}  # the rest is worked out once, on loading, if it is left alone
    for node in graph.node:
        varying.update([] if varying.isdisjoint(node.input) else node.output)
        table = tables.get(node.input[1]) if node.op_type == "MatMul" and node.input[0] in varying else None
        if table is None or len(table.dims) != 2:
            nodes.append(node)
            continue
        size, (output,), (_, step, zero) = gcd(table.dims[0], _ROTATED), node.output, shared()
        (tokens, peaks), (weights, scales) = quantised(node.input[0], size), stored(table.name, size)
        inputs = [tokens, weights, step, scales, zero]
        add("Mul", [add("MatMulIntegerToFloat", inputs, f"{output}.unit", domain=_CONTRIB.domain), peaks], output)
    del graph.node[:]
    graph.node.extend(nodes)
