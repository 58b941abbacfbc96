"""Which graphs each part of a model has, and what their inputs are like."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from oncue import compact
from oncue.adapter import AdapterConfig
from oncue.backends.base import TextModel
from oncue.backends.heads import Heads
from oncue.backends.native import NativeNetworks
from oncue.backends.networks import Networks
from oncue.backends.tuning import merge
from oncue.bundle import Manifest
from oncue.families.checkpoints import Checkpoint
from oncue.mel import HOP, log_mel
from oncue.models import Model
from oncue.policy.goal import HINTS
from oncue.senses.recogniser import no_past
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import InputError
from oncue_export import family_graphs
from oncue_export.samples import sample_speech
from oncue_export.tracing import FREE, GOLDEN_LENGTH, TRACED_LENGTH, Writer

_SENSES: tuple[TextModel, ...] = ("recogniser", "sentence", "entailment")


class _Rows(nn.Module):
    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(table)

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (self.table(tokens),)


def _tokens(*shape: int) -> Tensor:
    """Within any vocabulary."""
    return torch.randint(100, 250, shape)


def _revisions(names: Iterable[str]) -> dict[str, str]:
    """A cached file lies in a folder that is named for its revision."""
    return {name: Path(hf_hub_download(name, "config.json", local_files_only=True)).parent.name for name in names}


def export_senses(folder: Path) -> None:
    networks, writer = Networks(), Writer(folder)
    for model in _SENSES:
        writer.tokenizer(model, networks.tokenizer(model))
    writer.table("mel_filters", networks.mel_filters)
    _speech(writer, networks)
    both = {0: FREE, 1: FREE}
    writer.graph(
        "sentence",
        networks.sentence,
        lambda n: {"tokens": _tokens(n // 2, n), "mask": torch.ones(n // 2, n, dtype=torch.int64)},
        tokens=both,
        mask=both,
    )
    claim = networks.tokenizer("entailment").encode("We walked our old dog by the river.", "They mention pets.").ids
    writer.graph(
        "entailment",
        networks.entailment,
        lambda n: {"tokens": torch.tensor([claim[GOLDEN_LENGTH - n :]])},
        tokens={1: FREE},
    )
    writer.finish(sources=_revisions(networks.sources[model] for model in _SENSES))


def _speech(writer: Writer, networks: Networks) -> None:
    """On speech, since on noise one rounding can change all of Whisper's outputs."""
    samples, filters = sample_speech()[0], networks.mel_filters.numpy()

    def mel(length: int) -> Tensor:
        frames = 40 * length
        return torch.from_numpy(log_mel(samples[: frames * HOP - SAMPLE_RATE // 2], filters, frames))[None]

    def heard(length: int) -> dict[str, Any]:
        audio = [tensor.contiguous() for tensor in networks.speech_encoder(mel(length))]
        marks = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
        tokens = torch.tensor([networks.tokenizer("recogniser").encode(marks, add_special_tokens=False).ids])
        empty = torch.from_numpy(no_past([tensor.numpy() for tensor in audio]))
        while tokens.shape[1] < length:
            picked, _, past = networks.speech_decoder(tokens, torch.tensor([tokens.shape[1] - 1]), empty, audio)
            tokens = torch.cat([tokens, picked[None]], 1)
        past = past[:, :, :2].contiguous()
        return {"tokens": tokens[:, 2:], "rows": torch.arange(1, length - 2), "past": past, "audio": audio}

    writer.graph("speech_encoder", networks.speech_encoder, lambda n: {"mel": mel(n)}, mel={2: FREE})
    audio = [{3: FREE}, *[{3: FREE}, {2: FREE}] * len(networks.speech_encoder.readers)]
    free = {"tokens": {1: FREE}, "rows": {0: FREE}, "past": {2: FREE}, "audio": audio}
    writer.graph("speech_decoder", networks.speech_decoder, heard, **free)


def _decoder(writer: Writer, networks: Networks) -> None:
    def inputs(length: int) -> dict[str, Any]:
        with torch.no_grad():
            _, *past = networks.decoder(networks.embeddings[_tokens(1, length + 4)], networks.decoder.past(0))
        return {"embeddings": networks.embeddings[_tokens(1, length - 2)], "past": [p.contiguous() for p in past]}

    free = {"embeddings": {1: FREE}, "past": [{2: FREE}] * len(networks.decoder.past(0))}
    if isinstance(networks, NativeNetworks):
        family_graphs.export_decoder(writer, networks, inputs, free)
    else:
        writer.graph("decoder", networks.decoder, inputs, **free)


def export_backbone(folder: Path, checkpoint: Checkpoint | None) -> None:
    networks, writer = NativeNetworks(checkpoint) if checkpoint else Networks(), Writer(folder)
    writer.tokenizer("backbone", networks.tokenizer("backbone"))
    for name in ("embeddings", "output_head"):
        writer.graph(name, _Rows(getattr(networks, name)), lambda n: {"tokens": _tokens(n)}, tokens={0: FREE})
    _decoder(writer, networks)
    if isinstance(networks, NativeNetworks):
        layout = family_graphs.export_encoders(writer, networks)
        writer.finish(sources={networks.checkpoint.model_type: networks.fingerprint}, layout=layout)
        return
    sides = {TRACED_LENGTH: compact.SCREEN_TILE, GOLDEN_LENGTH: compact.CLIP_TILE}
    writer.graph(
        "vision", networks.vision, lambda n: {"pixels": torch.rand(1, 3, sides[n], sides[n])}, pixels={2: FREE, 3: FREE}
    )
    writer.finish(sources=_revisions([compact.BACKBONE]))


def export_adapter(folder: Path, model: Model, frozen: Manifest) -> None:
    config, checkpoint, adapter = AdapterConfig(), model.checkpoint, model.adapter
    if checkpoint:
        config = AdapterConfig(
            backbone=checkpoint.model_type, width=checkpoint.width, weights=frozen.sources[checkpoint.model_type]
        )
    if adapter and adapter.config.weights != config.weights:
        raise InputError(f"{adapter.path} was trained for other weights. Train one for {model.name}.")
    heads, writer = Heads.load(adapter) if adapter else Heads.untrained(config), Writer(folder)
    for table in ("projection", "background"):
        writer.table(table, getattr(heads, table))
    mean, deviation = heads.focus.mean, heads.focus.deviation
    writer.graph("focus", heads.focus, lambda _: {"features": mean + deviation * torch.randn(1, len(mean))})

    def goal(length: int) -> dict[str, Any]:
        states, hints = (torch.randn(1, 3 * length, width) for width in (compact.SENTENCE_WIDTH, HINTS))
        return {"states": states, "hints": hints, "mask": torch.ones(1, 3 * length, dtype=torch.int64)}

    writer.graph("tagger", heads.tagger, goal, **{name: {1: FREE} for name in ("states", "hints", "mask")})
    if heads.config.tuning:
        networks = model.in_torch().networks
        merge(networks.decoder)
        _decoder(writer, networks)
    writer.finish(sources=frozen.sources, adapter=heads.config, adapter_sha256=adapter.sha256 if adapter else None)
