"""Golden inputs and outputs, in the layout that ONNX's own test runner reads."""

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

Arrays = Sequence[NDArray[Any]]
_CASE = "test_data_set_0"


def write_case(graph: Path, inputs: Arrays, outputs: Arrays) -> None:
    declared = onnx.load(graph, load_external_data=False).graph
    (graph.parent / _CASE).mkdir()
    for sort, values, arrays in (("input", declared.input, inputs), ("output", declared.output, outputs)):
        for number, (value, array) in enumerate(zip(values, arrays, strict=True)):
            onnx.save_tensor(numpy_helper.from_array(array, value.name), graph.parent / _CASE / f"{sort}_{number}.pb")


def largest_error(outputs: Arrays, wanted: Arrays) -> float:
    """As a share of that output's largest value."""
    gaps = [np.abs(got - want).max() / max(np.abs(want).max(), 1e-9) for got, want in zip(outputs, wanted, strict=True)]
    return float(np.nan_to_num(gaps, nan=1e9, posinf=1e9).max())


def read_case(graph: Path) -> tuple[Arrays, Arrays]:
    def read(sort: str) -> Arrays:
        paths = takewhile(Path.exists, (graph.parent / _CASE / f"{sort}_{number}.pb" for number in count()))
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]

    return read("input"), read("output")
