"""Runs prompts through the frozen decoder, reusing whatever they share with the last one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np

from oncue.backends.base import Backend, Cache
from oncue.observation import Picture
from oncue.policy.prompt import Patch, Token, tile_pixels
from oncue_device.arrays import Floats

Grid = tuple[int, int]  # the screen's rows and columns of tokens


@dataclass(frozen=True)
class Reading:
    tokens: list[Token]
    cache: Cache
    projected: Floats  # each position's last hidden state, through the adapter's fixed projection
    window: Floats  # the last positions' embeddings, which the residual goes to
    grid: Grid = (0, 0)
    given: Callable[[], dict[str, Any]] = dict  # the stock decoder's arguments for this prompt, to run it again

    @property
    def before_window(self) -> Cache:
        return self.cache.rolled_back_to(len(self.tokens) - len(self.window))

    def shared_with(self, tokens: list[Token]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((index for index, (a, b) in pairs if a != b), min(len(tokens), len(self.tokens)))


class Reader:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._projection = backend.table("projection")
        self._last = Reading([], backend.empty_cache(), self._projection[:0], backend.embed([]))
        self.see = lru_cache(16)(self._see)

    def _see(self, picture: Picture, tile: int) -> Floats:
        tokens: Floats = self._backend.run("vision", tile_pixels(picture.pixels, tile))[0][0]
        return tokens

    def embed(self, tokens: list[Token]) -> Floats:
        words = iter(self._backend.embed([value for value, _ in tokens if isinstance(value, int)]))
        return np.stack(
            [self.see(v.picture, v.tile)[v.position] if isinstance(v, Patch) else next(words) for v, _ in tokens]
        )

    def read(self, tokens: list[Token]) -> Reading:
        base = self._last
        if base.tokens == tokens:
            return base
        shared = min(base.shared_with(tokens), len(tokens) - 1)
        hidden, cache = self._backend.extend(base.cache.rolled_back_to(shared), self.embed(tokens[shared:]))
        projected = np.concatenate([base.projected[:shared], hidden @ self._projection])
        side = isqrt(sum(token.source == "screen" for token in tokens))
        window = self.embed(tokens[-self._backend.config.method.window :])
        self._last = Reading(
            tokens, cache, projected, window, (side, side), lambda: {"inputs_embeds": self.embed(tokens)[None]}
        )
        return self._last
