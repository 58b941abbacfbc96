"""The int8 matrix products, on ONNX Runtime's own kernels."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from oncue.backends.onnx import LoadedGraph
from oncue_export.golden import write_case
from oncue_export.precision import convert

random = np.random.default_rng(0)


@pytest.fixture
def converted(tmp_path):
    """Of tokens times the weights, and of a constant times them."""

    def make(weights):
        given = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "n", len(weights)])
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("out", "fixed")]
        nodes = [helper.make_node("MatMul", [a, "weights"], [b]) for a, b in (("tokens", "out"), ("ones", "fixed"))]
        ones = np.ones((1, len(weights)), np.float32)
        constants = [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(ones, "ones")]
        graph, traced = helper.make_graph(nodes, "product", [given], outputs, constants), tmp_path / "model.onnx"
        onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)]), traced)
        write_case(traced, [ones[None]], LoadedGraph(traced)(ones[None]))
        convert(traced, tmp_path / "int8/model.onnx", "int8")
        return LoadedGraph(tmp_path / "int8/model.onnx")

    return make


def errors(got, wanted):
    return np.linalg.norm(got - wanted, axis=-1) / np.linalg.norm(wanted, axis=-1)


def test_outliers_cost_neither_their_own_token_nor_the_others_their_precision(converted):
    weights, tokens = (random.normal(size=size).astype(np.float32) for size in ((576, 128), (1, 6, 576)))
    weights[7], tokens[0, 0, 7] = 0, 100  # as in a decoder, the outlier's channel counts for little
    tokens[0, 1] *= 1e4
    tokens[0, 5] = 0
    run = converted(weights)
    got, fixed = run(tokens)
    assert all(1e-3 < error < 0.06 for error in errors(got[0, :5], tokens[0, :5] @ weights)) and not got[0, 5].any()
    np.testing.assert_allclose(run(tokens[:, 2:3])[0], got[:, 2:3], atol=1e-4)  # however a prompt is cut into passes
    assert errors(fixed, weights.sum(0)) < 1e-5


@pytest.mark.parametrize("width", [512, 516, 515])
def test_the_largest_products_do_not_overflow(converted, width):
    """A lone value in each block is rotated into one that is all at its peak."""
    tokens = (np.arange(width) % 64 == 0).astype(np.float32)[None, None]
    weights = np.repeat(tokens[0].T, 128, 1)
    assert errors(converted(weights)(tokens)[0], tokens @ weights) < 0.02
