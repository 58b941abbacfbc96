"""How long jobs show their progress."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

_T = TypeVar("_T")


class ProgressBar(Protocol):
    def __call__(self, items: Sequence[_T], description: str, /) -> Iterable[_T]: ...
