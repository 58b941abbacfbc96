"""Traces the networks and an adapter to ONNX files, each with a golden case."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from transformers.exporters.configs import OnnxConfig
from transformers.exporters.exporter_onnx import OnnxExporter

from oncue import compact
from oncue.adapter import Adapter
from oncue.backends.base import TextModel
from oncue.backends.heads import Heads
from oncue.backends.networks import Networks
from oncue.backends.onnx import Session
from oncue.backends.tuning import merge, tune
from oncue.bundle import GRAPH_FILE, Fingerprint, Manifest
from oncue.policy.goal import HINTS
from oncue_export.golden import write_case

Report = Callable[[str], None]
_FREE = Dim.AUTO
_TRACED, _GOLDEN = 7, 9  # lengths; they differ, so that a golden case shows that the graph takes any
# Of a golden output's largest value. Engines round differently, and in int8 a rounding can change a whole step.
_FP32_TOLERANCE, _INT8_TOLERANCE = 1e-3, 0.1


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder, self._tolerances = folder, dict[str, float]()
        torch.manual_seed(0)

    def graph(
        self,
        name: str,
        module: nn.Module,
        inputs: Callable[[int], dict[str, Any]],
        free: dict[str, Any],
        int8: bool = False,
    ) -> None:
        """`inputs` makes them at some length, and `free` names the axes that vary, for each input that has any."""
        path, traced = self._folder / name / GRAPH_FILE, inputs(_TRACED)
        path.parent.mkdir()
        settings = OnnxConfig(dynamic_shapes={n: free.get(n) for n in traced} if free else None, ort_fusions="cpu")
        exporter: Any = OnnxExporter()  # annotated for whole models, and happy with any module
        exporter.save_program(exporter.export_program(module.eval(), traced, settings)[0], path)
        golden = inputs(_GOLDEN)
        given = [tensor.numpy() for tensor in tree_leaves(golden)]
        if int8:
            _quantise(path)
        with torch.no_grad():
            outputs = Session(path)(*given) if int8 else [output.numpy() for output in module(**golden)]
        write_case(path, given, outputs)
        self._tolerances[name] = _INT8_TOLERANCE if int8 else _FP32_TOLERANCE

    def table(self, name: str, values: Tensor) -> None:
        (self._folder / "tables").mkdir(exist_ok=True)
        np.save(self._folder / "tables" / f"{name}.npy", values.numpy())

    def finish(self, sources: dict[str, str], adapter: Adapter | None = None) -> None:
        paths = sorted(path for path in self._folder.rglob("*") if path.is_file())
        files = {path.relative_to(self._folder).as_posix(): Fingerprint.of(path) for path in paths}
        config, sha256 = (adapter.config, adapter.sha256) if adapter else (None, None)
        manifest = Manifest(
            sources=sources, adapter=config, adapter_sha256=sha256, tolerances=self._tolerances, files=files
        )
        manifest.write(self._folder)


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


def _tokens(*shape: int) -> Tensor:
    return torch.randint(1000, 5000, shape)


def _decoder(writer: _Writer, networks: Networks) -> None:
    def inputs(length: int) -> dict[str, Any]:
        with torch.no_grad():
            _, *past = networks.decoder(networks.embeddings[_tokens(1, length + 4)], networks.decoder.past(0))
        return {"embeddings": networks.embeddings[_tokens(1, length - 2)], "past": [p.contiguous() for p in past]}

    free = {"embeddings": {1: _FREE}, "past": [{2: _FREE}] * len(networks.decoder.past(0))}
    writer.graph("decoder", networks.decoder, inputs, free)


def export_models(folder: Path, report: Report) -> None:
    report("fetching the models")
    networks, writer = Networks(), _Writer(folder)
    (folder / "tokenizers").mkdir()
    for model in get_args(TextModel):
        networks.tokenizer(model).save(str(folder / "tokenizers" / f"{model}.json"))
    for table in ("embeddings", "output_head", "mel_filters"):
        writer.table(table, getattr(networks, table))

    report("1/4 speech recogniser")
    mel = 0.3 * torch.randn(1, 80, compact.RECOGNISER_CONTEXT_S * 100)
    writer.graph("speech_encoder", networks.speech_encoder, lambda _: {"mel": mel}, {}, int8=True)
    audio = [tensor.contiguous() for tensor in networks.speech_encoder(mel)]
    # Words that repeat, so that no rounding changes the likeliest next token.
    opening = networks.tokenizer("recogniser").encode(" so" * _GOLDEN).ids
    writer.graph(
        "speech_decoder",
        networks.speech_decoder,
        lambda n: {"tokens": torch.tensor([opening[:n]]), "rows": torch.arange(n - 3, n), "audio": audio},
        {"tokens": {1: _FREE}, "rows": {0: _FREE}, "audio": [None] * len(audio)},
        int8=True,
    )

    report("2/4 text encoders")
    both = {0: _FREE, 1: _FREE}
    writer.graph(
        "sentence",
        networks.sentence,
        lambda n: {"tokens": _tokens(n // 2, n), "mask": torch.ones(n // 2, n, dtype=torch.int64)},
        {"tokens": both, "mask": both},
    )
    writer.graph("entailment", networks.entailment, lambda n: {"tokens": _tokens(1, n)}, {"tokens": {1: _FREE}})

    report("3/4 vision encoder")
    sides = {_TRACED: compact.SCREEN_TILE, _GOLDEN: compact.CLIP_TILE}
    writer.graph(
        "vision",
        networks.vision,
        lambda n: {"pixels": torch.rand(1, 3, sides[n], sides[n])},
        {"pixels": {2: _FREE, 3: _FREE}},
    )

    report("4/4 decoder")
    _decoder(writer, networks)
    # A cached file lies in a folder that is named for its revision.
    configs = {
        name: Path(hf_hub_download(name, "config.json", local_files_only=True)) for name in networks.sources.values()
    }
    writer.finish({name: path.parent.name for name, path in configs.items()})


def export_adapter(folder: Path, adapter: Adapter, models: Path, report: Report) -> None:
    report("adapter")
    heads, writer = Heads.load(adapter), _Writer(folder)
    for table in ("projection", "background"):
        writer.table(table, getattr(heads, table))
    mean, deviation = heads.focus.mean, heads.focus.deviation
    writer.graph("focus", heads.focus, lambda _: {"features": mean + deviation * torch.randn(1, len(mean))}, {})

    def goal(length: int) -> dict[str, Any]:
        states, hints = (torch.randn(1, 3 * length, width) for width in (compact.SENTENCE_WIDTH, HINTS))
        return {"states": states, "hints": hints, "mask": torch.ones(1, 3 * length, dtype=torch.int64)}

    writer.graph("tagger", heads.tagger, goal, {name: {1: _FREE} for name in ("states", "hints", "mask")})
    if adapter.config.tuning:
        report("its decoder (about a minute)")
        networks = Networks()
        tune(networks.decoder, adapter.config.tuning, heads.tuned)
        merge(networks.decoder)
        _decoder(writer, networks)
    writer.finish(Manifest.read(models).sources, adapter)
