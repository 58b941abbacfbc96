"""Episodes on disk: a folder each, readable at every moment. docs/formats.md specifies them."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache, partial
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import numpy as np
from PIL import Image as Pillow
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from oncue.media import read_audio, read_clip, write_audio, write_clip
from oncue.observation import Decision, Observation, Picture
from oncue_device.actions import Action
from oncue_device.arrays import Image
from oncue_device.errors import InputError, OnCueError
from oncue_device.state import DeviceState
from oncue_device.tree import Element

FORMAT_VERSION = 1


class Outcome(StrEnum):
    UNFINISHED = "unfinished"  # still running, or killed
    DONE = "done"
    GAVE_UP = "gave_up"
    TIMED_OUT = "timed_out"
    REFUSED = "refused"
    INTERRUPTED = "interrupted"
    ERROR = "error"


class Verdict(BaseModel, frozen=True):
    """The agent's own "done" is no verdict."""

    success: bool
    by: Literal["person", "checker"]


class Episode(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    goal: str
    device: str
    model: str
    adapter: str | None = None  # its SHA-256
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    outcome: Outcome = Outcome.UNFINISHED
    reason: str | None = None
    verdict: Verdict | None = None


class _Version(BaseModel):
    format_version: int


class _Intent(BaseModel):
    record: Literal["intent"] = "intent"
    step: int
    time_s: float
    screen: str | None
    elements: str
    shown: str
    state: DeviceState  # less its elements, which are stored once
    clip: str | None
    clip_frames: list[str]
    audio: str | None
    heard: tuple[str, ...]
    new_words: int
    history: tuple[Action, ...]
    changed: bool
    decision: Decision


class _Result(BaseModel):
    record: Literal["result"] = "result"
    step: int
    next_screen: str | None
    error: str | None = None


_RECORD: TypeAdapter[_Intent | _Result] = TypeAdapter(Annotated[_Intent | _Result, Field(discriminator="record")])
_ELEMENTS = TypeAdapter(tuple[Element, ...])
_TEXTS = TypeAdapter(tuple[str, ...])


@dataclass(frozen=True)
class Step:
    time_s: float
    observation: Observation
    decision: Decision
    next_screen: Picture | None
    error: str | None = None  # why the action was not carried out, or may not have been


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


class TrajectoryWriter:
    def __init__(self, folder: Path, episode: Episode, durable: bool = True) -> None:
        """`durable` syncs each write to the disk, which data that can be generated again may skip."""
        self.folder, self.episode, self._durable = folder, episode, durable
        self.steps = 0
        self._pending = False  # a step awaits its result
        with self._writing():
            folder.mkdir(mode=0o700, parents=True)
        self.update()

    def update(self, **changes: object) -> None:
        self.episode = self.episode.model_copy(update=changes)
        content = self.episode.model_dump_json(indent=2).encode()
        self._write("episode.json", lambda path: path.write_bytes(content))

    def intend(self, time_s: float, observation: Observation, decision: Decision) -> None:
        """Call before acting, so that no action is taken that the trajectory lacks."""
        intent = _Intent(
            step=self.steps,
            time_s=round(time_s, 3),
            screen=self.store_screen(observation.screen),
            elements=self._store_json(_ELEMENTS.dump_json(observation.state.elements, exclude_defaults=True)),
            shown=self._store_json(_TEXTS.dump_json(observation.shown)),
            state=replace(observation.state, elements=()),
            clip=self.store_clip(observation.clip),
            clip_frames=[frame.key for frame in observation.clip],
            audio=self._store(f"audio/{self.steps:06}.flac", partial(write_audio, samples=observation.audio))
            if len(observation.audio)
            else None,
            heard=observation.heard,
            new_words=observation.new_words,
            history=observation.history,
            changed=observation.changed,
            decision=decision,
        )
        self._append(intent)
        self.steps += 1
        self._pending = True

    def conclude(self, next_screen: Picture | None, error: str | None = None) -> None:
        """Records what followed the last step, unless that is recorded already."""
        if self._pending:
            self._append(_Result(step=self.steps - 1, next_screen=self.store_screen(next_screen), error=error))
            self._pending = False

    def store_screen(self, screen: Picture | None) -> str | None:
        if screen is None:
            return None
        return self._store(
            f"screens/{screen.key}.png",
            lambda path: Pillow.fromarray(screen.pixels).save(path, "PNG", compress_level=1),
        )

    def store_clip(self, clip: tuple[Picture, ...]) -> str | None:
        if not clip:
            return None
        name = _digest("".join(frame.key for frame in clip).encode())
        return self._store(f"clips/{name}.mp4", lambda path: write_clip(path, [frame.pixels for frame in clip]))

    def _store_json(self, content: bytes) -> str:
        return self._store(f"screens/{_digest(content)}.json", lambda path: path.write_bytes(content))

    def _store(self, name: str, write: Callable[[Path], object]) -> str:
        if not (self.folder / name).exists():
            self._write(name, write)
        return name

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OnCueError(
                f"Cannot write to {self.folder} ({error.strerror or error}). Free space there, or pass another --out."
            ) from error

    def _write(self, name: str, write: Callable[[Path], object]) -> None:
        unfinished = self.folder / f"{name}.partial"
        with self._writing():
            unfinished.parent.mkdir(exist_ok=True)
            write(unfinished)
            with unfinished.open("r+b") as file:
                self._sync(file)
            unfinished.replace(self.folder / name)

    def _append(self, record: BaseModel) -> None:
        with self._writing(), (self.folder / "steps.jsonl").open("ab") as file:
            file.write(record.model_dump_json().encode() + b"\n")
            self._sync(file)

    def _sync(self, file: BinaryIO) -> None:
        file.flush()
        if self._durable:
            os.fsync(file)


def find_episodes(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.rglob("episode.json"))


def read_episode(folder: Path) -> Episode:
    path = folder / "episode.json"
    try:
        text = path.read_text("utf-8-sig")
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise InputError(f"{path} has trajectory format {version}. Upgrade OnCue to read it.")
        return Episode.model_validate_json(text)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. Give a folder that OnCue recorded.") from error


def read_steps(folder: Path) -> Iterator[Step]:
    """Each step that was begun. Pictures are decoded only when used."""
    goal = read_episode(folder).goal
    records = list(_records(folder / "steps.jsonl"))
    results = {record.step: record for record in records if isinstance(record, _Result)}
    content = cache(lambda name: (folder / name).read_bytes())
    elements = cache(lambda name: _ELEMENTS.validate_json(content(name)))
    clip = cache(lambda name: read_clip(folder / name))

    def screen(name: str | None) -> Picture | None:
        return Picture(Path(name).stem, lambda: np.asarray(Pillow.open(folder / name))) if name else None

    def frame(name: str | None, index: int) -> Image:
        return clip(name)[index]

    for intent in records:
        if isinstance(intent, _Intent):
            observation = Observation(
                goal=goal,
                screen=screen(intent.screen),
                state=replace(intent.state, elements=elements(intent.elements)),
                shown=_TEXTS.validate_json(content(intent.shown)),
                clip=tuple(Picture(key, partial(frame, intent.clip, n)) for n, key in enumerate(intent.clip_frames)),
                audio=read_audio(folder / intent.audio) if intent.audio else np.zeros(0, np.float32),
                heard=intent.heard,
                new_words=intent.new_words,
                history=intent.history,
                changed=intent.changed,
            )
            result = results.get(intent.step, _Result(step=intent.step, next_screen=None))
            yield Step(intent.time_s, observation, intent.decision, screen(result.next_screen), result.error)


def _records(path: Path) -> Iterator[_Intent | _Result]:
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield _RECORD.validate_json(line)
            except ValidationError as error:
                if line.endswith("\n"):  # a last line without one was cut short by a kill, and never acted on
                    raise InputError(f"{path}, line {number} is not a step. Repair or delete it.") from error
