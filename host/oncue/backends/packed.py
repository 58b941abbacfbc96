"""The media encoders' attention as one kernel a layer. The stock one launches one for each of a hundred windows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn
from transformers import AttentionInterface

_NAME = "oncue_flash"  # for a name with "flash" in it, an encoder passes its windows' bounds instead of looping


def _attend(module: object, query: Tensor, key: Tensor, value: Tensor, **given: Any) -> tuple[Any, None]:
    query, key, value = (part[0].transpose(0, 1).contiguous() for part in (query, key, value))
    bounds, longest = given["cu_seq_lens_q"].int(), given["max_length_q"]
    return varlen_attn(query, key, value, bounds, bounds, longest, longest, scale=given["scaling"]), None


AttentionInterface.register(_NAME, _attend)


def can_pack(model: Any) -> bool:
    is_built = torch.backends.cuda.is_flash_attention_available() and model.dtype == torch.bfloat16
    return bool(is_built and model.device.type == "cuda" and torch.cuda.get_device_capability(model.device) >= (8, 0))


@contextmanager
def packed_attention(model: Any) -> Iterator[None]:
    """`set_attn_implementation` would take the name for a package's, and look for that."""
    parts = [part for name in ("visual", "audio_tower") if (part := getattr(model, name, None)) and can_pack(model)]
    stock = [part.config._attn_implementation for part in parts]
    for part in parts:
        part.config._attn_implementation = _NAME
    try:
        yield
    finally:
        for part, name in zip(parts, stock, strict=True):
            part.config._attn_implementation = name
