"""Keeps a slow reading of the phone up to date, off the reaction path."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from oncue_device.errors import DeviceError

_T = TypeVar("_T")


class Poller(Generic[_T]):
    def __init__(
        self,
        read: Callable[[], _T],
        initial: _T,
        interval_s: float,
        wake: threading.Event,
        due: Callable[[_T, float], bool] = lambda latest, age_s: True,
    ) -> None:
        """Every `interval_s`, reads again if `due` says so of the latest reading and its age."""
        self.latest = initial
        self.failure: DeviceError | None = None  # of the last attempt
        self._read, self._interval_s, self._wake, self._due = read, interval_s, wake, due
        self._begun_at = time.monotonic()  # of the latest reading
        self._asked, self._updated = threading.Event(), threading.Condition()
        self._closed = False
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        asked = True
        while not self._closed:
            begun = time.monotonic()
            try:
                if asked or self.failure or self._due(self.latest, self.age_s):
                    reading = self._read()
                    with self._updated:
                        self.latest, self._begun_at, self.failure = reading, begun, None
                        self._updated.notify_all()
            except DeviceError as error:
                self.failure = error
            except Exception as error:  # as from OCR; the thread must live on, or `latest` would freeze unexplained
                self.failure = DeviceError(f"Reading the phone failed ({error!r}). Try another screen.")
            self._wake.set()
            if asked := self._asked.wait(self._interval_s):
                self._asked.clear()

    @property
    def age_s(self) -> float:
        """Of the latest reading; before the first, of the poller."""
        return time.monotonic() - self._begun_at

    def refresh(self, timeout_s: float, meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Whether a reading begun after this call arrived in time."""
        now = time.monotonic()
        self._asked.set()
        meanwhile()
        with self._updated:
            return self._updated.wait_for(lambda: self._begun_at >= now, now + timeout_s - time.monotonic())

    def close(self) -> None:
        self._closed = True
        self._asked.set()
