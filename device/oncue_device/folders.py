"""Where OnCue keeps things on this computer."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ONCUE_CACHE") or platformdirs.user_cache_path("oncue"))


def runs_folder() -> Path:
    return platformdirs.user_data_path("oncue") / "runs"
