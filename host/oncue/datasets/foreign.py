"""Other projects' episodes, on their way to becoming trajectories."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image as Pillow

from oncue.media import DAMAGE, read_audio, read_clip, read_image, shrunk
from oncue.observation import Decision, Observation, Picture, remembered
from oncue.trajectory import Episode, Outcome, Target, TrajectoryWriter, Verdict
from oncue.trajectory.reader import Complain
from oncue_device.actions import IMPOSSIBLE, WAIT, Action, Size
from oncue_device.arrays import SAMPLE_RATE, Floats, Image
from oncue_device.state import DeviceState
from oncue_device.tree import Element

_T = TypeVar("_T")
_CLIP_FRAMES, _CLIP_SIDE = 4, 668  # FocusGUI's: four frames of 200,704 pixels


@dataclass(frozen=True)
class ForeignStep:
    place: str  # its file and line
    index: int
    action: Action
    target: Target = field(default_factory=Target)
    screen: Path | bytes | None = None
    video: Path | None = None
    audio: Path | None = None
    elements: tuple[Element, ...] = ()
    history: tuple[Action, ...] = ()  # the source's own, which serves when earlier rows are absent
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ForeignEpisode:
    name: str
    episode: Episode
    steps: Sequence[ForeignStep]
    last_screen: Path | bytes | None = None


def demonstrated(
    source: str, goal: str, steps: Sequence[ForeignStep], success: bool | None = True, **more: Any
) -> Episode:
    """The dataset's own annotators vouch for it."""
    outcome = Outcome.GAVE_UP if steps[-1].action == IMPOSSIBLE else Outcome.DONE
    verdict = None if success is None else Verdict(success=success, by="person")
    return Episode(goal=goal, device="unknown", model=source, outcome=outcome, verdict=verdict, **more)


@dataclass
class Converter:
    complain: Complain
    transcribe: Callable[[Floats], tuple[str, ...]]
    read_text: Callable[[Image], tuple[Element, ...]] | None = None  # for screens that come with no elements
    absent: Counter[str] = field(default_factory=Counter)  # files that rows name and the dataset lacks

    def write(self, foreign: ForeignEpisode, writer: TrajectoryWriter) -> None:
        history: tuple[Action, ...] = ()
        before: Picture | None = None
        changed, time_s = False, 0.0
        for step in foreign.steps:
            screen = self._load(step.place, "screens", step.screen, _picture)
            if step.index != writer.steps:
                writer.conclude(None)
                writer.steps, history, before = step.index, step.history or history, None
            writer.conclude(screen)
            if history[-1:] not in ((), (WAIT,)):
                changed = before is None or screen != before
            audio = self._load(step.place, "sounds", step.audio, read_audio)
            audio = np.zeros(0, np.float32) if audio is None else audio
            heard = self.transcribe(audio) if audio.any() else ()
            elements = step.elements or (self.read_text(screen.pixels) if screen and self.read_text else ())
            observation = Observation(
                goal=foreign.episode.goal,
                screen=screen,
                state=DeviceState(app=foreign.episode.app, elements=elements),
                shown=tuple(element.label for element in elements),
                clip=self._load(step.place, "clips", step.video, _clip) or (),
                audio=audio,
                heard=heard,
                new_words=len(heard),
                history=history,
                changed=changed,
            )
            time_s += len(audio) / SAMPLE_RATE
            writer.intend(time_s, observation, Decision(step.action), step.target, step.notes)
            history, before = remembered(history, step.action), screen
        writer.conclude(self._load(foreign.steps[-1].place, "screens", foreign.last_screen, _picture))

    def _load(self, place: str, sort: str, source: Path | bytes | None, read: Callable[[Any], _T]) -> _T | None:
        """A step outlives its media."""
        if isinstance(source, Path) and not source.is_file():
            self.absent[sort] += 1
            return None
        try:
            return read(source) if source else None
        except DAMAGE:
            self.complain(f"{place}: {source if isinstance(source, Path) else 'a screen'} is damaged, and left out.")
            return None


def screen_size(path: Path) -> Size | None:
    with suppress(*DAMAGE), Pillow.open(path) as image:
        return image.size
    return None


def _picture(source: Path | bytes) -> Picture:
    content = source.read_bytes() if isinstance(source, Path) else source
    return Picture.of(read_image(io.BytesIO(content)), content if content.startswith(b"\x89PNG") else None)


def _clip(path: Path) -> tuple[Picture, ...]:
    return tuple(Picture.of(shrunk(frame, _CLIP_SIDE)) for frame in read_clip(path, _CLIP_FRAMES))
