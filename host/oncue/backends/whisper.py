"""Whisper as two plain tensor functions, made for short sounds that are heard again and again."""

from math import log
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

_SILENT_STRIDE = 15  # past 18, too few of the places that attention rests on are left


def _heads(states: Tensor, attention: Any) -> Any:
    return states.unflatten(-1, (attention.num_heads, attention.head_dim)).transpose(1, 2)


def attend(attention: Any, hidden: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Any:
    queries = _heads(attention.q_proj(hidden), attention)
    mixed = scaled_dot_product_attention(queries, keys, values, mask)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def projections(attention: Any, hidden: Tensor) -> tuple[Tensor, Tensor]:
    return _heads(attention.k_proj(hidden), attention), _heads(attention.v_proj(hidden), attention)


class SpeechEncoder(nn.Module):
    """Whisper is trained on sound padded to 30 s, and without that silence it repeats itself.

    So the silence is sampled: one position in `_SILENT_STRIDE` is computed, and counts as that many in all attention.
    """

    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.encoder = whisper.model.encoder
        self.readers = nn.ModuleList(layer.encoder_attn for layer in whisper.model.decoder.layers)

    def forward(self, mel: Tensor) -> tuple[Tensor, ...]:
        """Log-mel [1, 80, frames] that ends in silence, to each position's log weight, and then the keys, transposed,
        and the values that each decoder layer reads."""
        hidden = gelu(self.encoder.conv2(gelu(self.encoder.conv1(mel)))).transpose(1, 2)
        places, length = self.encoder.embed_positions.weight, hidden.shape[1]
        sampled = places[torch.arange(len(places) - 1, length - 1, -_SILENT_STRIDE)]
        silence = hidden[:, -2:-1]  # the last position has the convolutions' edge in it
        hidden = torch.cat([hidden + places[:length], silence + sampled], 1)
        weights = ((torch.arange(hidden.shape[1]) >= length) * log(_SILENT_STRIDE))[None, None, None]
        for layer in self.encoder.layers:
            hidden = layer(hidden, weights)
        hidden = self.encoder.layer_norm(hidden)
        pairs = (projections(reader, hidden) for reader in self.readers)
        return weights, *(tensor for keys, values in pairs for tensor in (keys.mT, values))


class SpeechDecoder(nn.Module):
    """Whisper's decoder over many tokens at once, which is how a draft is verified."""

    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out
        banned = torch.zeros(whisper.config.vocab_size)
        banned[whisper.generation_config.suppress_tokens] = -torch.inf  # sound effects, music notes
        banned[whisper.config.eos_token_id + 1 :] = -torch.inf  # timestamps and task markers
        self.banned = nn.Buffer(banned)

    def forward(self, tokens: Tensor, rows: Tensor, past: Tensor, audio: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest next token and its log-probability at each of these tokens' `rows`, and the longer `past`.

        That is the earlier tokens' keys and values: [two for each layer, heads, tokens, width].
        """
        every = torch.arange(past.shape[2] + tokens.shape[1])
        places, present = every[past.shape[2] :], list[Tensor]()
        hidden = self.decoder.embed_tokens(tokens) + self.decoder.embed_positions.weight[places]
        causal = torch.where(every > places[:, None], -torch.inf, 0.0)
        for layer, keys, values in zip(self.decoder.layers, audio[1::2], audio[2::2], strict=True):
            normed = layer.self_attn_layer_norm(hidden)
            for new in projections(layer.self_attn, normed):
                present.append(torch.cat([past[len(present)][None], new], 2))
            hidden = hidden + attend(layer.self_attn, normed, present[-2], present[-1], causal)
            # Spelt out, so that no pass scales or transposes the long keys again.
            reader = layer.encoder_attn
            queries = _heads(reader.q_proj(layer.encoder_attn_layer_norm(hidden)), reader) * reader.head_dim**-0.5
            mixed = (queries @ keys + audio[0]).softmax(-1) @ values
            hidden = hidden + reader.out_proj(mixed.transpose(1, 2).flatten(2))
            hidden = hidden + layer.fc2(gelu(layer.fc1(layer.final_layer_norm(hidden))))
        logits = self.head(self.decoder.layer_norm(hidden[0, rows])) + self.banned
        return logits.argmax(-1), logits.log_softmax(-1).amax(-1), torch.cat(present)
