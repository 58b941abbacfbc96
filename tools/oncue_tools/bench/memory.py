"""A process's resident memory over time."""

import threading
from typing import Self

import psutil

_INTERVAL_S = 0.25


class MemorySampler:
    def __init__(self, pid: int | None = None) -> None:
        self._process = psutil.Process(pid)
        self.samples_mb: list[int] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def _sample(self) -> None:
        while not self._done.wait(_INTERVAL_S):
            self.samples_mb.append(round(self._process.memory_info().rss / 1e6))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
