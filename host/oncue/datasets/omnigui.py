"""OmniGUI's layout: an index with a row for each step, beside folders of media."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat, NonNegativeInt, PositiveInt

from oncue.datasets.collection import Entry
from oncue.datasets.foreign import ForeignEpisode, ForeignStep, demonstrated, screen_size
from oncue.datasets.packing import PACKED_KEY, Packed, PackedEpisode, PackedStep, check_unedited, pack
from oncue.datasets.rows import add_step, find_media, read_rows, skipping
from oncue.guesses import Guess, parse_guess
from oncue.media import encode_audio
from oncue.observation import remembered
from oncue.trajectory import Target, TaskKind, read_records
from oncue.trajectory.reader import Complain, read_part, read_sound
from oncue_device.actions import GRID, SWIPES, TOUCHES, WORD_ARGUMENTS, Action, Box, Kind, Point, Size, to_grid
from oncue_device.errors import InputError

INDEX = "merged_sorted.json"
_DROPPED_INDEX = "dropped.json"  # apart, so that other readers do not take those steps for answers
_MEDIA_ROOT = "benchmark"
_ENGLISH_APPS = {
    *("amazon", "duolingo", "googletranslate", "imdb", "instagram", "redbulltv", "snapchat"),
    *("spotify", "tasty", "ted", "tiktok", "vimeo", "x", "youtube"),
}
_KINDS = {
    "localization": TaskKind.LOCALISATION,
    "semantic_understanding": TaskKind.SEMANTIC,
    "cross_modal_discrimination": TaskKind.CROSS_MODAL,
    "temporal_reasoning": TaskKind.TEMPORAL,
    "instant_response": TaskKind.INSTANT,
}
_PATH_KEYS = {"screen": "image_path", "next_screen": "next_image_path", "clip": "video_path", "audio": "audio_path"}
_SUFFIXES = {"screen": ".png", "next_screen": "-next.png", "clip": ".mp4", "audio": ".wav"}
_CALLS = {Kind.NONE: "wait", Kind.TAP: "click", Kind.DOUBLE_TAP: "double_click", Kind.INPUT: "type"}

_Pixel = tuple[FiniteFloat, FiniteFloat]
_Shape = tuple[_Pixel, _Pixel] | _Pixel  # a box, or a bare point
_FromText = BeforeValidator(lambda value: json.loads(value.strip() or "null") if isinstance(value, str) else value)


class _Row(BaseModel, coerce_numbers_to_str=True):
    app: str = "unknown"
    episode_id: str
    step_index: NonNegativeInt = Field(validation_alias=AliasChoices("step_index", "step_id"))
    instruction: str = Field(min_length=1)
    instruction_en: str | None = None
    image_path: str | None = None
    video_path: str | None = None
    audio_path: str | None = None
    image_width: PositiveInt
    image_height: PositiveInt
    result_action_type: Kind
    result_action_text: str | None = None
    result_touch_xy: Annotated[_Shape | None, _FromText] = None
    result_lift_xy: Annotated[tuple[_Shape, _Shape] | None, _FromText] = None
    action_history: list[dict[str, Any]] = []
    task_category_full: str | None = None
    success: bool | None = True  # only in exports, which hold failed and unlabelled episodes too

    @property
    def goal(self) -> str:
        return (self.instruction_en if self.app in _ENGLISH_APPS else None) or self.instruction

    def _placed(self, shape: Any) -> tuple[Point, Box | None]:
        """Its centre and its box on the grid, each rounded as OmniGUI's own code does."""
        size = (self.image_width, self.image_height)
        if not isinstance(shape[0], tuple):
            return to_grid(shape, size), None
        (x1, y1), (x2, y2) = shape
        xs, ys = sorted(int(x / size[0] * GRID) for x in (x1, x2)), sorted(int(y / size[1] * GRID) for y in (y1, y2))
        return to_grid(((x1 + x2) / 2, (y1 + y2) / 2), size), (xs[0], ys[0], xs[1], ys[1])

    def answer(self) -> tuple[Action, Target]:
        kind, size = self.result_action_type, (self.image_width, self.image_height)
        point, touch = self._placed(self.result_touch_xy) if self.result_touch_xy else (None, None)
        if kind in TOUCHES:
            return Action(action_type=kind, coordinate=point), Target(touch=touch, size=size)
        if kind in SWIPES:
            lift: Any = self.result_lift_xy or ()
            # With its start in the touch field, the lift field may hold just the end's box.
            ends = [self._placed(shape) for shape in ([lift] if point and lift and _is_box(lift) else lift)]
            start, end = point or (ends[0][0] if ends else None), ends[-1][0] if ends else None
            action = Action(action_type=kind, start_coordinate=start, end_coordinate=end)
            boxes = tuple(box for _, box in ends if box and box[:2] != box[2:])  # an export writes a bare end so
            return action, Target(touch=touch, lift=boxes, size=size)
        arguments = {WORD_ARGUMENTS[kind]: self.result_action_text} if kind in WORD_ARGUMENTS else {}
        return Action.model_validate({"action_type": kind, **arguments}), Target(size=size)

    def history(self) -> tuple[Action, ...]:
        history: tuple[Action, ...] = ()
        for entry in self.action_history:
            if (guess := parse_guess(str(entry.get("action_text")))) and (action := guess.action()):
                history = remembered(history, action)
        return history


