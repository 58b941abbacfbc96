"""AndroidControl, as UI-S1's JSON Lines or as the original GZIP TFRecords."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from oncue.datasets import tfrecords
from oncue.datasets.foreign import ForeignEpisode, ForeignStep, demonstrated, screen_size
from oncue.datasets.rows import find_media, read_rows, skipping
from oncue.guesses import named_guess, scroll_in
from oncue.trajectory import Target
from oncue.trajectory.reader import Complain
from oncue_device.actions import Action, Box, Size, to_grid
from oncue_device.tree import Element, control_at

USUAL_SIZE = (1080, 2400)  # taken for a screen whose picture is absent


class _Checks(BaseModel):
    candidate_bbox: list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]] = []


class _Step(BaseModel):
    action_content: dict[str, Any]
    screenshot: str | None = None
    check_options: _Checks = _Checks()


class _Row(BaseModel, coerce_numbers_to_str=True):
    goal: str = Field(min_length=1)
    is_successful: bool = True
    episode_id: str | None = None
    steps: list[_Step] = Field(min_length=1)


def _action(fields: dict[str, Any], size: Size) -> Action:
    if scroll := scroll_in(fields):
        return scroll
    guess = named_guess(fields)
    if guess and any(x > size[0] or y > size[1] for x, y in guess.points):
        raise ValueError(f"a point is off its {size[0]}x{size[1]} screen; pass --media with the screens")
    action = guess.on_grid(size).action() if guess else None
    if action is None:
        raise ValueError(f"{json.dumps(fields)[:80]} is not an action")
    return action


def _tightest(boxes: list[Box], action: Action) -> Box | None:
    """The larger candidates are containers, inside which any tap at all would score."""
    control = control_at([Element("", box, True) for box in boxes], action.coordinate) if action.coordinate else None
    return control.box if control else None


def _episode(identity: str, goal: str, steps: list[ForeignStep], success: bool, last: bytes | None) -> ForeignEpisode:
    app = next((step.action.app for step in steps if step.action.app), None)
    episode = demonstrated("AndroidControl", goal, steps, success, task=identity, app=app)
    return ForeignEpisode(f"androidcontrol-{identity}", episode, steps, last)


def _from_row(place: str, fields: dict[str, Any], unnamed: str, roots: list[Path]) -> ForeignEpisode:
    row, steps = _Row.model_validate(fields), []
    for index, (step, raw) in enumerate(zip(row.steps, fields["steps"], strict=True)):
        screen = find_media(step.screenshot, roots)
        size = (screen_size(screen) if screen else None) or USUAL_SIZE
        action = _action(step.action_content, size)
        boxes = [(*to_grid(box[:2], size), *to_grid(box[2:], size)) for box in step.check_options.candidate_bbox]
        steps.append(
            ForeignStep(place, index, action, Target(touch=_tightest(boxes, action), size=size), screen, notes=raw)
        )
    return _episode(row.episode_id or unnamed, row.goal, steps, row.is_successful, None)


def _from_example(place: str, content: bytes) -> ForeignEpisode:
    example = tfrecords.parse_example(content)
    try:
        steps = []
        for index, text in enumerate(example["actions"]):
            size = example["screenshot_widths"][index], example["screenshot_heights"][index]
            action, screen = _action(json.loads(text), size), example["screenshots"][index]
            elements = tfrecords.parse_forest(example["accessibility_trees"][index], size)
            target = Target(touch=_tightest([e.box for e in elements if e.interactive], action), size=size)
            notes = {"step_instruction": example["step_instructions"][index].decode()}
            steps.append(ForeignStep(place, index, action, target, screen, elements=elements, notes=notes))
        identity, goal = str(example["episode_id"][0]), example["goal"][0].decode()
        return _episode(identity, goal, steps, True, example["screenshots"][len(steps)])
    except (KeyError, IndexError, AttributeError) as error:
        raise ValueError(f"it is not a whole AndroidControl episode ({error})") from error


def find_files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted({*path.glob("[!.]*.jsonl"), *path.glob("android_control*-of-*")})


def read(path: Path, media: Path | None, complain: Complain) -> Iterator[ForeignEpisode]:
    for file in find_files(path):
        episodes: list[ForeignEpisode] = []
        if tfrecords.is_gzip(file):
            for place, content in tfrecords.read_records(file, complain):
                with skipping(place, complain):
                    episodes.append(_from_example(place, content))
                yield from episodes
                episodes.clear()
            continue
        roots = [media] if media else [file.parent / "images", file.parent]
        # One with no id is named for its line, which mending another row leaves as it is.
        for place, rows in groupby(read_rows(file, complain), key=itemgetter(0)):
            for number, (_, fields) in enumerate(rows):
                unnamed = f"{file.stem}-{place.split()[-1]}" + f"-{number}" * bool(number)
                with skipping(place, complain):
                    episodes.append(_from_row(place, fields, unnamed, roots))
        yield from episodes
