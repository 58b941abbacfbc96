"""Where OnCue keeps things on this computer."""

import hashlib
import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ONCUE_CACHE") or platformdirs.user_cache_path("oncue"))


def name_for(inputs: object) -> str:
    """Of a cached thing, by what it is made from."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]


def runs_folder() -> Path:
    return platformdirs.user_data_path("oncue") / "runs"
