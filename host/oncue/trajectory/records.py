"""What a trajectory holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from oncue.observation import Decision, Observation, Picture
from oncue_device.actions import Action, Box, Size
from oncue_device.errors import InputError
from oncue_device.state import DeviceState
from oncue_device.tree import Element, control_at

FORMAT_VERSION = 1
EPISODE_FILE, STEPS_FILE = "episode.json", "steps.jsonl"
ELEMENTS = TypeAdapter(tuple[Element, ...])
TEXTS = TypeAdapter(tuple[str, ...])

# Episodes are passed around, so a step may name no file outside its own.
_File = Annotated[str, Field(pattern=r"^(screens|clips|audio)/[0-9A-Za-z_-]+\.[a-z0-9]+$")]


class Outcome(StrEnum):
    UNFINISHED = "unfinished"  # still running, or killed
    DONE = "done"
    GAVE_UP = "gave_up"
    TIMED_OUT = "timed_out"
    REFUSED = "refused"
    INTERRUPTED = "interrupted"
    ERROR = "error"


class TaskKind(StrEnum):
    """OmniGUI's five."""

    LOCALISATION = "localisation"
    SEMANTIC = "semantic"
    CROSS_MODAL = "cross-modal"
    TEMPORAL = "temporal"
    INSTANT = "instant"


class Split(StrEnum):
    TRAIN = "train"
    DEV = "dev"
    TEST = "test"


class Verdict(BaseModel, frozen=True):
    """The agent's own "done" is no verdict."""

    success: bool
    by: Literal["person", "checker"]


class Episode(BaseModel, frozen=True, extra="allow"):
    format_version: int = FORMAT_VERSION
    goal: str
    device: str
    model: str  # whoever chose the actions
    adapter: str | None = None  # its SHA-256
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    outcome: Outcome = Outcome.UNFINISHED
    reason: str | None = None
    verdict: Verdict | None = None
    app: str | None = None
    kind: TaskKind | None = None
    task: str | None = None  # its id in the dataset or suite that it came from
    split: Split | None = None
    dropped: tuple[int, ...] = ()  # steps that are kept on disk, and neither trained on nor scored

    @property
    def success(self) -> bool | None:
        """None without a verdict."""
        return self.verdict.success if self.verdict else None

    @property
    def succeeded(self) -> bool:
        return bool(self.success)


class Versioned(BaseModel):
    format_version: int

    def check(self, source: object) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(f"{source} has trajectory format {self.format_version}. Upgrade OnCue to read it.")


class Target(BaseModel, frozen=True):
    """Where an action counts as right, in OmniGUI's terms."""

    touch: Box | None = None
    lift: tuple[Box, ...] = ()  # a swipe's start and end
    size: Size | None = None  # of the screen in pixels, where a dataset gives it

    @classmethod
    def among(cls, elements: Sequence[Element], action: Action) -> "Target | None":
        control = control_at(elements, action.coordinate) if action.coordinate else None
        return cls(touch=control.box) if control else None


class Intent(BaseModel):
    record: Literal["intent"] = "intent"
    step: NonNegativeInt
    time_s: float
    screen: _File | None
    elements: _File
    shown: _File
    state: DeviceState  # less its elements, which are stored once
    clip: _File | None
    clip_frames: list[str]
    audio: _File | None
    heard: tuple[str, ...]
    new_words: int
    history: tuple[Action, ...]
    changed: bool
    sound_match: float | None = None
    decision: Decision
    target: Target | None = None
    notes: dict[str, Any] = {}


class Conclusion(BaseModel):
    record: Literal["result"] = "result"
    step: NonNegativeInt
    next_screen: _File | None
    error: str | None = None


class Record(NamedTuple):
    """A step as it is stored, with its media only named."""

    intent: Intent
    result: Conclusion | None  # None if the run was killed first

    @property
    def media(self) -> dict[str, str | None]:
        intent, after = self.intent, self.result.next_screen if self.result else None
        return {"screen": intent.screen, "next_screen": after, "clip": intent.clip, "audio": intent.audio}


@dataclass(frozen=True)
class Step:
    index: int
    observation: Observation
    decision: Decision
    next_screen: Picture | None
    error: str | None = None  # why the action was not carried out, or may not have been
    target: Target | None = None
    notes: dict[str, Any] = field(default_factory=dict)  # a dataset's other fields; never a student's input

    @property
    def time_s(self) -> float:
        return self.observation.time_s

    @property
    def reasoning(self) -> str:
        """AITZ's, or what a model wrote before its action."""
        written, found, _ = (self.decision.output or "").rpartition('{"action_type"')
        return str(self.notes.get("coat_action_think") or (written if found else ""))
