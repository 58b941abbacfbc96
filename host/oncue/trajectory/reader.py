"""The one reader, for runs, recordings and imports. It holds one step at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from oncue.media import DAMAGE, read_audio, read_clip, read_image
from oncue.observation import Observation, Picture, remembered
from oncue.staging import UNFINISHED_SUFFIX
from oncue.trajectory.records import (
    ELEMENTS,
    EPISODE_FILE,
    STEPS_FILE,
    TEXTS,
    Conclusion,
    Episode,
    Intent,
    Record,
    Step,
    Versioned,
)
from oncue_device.actions import WAIT, Action
from oncue_device.arrays import Floats, Image
from oncue_device.errors import InputError

_T = TypeVar("_T")
Complain = Callable[[str], None]

_LINE: TypeAdapter[Intent | Conclusion] = TypeAdapter(Annotated[Intent | Conclusion, Field(discriminator="record")])


class DamagedError(InputError):
    """A stored file cannot be read."""


def refuse(problem: str) -> None:
    raise InputError(problem)


def find_episodes(folder: Path | str) -> list[Path]:
    """Links that lead out of the folder are followed, and no folder is visited twice."""
    found, visited, root = [], set[Path](), Path(folder).resolve()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        # Under another name, an episode could lose the split that its parent folder gives it.
        is_alias = real.is_relative_to(root) and real != root / Path(parent).relative_to(folder)
        if is_new := not is_alias and real not in visited:
            visited.add(real)
        if is_new and EPISODE_FILE in files:
            found.append(Path(parent))
        goes_on = is_new and EPISODE_FILE not in files
        folders[:] = sorted(name for name in folders if goes_on and not name.endswith(UNFINISHED_SUFFIX))
    return sorted(found)


def read_episode(folder: Path | str) -> Episode:
    path = Path(folder, EPISODE_FILE)
    try:
        text = path.read_text("utf-8-sig")
        Versioned.model_validate_json(text).check(path)
        return Episode.model_validate_json(text)
    except (OSError, ValueError) as error:
        raise DamagedError(f"{path} is missing or damaged. Give a folder that OnCue recorded.") from error


def read_records(folder: Path, complain: Complain = refuse) -> Iterator[Record]:
    """Every step that was begun, dropped ones included. No media is opened."""
    intent: Intent | None = None
    for line in _lines(folder / STEPS_FILE, complain):
        if intent:
            yield Record(intent, line if isinstance(line, Conclusion) and line.step == intent.step else None)
        intent = line if isinstance(line, Intent) else None
    if intent:
        yield Record(intent, None)


def _lines(path: Path, complain: Complain) -> Iterator[Intent | Conclusion]:
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield _LINE.validate_json(line)
            except ValidationError:
                if line.endswith("\n"):  # a last line without one was cut short by a kill, and never acted on
                    complain(f"{path}, line {number} is not a step. Repair or delete it.")


def read_part(path: Path, read: Callable[[Path], _T]) -> _T:
    try:
        return read(path)
    except DAMAGE as error:
        raise DamagedError(
            f"{path} is missing or damaged. Restore it, or drop its steps: `agent data label`."
        ) from error


def read_sound(path: Path) -> Floats:
    return read_part(path, partial(read_audio, strict=True))


def read_listing(path: Path, shape: TypeAdapter[_T]) -> _T:
    return read_part(path, lambda path: shape.validate_json(path.read_text("utf-8-sig")))


def read_steps(episode_folder: Path | str) -> Iterator[Step]:
    """Each step that was begun and has not been dropped. Pictures are decoded only when used."""
    folder, episode = Path(episode_folder), read_episode(episode_folder)
    dropped = set(episode.dropped)
    elements = lru_cache(4)(lambda name: read_listing(folder / name, ELEMENTS))
    clip = lru_cache(2)(read_clip)

    def screen(name: str | None) -> Picture | None:
        return Picture(Path(name).stem, partial(read_part, folder / name, read_image)) if name else None

    def frame(name: str | None, index: int) -> Image:
        return read_part(folder / str(name), lambda path: clip(path)[index])

    amended: tuple[Action, ...] | None = None  # the history as if the dropped steps had not happened
    for intent, result in read_records(folder):
        history = intent.history if amended is None else amended
        if intent.step in dropped:
            amended = history
            continue
        observation = Observation(
            goal=episode.goal,
            screen=screen(intent.screen),
            state=replace(intent.state, elements=elements(intent.elements)),
            shown=read_listing(folder / intent.shown, TEXTS),
            clip=tuple(Picture(key, partial(frame, intent.clip, n)) for n, key in enumerate(intent.clip_frames)),
            audio=read_sound(folder / intent.audio) if intent.audio else np.zeros(0, np.float32),
            heard=intent.heard,
            new_words=intent.new_words,
            history=history,
            changed=intent.changed and any(action != WAIT for action in history),
            sound_match=intent.sound_match,
            time_s=intent.time_s,
        )
        after, error = (screen(result.next_screen), result.error) if result else (None, None)
        yield Step(intent.step, observation, intent.decision, after, error, intent.target, intent.notes)
        if amended is not None:
            amended = remembered(amended, intent.decision.action)