def _is_box(shape: Any) -> bool:
    return not isinstance(shape[0][0], tuple)


def find_indexes(path: Path) -> list[Path]:
    if path.is_file():
        return [path, *([path.with_name(_DROPPED_INDEX)] if path.name == INDEX else [])]
    if (path / INDEX).is_file():
        return find_indexes(path / INDEX)
    return sorted(path.rglob("dataset_*.json")) or sorted(path.glob("[!.]*.json"))


def read(path: Path, media: Path | None, complain: Complain) -> Iterator[ForeignEpisode | PackedEpisode]:
    foreign: dict[str, tuple[_Row, dict[int, ForeignStep]]] = {}
    packed: dict[str, dict[int, tuple[str, PackedStep]]] = {}
    dropped: dict[str, list[int]] = defaultdict(list)
    for index in filter(Path.is_file, find_indexes(path)):
        home = index.resolve().parent
        roots = [media] if media else [index.parent / _MEDIA_ROOT, index.parent, index.parent / "media", home.parent]
        for place, fields in read_rows(index, complain):
            with skipping(place, complain):
                if PACKED_KEY in fields:
                    step = _packed_step(place, fields, roots)
                    add_step(packed.setdefault(step.packed.name, {}), step.packed.intent.step, (place, step))
                    continue
                row = _Row.model_validate(fields)
                found = (find_media(name, roots) for name in (row.image_path, row.video_path, row.audio_path))
                screen, video, audio = found
                notes = {key: value for key, value in fields.items() if key != "action_history"}
                action, target = row.answer()
                new = ForeignStep(place, row.step_index, action, target, screen, video, audio, (), row.history(), notes)
                add_step(foreign.setdefault(name := f"{row.app}-{row.episode_id}", (row, {}))[1], row.step_index, new)
                if index.name == _DROPPED_INDEX:
                    dropped[name].append(row.step_index)
    for name, (row, by_index) in foreign.items():
        steps = [by_index[index] for index in sorted(by_index)]
        kind = _KINDS.get(row.task_category_full or "")
        facts = {"app": row.app, "task": row.episode_id, "kind": kind, "dropped": sorted(dropped[name])}
        yield ForeignEpisode(name, demonstrated("OmniGUI", row.goal, steps, row.success, **facts), steps)
    for name, placed in packed.items():
        ordered = [placed[index] for index in sorted(placed)]
        yield PackedEpisode(name, ordered[0][1].packed.episode, iter(ordered))


def _packed_step(place: str, fields: dict[str, Any], roots: list[Path]) -> PackedStep:
    packed, row = Packed.unpack(fields[PACKED_KEY], place), _Row.model_validate(fields)
    check_unedited(fields, _answer_fields(packed, (row.image_width, row.image_height)))

    def content(part: str) -> bytes:
        path = find_media(fields.get(_PATH_KEYS[part]), roots)
        if path is None:
            raise InputError(f"Its {_PATH_KEYS[part]} is empty.")
        return encode_audio(read_sound(path), "flac") if part == "audio" else read_part(path, Path.read_bytes)

    return PackedStep(packed, content)


