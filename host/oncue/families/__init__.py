"""Backbones that find things in pixels by themselves. A family is one module here that defines `FAMILY`."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from pydantic import BaseModel

from oncue_device.actions import Key, Kind, Size

Forms = Mapping[Kind | Key, str]  # how each action is written, with <x>, <y> and <text> for its arguments
Medium = Literal["video", "audio", "image"]
FRAMES_A_SECOND = 2.0  # as a clip is presented


@dataclass(frozen=True)
class Family:
    model_types: tuple[str, ...]  # as in a checkpoint's config.json
    model_class: str  # in transformers
    forms: Forms
    instructions: Callable[[Size], str]  # the system prompt, for coordinates in a space of that size
    in_pixels: bool = False  # coordinates are pixels of the picture as it was resized, not thousandths
    hears: bool = False  # takes audio; otherwise it is given Whisper's words


class Layout(BaseModel, frozen=True):
    """What a bundle needs in place of the checkpoint's processor."""

    frame: tuple[str, str, str]  # the chat template's text before, between and after the system's and the user's turns
    markers: dict[Medium, str]  # what it writes for each medium
    pads: dict[Medium, str]  # the token within that, which is repeated for each of the medium's own
    end: str
    patch: int  # pixels
    merge: int  # patches along each side of a token
    depth: int  # frames in a patch
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]
    frame_step: int | None  # positions from one of a clip's pictures to the next; None if each is given its time
    audio_chunk: int = 0  # mel frames that are encoded together


def family_of(model_type: str) -> Family | None:
    return next((family for family in all_families() if model_type in family.model_types), None)


def all_families() -> list[Family]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [module.FAMILY for module in modules if hasattr(module, "FAMILY")]
