"""Stores a traced graph's weights in fewer bits. Its inputs and outputs stay fp32."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
import onnx
import onnx_ir
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx_ir.passes.common import RemoveUnusedNodesPass

from oncue.backends.onnx import LoadedGraph
from oncue.bundle import GRAPH_FILE, Manifest, Precision
from oncue_device.errors import InputError
from oncue_export import products
from oncue_export.golden import read_case, write_case

Precisions = Mapping[str, Precision]

# What a run of `compact` uses. The sentence encoder stays whole, since thresholds lie on its cosines.
FOR_RUNS: Precisions = dict.fromkeys(
    ("speech_encoder", "speech_decoder", "entailment", "embeddings", "output_head", "decoder", "vision"), "int8"
)
ADAPTER_GRAPHS = ("focus", "tagger")  # small, and always fp32

_LARGE = 60_000  # values; smaller tensors are left alone
_BLOCK = 32  # weights that share a scale
_INT8_PRODUCTS = 4  # MatMulNBits's accuracy level; with fp32 products it is ten times slower
_ONE_FILE_BYTES = 1.5e9  # protobuf holds 2 GB at most


def for_phones(graphs: Precisions, is_shipped: bool) -> dict[str, Precision]:
    """The smallest that agree with PyTorch.

    An int4 sentence encoder misreads one goal in twenty, and an int4 decoder tips a tuned adapter's closer calls.
    """
    finer = {"sentence"} if is_shipped else {"sentence", "decoder"}
    return {name: "fp32" if name in ADAPTER_GRAPHS else "int8" if name in finer else "int4" for name in graphs}


def read_choices(choices: Iterable[str], graphs: Iterable[str]) -> dict[str, Precision]:
    """Each is a precision for all the `graphs`, or GRAPH=PRECISION. Later ones win."""
    frozen, chosen = [name for name in graphs if name not in ADAPTER_GRAPHS], dict[str, Precision]()
    for choice in (part for listed in choices for part in listed.lower().split(",")):
        name, _, precision = (word.strip() for word in choice.rpartition("="))
        if precision not in get_args(Precision):
            raise InputError(f"There is no precision {precision!r}. Use one of: {', '.join(get_args(Precision))}.")
        if name and name not in frozen:
            raise InputError(f"No precision can be set for {name!r}. Choose among: {', '.join(frozen) or 'nothing'}.")
        chosen |= dict.fromkeys([name] if name else frozen, cast(Precision, precision))
    return chosen


def save_graph(model: onnx_ir.Model, path: Path) -> None:
    size = sum(value.const_value.nbytes for value in model.graph.initializers.values() if value.const_value)
    onnx_ir.save(model, path, external_data=f"{path.name}.data" if size > _ONE_FILE_BYTES else None)


def convert(traced: Path, path: Path, precision: Precision) -> None:
    """Its golden outputs are what it gives here, for the traced graph's golden inputs."""
    path.parent.mkdir(parents=True)
    model = onnx.load(traced)
    del model.graph.value_info[:]  # the fusions leave stale shapes, which the quantisers reject
    if precision == "fp16":
        _halve(model.graph)
    else:
        _untie(model.graph)
        _quantise_lookups(model.graph)
        if precision == "int4":
            model = _to_int4(model)
        else:
            products.to_int8(model, _large(model.graph))
    converted = onnx_ir.from_proto(model)
    RemoveUnusedNodesPass()(converted)  # and the weights that were replaced
    save_graph(converted, path)
    inputs, _ = read_case(traced)
    write_case(path, inputs, LoadedGraph(path)(*inputs))


def quantise_for_runs(traced: Path, folder: Path) -> None:
    """A family's backbone is left whole, since only `agent export` measures what a precision does to it."""
    manifest = Manifest.read(traced)
    if manifest.layout is None:
        graphs = {name: FOR_RUNS[name] for name in manifest.graphs if name in FOR_RUNS}
        for name, precision in graphs.items():
            convert(traced / name / GRAPH_FILE, folder / name / GRAPH_FILE, precision)
        Manifest(graphs=graphs).write(folder)


def _large(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    return {t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT and np.prod(t.dims) >= _LARGE}


def _store(tensor: TensorProto, values: NDArray[Any], name: str) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values, name))


def _halve(graph: onnx.GraphProto) -> None:
    """They are widened again on loading: CPUs have few fp16 operators, and these decoders overflow in them."""
    for name, tensor in _large(graph).items():
        _store(tensor, numpy_helper.to_array(tensor).astype(np.float16), f"{name}.fp16")
        graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))


def _untie(graph: onnx.GraphProto) -> None:
    """Whisper's output layer is a Gemm on its embeddings. Each quantiser wants a table of its own."""
    tables = _large(graph)
    for node in graph.node:
        is_transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
        if node.op_type == "Gemm" and len(node.input) == 2 and node.input[1] in tables and is_transposed:
            _store(graph.initializer.add(), numpy_helper.to_array(tables[node.input[1]]).T, f"{node.input[1]}.T")
            node.CopyFrom(helper.make_node("MatMul", [node.input[0], f"{node.input[1]}.T"], node.output, node.name))


def _quantise_lookups(graph: onnx.GraphProto) -> None:
    """To int8 with a scale for each row. Only the rows that are asked for get widened."""
    tables, uses = _large(graph), [name for node in graph.node for name in node.input]
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type != "Gather" or node.input[0] not in tables or uses.count(node.input[0]) > 1:
            continue
        (name, tokens), (rows,) = node.input, node.output
        values = numpy_helper.to_array(tables[name])
        scales = np.maximum(np.abs(values).max(1, keepdims=True), 1e-12) / np.float32(127)
        _store(tables[name], np.round(values / scales).astype(np.int8), name)
        _store(graph.initializer.add(), scales, f"{name}.scales")
        node.output[0] = f"{rows}.int8"
        for later in (
            helper.make_node("Mul", [f"{rows}.wide", f"{rows}.scales"], [rows]),
            helper.make_node("Gather", [f"{name}.scales", tokens], [f"{rows}.scales"]),
            helper.make_node("Cast", [f"{rows}.int8"], [f"{rows}.wide"], to=TensorProto.FLOAT),
        ):
            graph.node.insert(index + 1, later)


def _to_int4(model: onnx.ModelProto) -> Any:
    """A scale for each few values, of weights and of activations, confines a decoder's outliers to their block."""
    from onnxruntime.quantization import matmul_nbits_quantizer

    logging.getLogger().setLevel(logging.WARNING)  # that import turns every library's chatter on
    matmul_nbits_quantizer.logger.setLevel(logging.ERROR)
    quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(
        model, 4, _BLOCK, is_symmetric=True, accuracy_level=_INT8_PRODUCTS
    )
    quantiser.process()
    return quantiser.model.model