def _answer_fields(packed: Packed, size: Size) -> dict[str, Any]:
    action, target = packed.intent.decision.action, packed.intent.target or Target()

    def pixels(*values: int) -> list[list[int]]:
        """The first pixels that OmniGUI's rounding maps to these grid values."""
        scaled = [math.ceil(value * size[axis % 2] / GRID) for axis, value in enumerate(values)]
        return [scaled[at : at + 2] for at in range(0, len(scaled), 2)]

    touch = pixels(*target.touch) if target.touch else pixels(*action.coordinate)[0] if action.coordinate else None
    ends = [point * 2 for point in (action.start_coordinate, action.end_coordinate) if point]
    lift = [pixels(*box) for box in target.lift or ends]
    compact = partial(json.dumps, separators=(",", ":"))
    return {
        "instruction": packed.intent.notes.get("instruction", packed.episode.goal),
        "instruction_en": packed.intent.notes.get("instruction_en", packed.episode.goal),
        "task_category_full": next((name for name, kind in _KINDS.items() if kind is packed.episode.kind), ""),
        "success": packed.episode.success,
        "result_action_type": action.action_type.value,
        "result_action_text": Guess.of(action).text or "",
        "result_touch_xy": compact(touch) if touch else "",
        "result_lift_xy": compact(lift if len(lift) > 1 else lift[0]) if lift else "",
    }


def _as_call(action: Action) -> str:
    points = {"start_box": action.coordinate or action.start_coordinate, "end_box": action.end_coordinate}
    arguments = [f"{name}='({point[0]},{point[1]})'" for name, point in points.items() if point]
    arguments += [f"content={str(word)!r}" for word in [Guess.of(action).text] if word is not None]
    name = "swipe" if action.action_type in SWIPES else _CALLS.get(action.action_type, action.action_type.name.lower())
    return f"{name}({', '.join(arguments)})"


def _rows(entry: Entry, root: Path) -> Iterator[tuple[bool, dict[str, Any]]]:
    """Whether each step is dropped, and its row. Writes its media."""
    episode, length = entry.episode, sum(1 for _ in read_records(entry.folder)) - len(entry.episode.dropped)
    app, task = (re.sub(r"[^\w-]+", "_", name) for name in (episode.app or "unknown", episode.task or entry.name))
    identity = next(
        i for n in count(1) if not (root / app / "media" / (i := f"{task}-{n}" if n > 1 else task)).exists()
    )
    (root / app / "media" / identity).mkdir(parents=True)
    earlier: list[dict[str, Any]] = []
    screens = ("", "")  # of the last two steps
    for packed in pack(entry):
        intent, paths = packed.intent, dict.fromkeys(_PATH_KEYS.values(), "")
        for part, name in packed.record.media.items():
            if name:
                path = paths[_PATH_KEYS[part]] = f"{app}/media/{identity}/{intent.step + 1}{_SUFFIXES[part]}"
                if part == "audio":
                    (root / path).write_bytes(encode_audio(read_sound(entry.folder / name), "wav"))
                else:
                    (root / path).write_bytes(read_part(entry.folder / name, Path.read_bytes))
        size = (intent.target and intent.target.size) or (GRID, GRID)
        if intent.screen:
            size = screen_size(entry.folder / intent.screen) or size
        row = {
            "app": app,
            "episode_id": identity,
            "step_index": intent.step,
            "episode_length": length,
            **_answer_fields(packed, size),
            **paths,
            "image_width": size[0],
            "image_height": size[1],
            "action_history": earlier[:],
            "history_screenshot_path": screens[0],
            PACKED_KEY: packed.model_dump(mode="json"),
        }
        yield packed.dropped, row
        screens = screens if packed.dropped else (screens[1], paths["image_path"])
        call = _as_call(intent.decision.action)
        # Past two, a run of waits is one: an hour of listening has ten thousand.
        if not packed.dropped and [call, *(step["action_text"] for step in earlier[-2:])] != ["wait()"] * 3:
            earlier.append({"step_index": intent.step, "action_text": call, "image_path": paths["image_path"]})


def write(entries: Iterable[Entry], out: Path) -> int:
    """Returns how many steps it wrote."""
    counts = {False: 0, True: 0}
    with ExitStack() as stack:
        names = {False: INDEX, True: _DROPPED_INDEX}
        files = {key: stack.enter_context((out / name).open("w", encoding="utf-8")) for key, name in names.items()}
        for entry in entries:
            for dropped, row in _rows(entry, out / _MEDIA_ROOT):
                files[dropped].write((",\n" if counts[dropped] else "[\n") + json.dumps(row, ensure_ascii=False))
                counts[dropped] += 1
        for dropped, file in files.items():
            file.write("\n]\n" if counts[dropped] else "[]\n")
    return sum(counts.values())
