"""Traces modules to ONNX files, each with a golden case from PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from transformers.exporters.configs import OnnxConfig
from transformers.exporters.exporter_onnx import OnnxExporter

from oncue.bundle import GRAPH_FILE, Manifest, Precision
from oncue_export.golden import write_case
from oncue_export.precision import save_graph

FREE = Dim.AUTO
TRACED_LENGTH, GOLDEN_LENGTH = 7, 9  # they differ, so that a golden case shows that the graph takes any


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder, self._graphs = folder, dict[str, Precision]()
        torch.manual_seed(0)

    def _path(self, folder: str, name: str) -> Path:
        (self._folder / folder).mkdir(parents=True, exist_ok=True)
        return self._folder / folder / name

    def graph(self, name: str, module: nn.Module, inputs: Callable[[int], dict[str, Any]], **free: Any) -> None:
        """`inputs` makes them at some length, and `free` names the axes that vary, for each input that has any."""
        path, traced = self._path(name, GRAPH_FILE), inputs(TRACED_LENGTH)
        settings = OnnxConfig(dynamic_shapes={n: free.get(n) for n in traced} if free else None, ort_fusions="cpu")
        exporter: Any = OnnxExporter()  # annotated for whole models, and happy with any module
        model = exporter.export_program(module.eval(), traced, settings)[0]
        for node in onnx_ir.traversal.RecursiveGraphIterator(model.graph):
            node.metadata_props.clear()  # stack traces, with this computer's paths
        save_graph(model, path)
        golden = inputs(GOLDEN_LENGTH)
        with torch.no_grad():
            outputs = [output.numpy() for output in module(**golden)]
        write_case(path, [tensor.numpy() for tensor in tree_leaves(golden)], outputs)
        self._graphs[name] = "fp32"

    def table(self, name: str, values: Tensor) -> None:
        np.save(self._path("tables", f"{name}.npy"), values.numpy())

    def tokenizer(self, name: str, tokenizer: Tokenizer) -> None:
        tokenizer.save(str(self._path("tokenizers", f"{name}.json")), pretty=False)

    def finish(self, **fields: Any) -> None:
        Manifest(graphs=self._graphs, **fields).write(self._folder)
