"""A family's encoders and decoder in forms that trace for any picture, sound and prompt.

The stock ones cut their inputs by sizes that they read from tensors, which a graph would keep as constants.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, gelu, linear, scaled_dot_product_attention

from oncue.backends.base import Turn
from oncue.backends.native import NativeNetworks
from oncue.backends.native_onnx import patches_of
from oncue.backends.networks import Decoder
from oncue.backends.whisper import attend, projections
from oncue.families import FRAMES_A_SECOND, Layout
from oncue_device.errors import InputError
from oncue_export.tracing import FREE, Writer


class _Tower(nn.Module):
    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual

    def forward(self, patches: Tensor, places: Tensor) -> tuple[Tensor]:
        """One picture's tokens [layers, tokens, width]: for the decoder's input, then to add after its first layers."""
        visual, convolution = self.visual, self.visual.patch_embed.proj
        hidden = linear(patches[None], convolution.weight.flatten(1), convolution.bias)
        if hasattr(visual, "pos_embed"):
            hidden = hidden + self._learnt_positions(places)
        turn, deeper = visual.rotary_emb(hidden, places), []
        mergers = dict(zip(_deep_layers(visual), getattr(visual, "deepstack_merger_list", ()), strict=True))
        windows = places // (visual.window_size // visual.patch_size) if hasattr(visual, "window_size") else None
        near = None if windows is None else (windows[:, None] == windows).all(-1)
        for number, block in enumerate(visual.blocks):
            mask = None if number in getattr(visual, "fullatt_block_indexes", ()) else near
            hidden = hidden + _attend_in_picture(block.attn, block.norm1(hidden), turn, mask)
            hidden = hidden + block.mlp(block.norm2(hidden))
            deeper += [mergers[number](hidden)] if number in mergers else []
        return (torch.stack([visual.merger(hidden), *deeper]),)

    def _learnt_positions(self, places: Tensor) -> Any:
        """Their square grid, stretched bilinearly over the picture."""
        side = self.visual.num_grid_per_side
        at = places.float() / places.float().amax(0) * (side - 1)
        weights = (1 - (at[..., None] - torch.arange(side)).abs()).relu()
        return (weights[:, 0, :, None] * weights[:, 1, None]).flatten(1) @ self.visual.pos_embed.weight


def _deep_layers(visual: Any) -> list[int]:
    return list(getattr(visual, "deepstack_visual_indexes", ()))


def _attend_in_picture(attention: Any, hidden: Tensor, turn: tuple[Tensor, Tensor], mask: Tensor | None) -> Any:
    is_joined = hasattr(attention, "qkv")
    parts = attention.qkv(hidden).chunk(3, -1) if is_joined else [getattr(attention, name)(hidden) for name in "qkv"]
    queries, keys, values = (part.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2) for part in parts)

    def turned(states: Tensor) -> Tensor:
        first, second = states.chunk(2, -1)
        return states * turn[0] + torch.cat([-second, first], -1) * turn[1]

    mixed = scaled_dot_product_attention(turned(queries), turned(keys), values, mask)
    return attention.proj(mixed.transpose(1, 2).flatten(2))


class _Ear(nn.Module):
    def __init__(self, tower: Any) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, mel: Tensor) -> tuple[Tensor]:
        """One chunk [1, bands, frames] to its tokens. Chunks do not attend to each other."""
        tower = self.tower
        hidden = gelu(tower.conv2(gelu(tower.conv1(mel)))).transpose(1, 2)
        hidden = hidden + tower.positional_embedding.positional_embedding[: hidden.shape[1]]
        for layer in tower.layers:
            normed = layer.self_attn_layer_norm(hidden)
            hidden = hidden + attend(layer.self_attn, normed, *projections(layer.self_attn, normed))
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
        return (tower.proj(tower.ln_post(avg_pool1d(hidden.transpose(1, 2), 2).transpose(1, 2))),)


class _LayeredDecoder(nn.Module):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, embeddings: Tensor, positions: Tensor, past: list[Tensor]) -> Any:
        """`embeddings` are in layers, as the tower's are. `positions` are [3, 1, tokens]: time, row and column."""
        first, *deeper = embeddings.split(1)
        with ExitStack() as hooks:
            for layer, extra in zip(self.decoder.model.layers, deeper, strict=False):
                hooks.enter_context(layer.register_forward_hook(partial(_plus, extra)))
            return self.decoder(first, past, None, positions)


def _plus(extra: Tensor, layer: object, inputs: object, hidden: Tensor) -> Tensor:
    return hidden + extra


def export_decoder(
    writer: Writer, networks: NativeNetworks, plain: Callable[[int], dict[str, Any]], free: dict[str, Any]
) -> None:
    layers = 1 + len(_deep_layers(networks.backbone.model.visual))

    def inputs(length: int) -> dict[str, Any]:
        embeddings, past = plain(length).values()
        positions = torch.randint(length, 3 * length, (3, 1, embeddings.shape[1]))
        return {"embeddings": embeddings.repeat(layers, 1, 1), "positions": positions, "past": past}

    writer.graph("decoder", _LayeredDecoder(networks.decoder), inputs, **free, positions={2: FREE})


def export_encoders(writer: Writer, networks: NativeNetworks) -> Layout:
    layout, model, random = _layout(networks), networks.backbone.model, np.random.default_rng(0)

    def picture(length: int) -> dict[str, Any]:
        shape = (layout.depth, length * networks.token_side, (length - 4) * networks.token_side, 3)
        patches, places = patches_of(random.integers(0, 256, shape, np.uint8), layout)
        return {"patches": torch.from_numpy(patches), "places": torch.from_numpy(places)}

    writer.graph("vision", _Tower(model.visual), picture, patches={0: FREE}, places={0: FREE})
    if networks.family.hears:
        filters = torch.tensor(networks.processor.feature_extractor.mel_filters).float()
        writer.table("audio_filters", filters)
        bands = filters.shape[1]
        writer.graph("audio", _Ear(model.audio_tower), lambda n: {"mel": torch.randn(1, bands, 11 * n)}, mel={2: FREE})
    return layout


def _layout(networks: NativeNetworks) -> Layout:
    """The chat template is read by seeing what it writes."""
    config, images, words = networks.backbone.config, networks.processor.image_processor, networks.processor.tokenizer
    videos = networks.processor.video_processor
    if not np.allclose([images.image_mean, images.image_std], [videos.image_mean, videos.image_std]):
        raise InputError("This model scales pictures and video differently, which a bundle cannot. Run it in PyTorch.")
    before, between, after = networks.text(Turn("\0", [("text", "\0")])).split("\0")
    written = {medium: networks.text(Turn("\0", [(medium, None), ("text", "\0")])) for medium in networks.pads}
    rate = getattr(config, "position_id_per_seconds", getattr(config.vision_config, "tokens_per_second", None))
    return Layout(
        frame=(before, between, after),
        markers={medium: text.split("\0")[1].removeprefix(between) for medium, text in written.items()},
        pads={medium: words.convert_ids_to_tokens(pad) for medium, pad in networks.pads.items()},
        end=words.eos_token,
        patch=images.patch_size,
        merge=images.merge_size,
        depth=images.temporal_patch_size,
        mean=images.image_mean,
        deviation=images.image_std,
        frame_step=rate and int(rate * images.temporal_patch_size / FRAMES_A_SECOND),
        audio_chunk=2 * config.audio_config.n_window if networks.family.hears else 0,
    )
