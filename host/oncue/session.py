"""A phone with the senses and hands that a run, a recording and a replay all need."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from oncue.acting import Confirm, Hands
from oncue.observation import Decision, Observation
from oncue.policy.goal import HEARD, TEXT_VERBS, TOUCH_VERBS, Plan, Trigger
from oncue.secrets import Secrets
from oncue.senses.sight import Sight
from oncue_device.arrays import Floats
from oncue_device.errors import InputError, LinkLostError
from oncue_device.feed import AudioChoice, Notify
from oncue_device.folders import runs_folder
from oncue_device.link import Link
from oncue_device.phone import Phone

_PHONE_WAIT_S = 5.0  # for one that is being plugged in or started
_T = TypeVar("_T")
OnStep = Callable[[Observation, Decision], None]
_OPTION_SORTS: dict[str, tuple[Any, str]] = {
    "timeout_s": (Real | None, "a number"),
    "audio": (AudioChoice, "an oncue.AudioChoice"),
    "secrets": (Secrets, "an oncue.Secrets"),
    "sound": (np.ndarray | None, "16 kHz mono samples"),
    **dict.fromkeys(("confirm", "notify", "on_step"), (Callable, "a function")),
}


@dataclass(frozen=True)
class RunOptions:
    out: Path | str | None = None  # by default, the user's data folder
    timeout_s: float | None = None
    audio: AudioChoice = field(default_factory=AudioChoice)
    secrets: Secrets = field(default_factory=Secrets)
    confirm: Confirm = lambda question: False
    notify: Notify = lambda message: None
    on_step: OnStep = lambda observation, decision: None
    on_connect: Callable[[Phone], None] = lambda phone: None
    sound: Floats | None = None  # an example of the sound that the goal waits for
    stop: threading.Event = field(default_factory=threading.Event)  # set it from another thread to interrupt

    def __post_init__(self) -> None:
        for name, (sort, wanted) in _OPTION_SORTS.items():
            if not isinstance(value := getattr(self, name), sort):
                raise InputError(f"RunOptions has a {type(value).__name__} for {name}. Give {wanted}.")

    def new_folder(self) -> Path:
        if (out := Path(self.out or runs_folder()).expanduser()).is_file():
            raise InputError(f"{out} is a file. Give a folder for the trajectory.")
        return out / f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


@dataclass(frozen=True)
class Session:
    phone: Phone
    sight: Sight
    hands: Hands
    listens: bool

    def check(self, watching: bool = False) -> None:
        """Raises what has broken."""
        self.phone.feed.check(self.sight.state.latest)
        self.sight.check(watching)

    def retrying(self, work: Callable[[], _T]) -> _T:
        """Recovery is bounded: it raises once the link has been lost too often or for too long."""
        while True:
            try:
                return work()
            except LinkLostError as loss:
                self.phone.recover(loss)


def as_link(phone: Link | str | None) -> Link:
    """A serial's phone gets a moment to appear. None takes ANDROID_SERIAL, or the only one."""
    return phone if isinstance(phone, Link) else Link.find(phone, _PHONE_WAIT_S)


@contextmanager
def open_session(link: Link, options: RunOptions, plan: Plan = (), touches: bool = False) -> Iterator[Session]:
    """With the senses that `plan` needs. `touches` asks for elements whatever it says."""
    listens = options.audio.needed or any(clause.trigger in (*HEARD, Trigger.SOUND) for clause in plan)
    watches = any(clause.trigger in (Trigger.SHOWN, Trigger.OTHER) for clause in plan)
    needs_elements = touches or watches or any(clause.verb in (*TOUCH_VERBS, *TEXT_VERBS) for clause in plan)
    with (
        closing(Phone(link, replace(options.audio, needed=listens), options.notify)) as phone,
        closing(Sight(phone, options.secrets, needs_elements, plan, options.notify)) as sight,
    ):
        options.on_connect(phone)
        yield Session(phone, sight, Hands(phone, sight, options.secrets, options.confirm), listens)
