"""Bounded, timestamped buffers between the streams and whoever reads them. Streams never wait for a reader."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oncue_device.arrays import SAMPLE_RATE, Floats, Image

_KEPT_AUDIO_S = 30


@dataclass(frozen=True, eq=False)
class Frame:
    convert: Callable[[], Image]  # most frames are never looked at
    geometry: object  # equal for frames between which the display's size and rotation did not change
    at: float = field(default_factory=time.monotonic)

    @cached_property
    def pixels(self) -> Image:
        return self.convert()


class AudioBuffer:
    def __init__(self, wake: threading.Event) -> None:
        self._wake, self._lock = wake, threading.Lock()
        self._chunks: deque[Floats] = deque()
        self._length = 0
        self.arrived_at = self.sounded_at = float("-inf")  # of the last samples, and the last that were not zeros

    def add(self, samples: Floats) -> None:
        with self._lock:
            self._chunks.append(samples)
            self._length += len(samples)
            while self._length > _KEPT_AUDIO_S * SAMPLE_RATE:
                self._length -= len(self._chunks.popleft())
        self.arrived_at = time.monotonic()
        if samples.any():
            self.sounded_at = self.arrived_at
        self._wake.set()

    def take(self) -> Floats:
        """All that has arrived since the last call."""
        with self._lock:
            chunks, self._chunks, self._length = self._chunks, deque(), 0
        return np.concatenate([np.zeros(0, np.float32), *chunks])
