"""Traces the networks and an adapter to ONNX files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn
from torch.export import Dim
from transformers.exporters.configs import OnnxConfig
from transformers.exporters.exporter_onnx import OnnxExporter

from oncue import compact
from oncue.adapter import Adapter
from oncue.backends.base import TextModel
from oncue.backends.heads import Heads
from oncue.backends.networks import Networks
from oncue.policy.goal import HINTS

Report = Callable[[str], None]
_FREE = Dim.AUTO


def _trace(module: nn.Module, path: Path, inputs: dict[str, Any], free: dict[str, Any]) -> None:
    """`free` names the axes whose length varies, for each input that has any."""
    shapes = {name: free.get(name) for name in inputs} if free else None
    exporter: Any = OnnxExporter()  # annotated for whole models, and happy with any module
    program, _ = exporter.export_program(module.eval(), inputs, OnnxConfig(dynamic_shapes=shapes, ort_fusions="cpu"))
    exporter.save_program(program, path)


def _quantise(path: Path) -> None:
    """Whisper keeps its accuracy in int8; the backbone's decoder does not, and stays fp32."""
    model = onnx.load(path)
    del model.graph.value_info[:]  # the fusions leave stale shapes, which the quantiser rejects
    quantize_dynamic(
        model,
        path,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,  # full-range products overflow on CPUs without VNNI
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    path.with_name(f"{path.name}.data").unlink()


def export_models(folder: Path, report: Report) -> None:
    report("fetching the models")
    networks = Networks()
    for model in get_args(TextModel):
        networks.tokenizer(model).save(str(folder / f"{model}.tokenizer.json"))
    for table in ("embeddings", "output_head", "mel_filters"):
        np.save(folder / f"{table}.npy", getattr(networks, table).numpy())

    report("1/4 speech recogniser")
    mel = torch.zeros(1, 80, compact.RECOGNISER_CONTEXT_S * 100)
    _trace(networks.speech_encoder, folder / "speech_encoder.onnx", {"mel": mel}, {})
    audio = [tensor.contiguous() for tensor in networks.speech_encoder(mel)]
    _trace(
        networks.speech_decoder,
        folder / "speech_decoder.onnx",
        {"tokens": torch.zeros(1, 7, dtype=torch.int64), "rows": torch.arange(3), "audio": audio},
        {"tokens": {1: _FREE}, "rows": {0: _FREE}, "audio": [None] * len(audio)},
    )
    _quantise(folder / "speech_encoder.onnx")
    _quantise(folder / "speech_decoder.onnx")

    report("2/4 sentence encoder")
    tokens = torch.ones(3, 7, dtype=torch.int64)
    both = {0: _FREE, 1: _FREE}
    inputs = {"tokens": tokens, "mask": tokens.clone()}
    _trace(networks.sentence, folder / "sentence.onnx", inputs, {"tokens": both, "mask": both})

    report("3/4 vision encoder")
    pixels = torch.zeros(1, 3, compact.SCREEN_TILE, compact.SCREEN_TILE)
    _trace(networks.vision, folder / "vision.onnx", {"pixels": pixels}, {"pixels": {2: _FREE, 3: _FREE}})

    report("4/4 decoder")
    past = networks.decoder.past(11)
    _trace(
        networks.decoder,
        folder / "decoder.onnx",
        {"embeddings": networks.embeddings[None, :5].clone(), "past": past},
        {"embeddings": {1: _FREE}, "past": [{2: _FREE}] * len(past)},
    )


def export_adapter(folder: Path, adapter: Adapter, report: Report) -> None:
    report("adapter")
    heads = Heads.load(adapter)
    for table in ("projection", "background"):
        np.save(folder / f"{table}.npy", getattr(heads, table).numpy())
    _trace(heads.focus, folder / "focus.onnx", {"features": torch.zeros(1, len(heads.focus.mean))}, {})
    inputs = {
        "states": torch.zeros(1, 20, adapter.config.sentence_width),
        "hints": torch.zeros(1, 20, HINTS),
        "mask": torch.ones(1, 20, dtype=torch.int64),
    }
    _trace(heads.tagger, folder / "tagger.onnx", inputs, {name: {1: _FREE} for name in inputs})
