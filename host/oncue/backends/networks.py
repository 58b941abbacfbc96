"""The frozen models as plain tensor functions. PyTorch runs these, and the ONNX bundle is traced from them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForImageTextToText,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DynamicCache,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)
from transformers.utils import logging

from oncue import compact
from oncue.backends.base import TextModel
from oncue.backends.whisper import SpeechDecoder, SpeechEncoder
from oncue_device.errors import InputError


class Vision(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.tower, self.connector = backbone.model.vision_model, backbone.model.connector

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """One square tile [1, 3, side, side] to its tokens [1, tokens, width]."""
        embeddings, stock_side = self.tower.embeddings, self.tower.embeddings.num_patches_per_side
        patches = embeddings.patch_embedding(pixels)
        side = patches.shape[-1]
        # The stock position lookup and pixel shuffle, in a form that traces for any side.
        steps = torch.arange(side, device=pixels.device) * stock_side // side
        positions = embeddings.position_embedding((steps[:, None] * stock_side + steps).flatten())
        hidden = self.tower.encoder(inputs_embeds=patches.flatten(2).transpose(1, 2) + positions)
        hidden = self.tower.post_layernorm(hidden.last_hidden_state)
        merge, width = self.connector.scale_factor, hidden.shape[-1]
        blocks = hidden.reshape(side // merge, merge, -1, merge * width).transpose(1, 2)
        return (self.connector.modality_projection(blocks.reshape(1, -1, merge * merge * width)),)


def keys_and_values(cache: Any) -> tuple[Tensor, ...]:
    return tuple(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


class Decoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.config = model, model.config

    def past(self, length: int) -> list[Tensor]:
        shape = (1, self.config.num_key_value_heads, length, self.model.layers[0].self_attn.head_dim)
        return [self.model.norm.weight.new_zeros(shape) for _ in range(2 * self.config.num_hidden_layers)]

    def prefill(self, given: Mapping[str, Any]) -> tuple[Tensor, ...]:
        """As `forward`, for a whole prompt in the stock decoder's own arguments."""
        arguments = {name: torch.from_numpy(v) if isinstance(v, np.ndarray) else v for name, v in given.items()}
        output = self.model(**arguments | {"use_cache": True})
        return output.last_hidden_state, *keys_and_values(output.cache)

    def forward(
        self, embeddings: Tensor, past: list[Tensor], mask: Tensor | None = None, positions: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Hidden states, then each layer's keys and values. `mask` and `positions` are for padded batches."""
        cache: Any = DynamicCache(config=self.config)
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        hidden = self.model(
            inputs_embeds=embeddings,
            cache=cache,
            attention_mask=mask,
            position_ids=positions,
            use_cache=True,
        ).last_hidden_state
        return hidden, *keys_and_values(cache)


class Sentence(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor]:
        """Token states [batch, tokens, width]."""
        return (self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state,)


class Classifier(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        """Each class's probability."""
        return (self.model(input_ids=tokens).logits.softmax(-1),)


def frozen(kind: Any, name: str, **placement: Any) -> Any:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model, loaded = kind.from_pretrained(name, output_loading_info=True, **{"dtype": torch.float32, **placement})
    if missing := sorted(loaded["missing_keys"]):  # which would be left random
        raise InputError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. Copy the whole model.")
    return model.eval().requires_grad_(False)


class Networks:
    """The compact model's pretrained parts, each loaded when first used."""

    sources: Mapping[str, str] = {
        "backbone": compact.BACKBONE,
        "recogniser": compact.RECOGNISER,
        "sentence": compact.SENTENCE_ENCODER,
        "entailment": compact.ENTAILMENT,
    }

    @cached_property
    def backbone(self) -> Any:
        return frozen(AutoModelForImageTextToText, compact.BACKBONE)

    @cached_property
    def whisper(self) -> Any:
        return frozen(WhisperForConditionalGeneration, compact.RECOGNISER)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.backbone.model.text_model)

    @cached_property
    def vision(self) -> Vision:
        return Vision(self.backbone)

    @cached_property
    def sentence(self) -> Sentence:
        return Sentence(frozen(AutoModel, compact.SENTENCE_ENCODER))

    @cached_property
    def entailment(self) -> Classifier:
        return Classifier(frozen(AutoModelForSequenceClassification, compact.ENTAILMENT))

    @cached_property
    def speech_encoder(self) -> SpeechEncoder:
        return SpeechEncoder(self.whisper)

    @cached_property
    def speech_decoder(self) -> SpeechDecoder:
        return SpeechDecoder(self.whisper)

    @cached_property
    def embeddings(self) -> Any:
        return self.backbone.get_input_embeddings().weight

    @cached_property
    def output_head(self) -> Any:
        return self.backbone.lm_head.weight

    @cached_property
    def mel_filters(self) -> Tensor:
        return torch.tensor(WhisperFeatureExtractor.from_pretrained(compact.RECOGNISER).mel_filters).float()

    def tokenizer(self, model: TextModel) -> Tokenizer:
        stock: Any = AutoTokenizer.from_pretrained(self.sources[model])
        tokenizer: Tokenizer = stock.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer
