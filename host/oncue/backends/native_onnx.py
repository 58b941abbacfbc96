"""A family's bundle. What transformers' processor and model do around the graphs is done here in NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oncue.backends.base import Cache, Prefill, Prefiller, Turn, token_id
from oncue.backends.onnx import Loader, OnnxBackend
from oncue.bundle import Bundle
from oncue.families import FRAMES_A_SECOND, Layout, Medium, family_of
from oncue.mel import HOP, log_mel
from oncue_device.arrays import Floats, Image, Ints
from oncue_device.errors import InputError

_LEAST_MEL_FRAMES = 3  # that make a token
_Span = tuple[Floats, Ints]  # a medium's embeddings [layers, tokens, width], and their positions [3, tokens] from 0


def patches_of(frames: Image, layout: Layout) -> tuple[Floats, Ints]:
    """Of one picture's frames [depth, height, width, 3], a token's together, and the row and column of each."""
    patch, merge = layout.patch, layout.merge
    down, across = (side // (patch * merge) for side in frames.shape[1:3])
    pixels = ((frames / 255 - np.array(layout.mean)) / np.array(layout.deviation)).astype(np.float32)
    blocks = pixels.reshape(-1, down, merge, patch, across, merge, patch, 3).transpose(1, 4, 2, 5, 7, 0, 3, 6)
    places = np.indices((down * merge, across * merge), np.int64).reshape(2, down, merge, across, merge)
    return blocks.reshape(down * across * merge**2, -1), places.transpose(1, 3, 2, 4, 0).reshape(-1, 2)


def _in_a_row(count: int) -> Ints:
    return np.tile(np.arange(count, dtype=np.int64), (3, 1))


class NativeOnnxBackend(OnnxBackend):
    def __init__(self, bundle: Bundle, layout: Layout, loader: Loader) -> None:
        if (family := family_of(bundle.config.backbone)) is None:
            raise InputError(f"The bundle holds a {bundle.config.backbone} model. Upgrade OnCue to use it.")
        super().__init__(bundle, loader)
        self.family, self._layout, self._words = family, layout, self.tokenizer("backbone")
        self.token_side, self.end = layout.patch * layout.merge, token_id(self._words, layout.end)
        self.pads = {medium: token_id(self._words, pad) for medium, pad in layout.pads.items()}
        self._layers = self._session("decoder").input_shapes[0][0]  # that are given embeddings

    @property
    def prefiller(self) -> Prefiller:
        return self

    def _see(self, frames: Image) -> _Span:
        shape = (1, *(side // self.token_side for side in frames.shape[1:3]))
        return self.run("vision", *patches_of(frames, self._layout))[0], np.indices(shape, np.int64).reshape(3, -1)

    def _hear(self, samples: Floats) -> _Span:
        frames, size = -(-len(samples) // HOP), self._layout.audio_chunk
        mel = log_mel(samples, self.table("audio_filters"), frames + 3)[None, :, :frames]
        starts = range(0, frames - _LEAST_MEL_FRAMES + 1, size)
        heard = np.concatenate([self.run("audio", mel[..., start : start + size])[0] for start in starts], 1)
        return heard, _in_a_row(heard.shape[1])

    def _encoded(self, medium: Medium, content: Any) -> Iterator[tuple[str, _Span]]:
        """Each run of the medium's tokens, after any text that introduces it."""
        depth, step = self._layout.depth, self._layout.frame_step
        if medium != "video":
            yield "", self._hear(content) if medium == "audio" else self._see(np.stack([content] * depth))
            return
        pictures = [self._see(content[start : start + depth]) for start in range(0, len(content), depth)]
        if step is None:
            for number, picture in enumerate(pictures):
                yield f"<{(number * depth + (depth - 1) / 2) / FRAMES_A_SECOND:.1f} seconds>", picture
        else:
            later = [places + np.array([[number * step], [0], [0]]) for number, (_, places) in enumerate(pictures)]
            yield "", (np.concatenate([seen for seen, _ in pictures], 1), np.concatenate(later, 1))

    def prefill(self, turn: Turn, projection: Floats) -> Prefill:
        layout, spans = self._layout, list[_Span]()
        text = layout.frame[0] + turn.system + layout.frame[1]
        for sort, content in turn.parts:
            if sort == "text":
                text += content
                continue
            runs = list(self._encoded(sort, content))
            text += "".join(opening + layout.markers[sort] for opening, _ in runs)
            spans += [span for _, span in runs]
        written = self._words.encode(text + layout.frame[2], add_special_tokens=False).ids
        media, ids, embeddings, positions, at = iter(spans), list[int](), [], [], 0
        for token, word in zip(written, self._for_layers(self.embed(written)).swapaxes(0, 1), strict=True):
            given, places = next(media) if token in self.pads.values() else (word[:, None], _in_a_row(1))
            ids += [token] * given.shape[1]
            embeddings.append(given)
            positions.append(at + places)
            at += int(places.max()) + 1
        empty = Cache(self.empty_cache().tensors, at - len(ids))
        hidden, cache = self._decode(empty, np.concatenate(embeddings, 1), np.concatenate(positions, 1))
        return Prefill(ids, hidden @ projection, cache, {})

    def _for_layers(self, embeddings: Floats) -> Floats:
        """Text adds nothing after the first."""
        return np.pad(embeddings[None], ((0, self._layers - 1), (0, 0), (0, 0)))

    def _decode(self, cache: Cache, embeddings: Floats, positions: Ints) -> tuple[Floats, Cache]:
        hidden, *present = self._session("decoder")(embeddings, positions[:, None], *cache.tensors)
        return hidden[0], Cache(tuple(present), cache.shift)

    def extend(self, cache: Cache, embeddings: Floats) -> tuple[Floats, Cache]:
        return self._decode(cache, self._for_layers(embeddings), len(cache) + cache.shift + _in_a_row(len(embeddings)))
