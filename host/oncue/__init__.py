"""OnCue's Python API, which `api.py` lists."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncue.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The API loads on first use, so that `agent --help` does not wait for it."""
        if find_spec(f"{__name__}.{name}"):  # `from oncue import compact` asks here before it imports the module
            raise AttributeError(name)
        return getattr(import_module("oncue.api"), name)
