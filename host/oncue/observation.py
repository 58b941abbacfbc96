"""What the policy is shown, and what it answers. Live runs and stored trajectories build the same types."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from oncue_device.actions import WAIT, Action
from oncue_device.arrays import Floats, Image
from oncue_device.state import DeviceState


@dataclass(frozen=True)
class Picture:
    """An image named by its content. One read from disk is decoded when first used."""

    key: str
    load: Callable[[], Image] = field(compare=False, repr=False)
    png: bytes | None = field(default=None, compare=False, repr=False)  # saves encoding it again

    @classmethod
    def of(cls, pixels: Image, png: bytes | None = None) -> "Picture":
        digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes())
        return cls(digest.hexdigest()[:20], lambda: pixels, png)

    @cached_property
    def pixels(self) -> Image:
        return self.load()


@dataclass(frozen=True)
class Observation:
    goal: str
    screen: Picture | None  # pinned until the layout changes; None while the phone sends no picture
    state: DeviceState  # its elements are pinned with the screen
    shown: tuple[str, ...] = ()  # the text on screen now, captions and clocks included
    clip: tuple[Picture, ...] = ()
    audio: Floats = field(default_factory=lambda: np.zeros(0, np.float32), compare=False)  # since the last step
    heard: tuple[str, ...] = ()  # the latest words
    new_words: int = 0  # how many of them, at the end, no earlier step has judged
    history: tuple[Action, ...] = ()
    changed: bool = False  # whether the phone responded to the last action
    sound_match: float | None = None  # the best likeness to the example sound since the last step, if there is one
    time_s: float = field(default=0.0, compare=False)  # since capture started


@dataclass(frozen=True)
class Hindsight:
    """What a teacher is told in training, beyond the observation."""

    screen: Picture | None = None  # the next one
    labels: tuple[str, ...] = ()  # of its elements
    action: Action | None = None
    reasoning: str = ""


@dataclass(frozen=True)
class Decision:
    action: Action
    output: str | None = None  # what the model wrote; None where none was asked
    priorities: dict[str, float] = field(default_factory=dict)
    timings_ms: dict[str, float] = field(default_factory=dict)


def remembered(history: tuple[Action, ...], action: Action) -> tuple[Action, ...]:
    """The history after `action`. A run of waits counts as one."""
    return history if action == WAIT and history[-1:] == (WAIT,) else (*history, action)
