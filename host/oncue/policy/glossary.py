"""What common controls are for. The sentence encoder alone hardly connects "Archive" with "get it out of my inbox"."""

from functools import cache
from pathlib import Path

import numpy as np

from oncue_device.arrays import Floats

FILE = Path(__file__).parents[1] / "assets" / "glossary.npy"  # [labels or their requests, entries, width], in int8

_SHARPNESS = 16
_SAME_LABEL = 0.7  # the cosine at which an entry counts as much as having none
_PURPOSE_WEIGHT = 1.5


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6), np.float32)


@cache
def _entries() -> Floats:
    return _unit(np.load(FILE).astype(np.float32))


def with_purposes(labels: Floats) -> Floats:
    """Each label's meaning, moved towards how people ask for the entries that it is like."""
    known, purposes = _entries()
    weights = np.exp(_SHARPNESS * (labels @ known.T - _SAME_LABEL))
    purpose = (weights @ purposes) / (1 + weights.sum(1, keepdims=True))
    return _unit(labels + _PURPOSE_WEIGHT * purpose * labels.any(1, keepdims=True))
