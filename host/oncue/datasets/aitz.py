"""Android in the Zoo: a JSON file of steps for each episode, beside its screens."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, Json, NonNegativeInt

from oncue.datasets.foreign import ForeignEpisode, ForeignStep, demonstrated, screen_size
from oncue.datasets.rows import add_step, read_rows, skipping
from oncue.trajectory import Target
from oncue.trajectory.reader import Complain
from oncue_device.actions import COMPLETE, IMPOSSIBLE, Action, Key, Kind, Size, drag, press, to_grid
from oncue_device.tree import Element

_TYPE, _GESTURE = 3, 4
_PLAIN = {5: Action(action_type=Kind.BACK), 6: Action(action_type=Kind.HOME), 7: press(Key.ENTER)}
_PLAIN |= {10: COMPLETE, 11: IMPOSSIBLE}
_TAP_TRAVEL = 0.04
_UNIT = (1, 1)


class _Row(BaseModel, coerce_numbers_to_str=True):
    episode_id: str
    step_id: NonNegativeInt
    instruction: str = Field(min_length=1)
    image_path: str
    result_action_type: int
    result_action_text: str = ""
    result_touch_yx: Json[tuple[FiniteFloat, FiniteFloat]]
    result_lift_yx: Json[tuple[FiniteFloat, FiniteFloat]]
    ui_positions: Json[list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]]] = []
    ui_text: Json[list[str]] = []
    ui_types: Json[list[str]] = []

    def action(self) -> Action:
        if self.result_action_type == _TYPE:
            return Action(action_type=Kind.INPUT, text=self.result_action_text)
        if self.result_action_type in _PLAIN:
            return _PLAIN[self.result_action_type]
        if self.result_action_type != _GESTURE:
            raise ValueError(f"AITZ has no action {self.result_action_type}")
        ends = np.array([self.result_touch_yx, self.result_lift_yx])[:, ::-1]
        if ends.min() < 0 or ends.max() > 1:
            raise ValueError("its gesture is off the screen")
        start, end = (to_grid(point, _UNIT) for point in ends.tolist())
        is_tap = np.linalg.norm(ends[1] - ends[0]) <= _TAP_TRAVEL
        return Action(action_type=Kind.TAP, coordinate=start) if is_tap else drag(start, end)

    def elements(self, size: Size | None) -> tuple[Element, ...]:
        """What a detector found, which says nothing of what takes a touch."""
        size = _UNIT if np.max(self.ui_positions, initial=0) <= 1 else size
        found = zip(self.ui_positions, self.ui_text, self.ui_types, strict=True) if size else ()
        return tuple(
            Element(
                text or sort.removeprefix("ICON_").replace("_", " ").lower(),
                (*to_grid((x, y), size or _UNIT), *to_grid((x + width, y + height), size or _UNIT)),
                interactive=True,
            )
            for (y, x, height, width), text, sort in found
        )


def _step(place: str, fields: dict[str, Any], row: _Row, folder: Path) -> ForeignStep:
    screen = folder / PureWindowsPath(row.image_path).name
    size = screen_size(screen)
    notes = {key: value for key, value in fields.items() if key.startswith("coat_")}
    target = Target(size=size)  # a bare point: the detector's boxes are of text, not of the controls around it
    return ForeignStep(place, row.step_id, row.action(), target, screen, elements=row.elements(size), notes=notes)


def read(path: Path, media: Path | None, complain: Complain) -> Iterator[ForeignEpisode]:
    for file in [path] if path.is_file() else sorted(path.rglob("[!.]*.json")):
        episodes: dict[str, tuple[str, dict[int, ForeignStep]]] = {}
        for place, fields in read_rows(file, complain):
            with skipping(place, complain):
                row = _Row.model_validate(fields)
                step = _step(place, fields, row, media or file.parent)
                add_step(episodes.setdefault(row.episode_id, (row.instruction, {}))[1], step.index, step)
        for identity, (goal, by_index) in episodes.items():
            steps = [by_index[index] for index in sorted(by_index)]
            yield ForeignEpisode(f"aitz-{identity}", demonstrated("AITZ", goal, steps, task=identity), steps)
