"""Steps prepared for training: the adapter's inputs, and the decoder's cache up to its window."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oncue.backends.pytorch import TorchBackend
from oncue.policy.assessment import Assessment
from oncue.policy.channels import backbone_features
from oncue.policy.decoding import Choices
from oncue.policy.policy import Policy
from oncue.policy.reader import Grid, Reading
from oncue_device.actions import WAIT, Action, Key, Kind
from oncue_device.errors import InputError
from oncue_recipes.forcing import Answer
from oncue_recipes.lessons import Lesson, Privilege, lessons_of
from oncue_recipes.progress import ProgressBar
from oncue_recipes.recipe import Recipe

SORTS: list[Kind | Key] = [*Kind, *Key]  # actions, less their coordinates and text
_MAX_LISTED = 1000  # more allowed tokens than this count as any
_FREE_PREFIXES = 20
# Of the cached steps; any other sort gets 3%.
_SHARES = {Kind.NONE: 0.3, Key.MEDIA_PAUSE: 0.08, Kind.TAP: 0.16, Kind.TASK_COMPLETE: 0.08, Kind.TASK_IMPOSSIBLE: 0.06}
_KEPT = 256  # episodes, and prompts with their media encoded
_KEPT_OF_A_FAMILY = 16  # of those prompts, which each take tens of MB of the GPU


@dataclass(frozen=True)
class Cached:
    """What training through the decoder needs of a step."""

    features: Tensor  # the backbone's channels
    slots: Tensor | None  # where the store keeps each position before the window; None if it had no room
    shift: int  # of the window's positions
    window: Tensor  # its embeddings
    grid: Grid
    answer: Answer
    episode: str
    step: int
    privilege: Privilege | None  # None for the student


@dataclass(frozen=True)
class Sample:
    sort: int  # the action's place in SORTS
    features: Tensor  # the channels that need no backbone pass
    cached: Cached | None
    teacher: Cached | None = None
    opens_menu: bool = False


def with_prefixes(samples: list[Sample]) -> list[tuple[Sample, Cached]]:
    return [(sample, sample.cached) for sample in samples if sample.cached]


class PrefixStore:
    """Keys and values by position, in fp16 on disk. The steps of an episode share their common prefix."""

    def __init__(self, path: Path, shape: tuple[int, ...], budget_bytes: float) -> None:
        capacity = max(1, int(budget_bytes / (2 * np.prod(shape))))
        if not path.exists() and shutil.disk_usage(path.parent).free < budget_bytes:
            raise InputError(f"{path.parent} lacks {budget_bytes / 1e9:g} GB. Free it, or lower the recipe's cache_gb.")
        mode = "r+" if path.exists() else "w+"
        self._rows = np.lib.format.open_memmap(path, mode, np.float16, (capacity, *shape))
        self.used = 0
        self._last: tuple[Reading, Tensor] | None = None

    def add(self, reading: Reading, limit: float) -> Tensor | None:
        """Slots for the positions before the window, or None if they would fill more than `limit` of the store."""
        kept, length = torch.zeros(0, dtype=torch.int64), len(reading.before_window)
        if self._last:
            kept = self._last[1][: min(self._last[0].shared_with(reading.tokens), length)]
        end = self.used + length - len(kept)
        if end > limit * len(self._rows):
            return None
        self._rows[self.used : end] = by_position(reading.cache.tensors, len(kept), length).half().cpu().numpy()
        slots = torch.cat([kept, torch.arange(self.used, end)])
        self.used, self._last = end, (reading, slots)
        return slots

    def rows(self, slots: Tensor) -> Tensor:
        return torch.from_numpy(self._rows)[slots]

    def close(self) -> None:
        del self._rows  # Windows cannot delete a mapped file


def by_position(tensors: Sequence[Tensor], start: int, stop: int) -> Tensor:
    """[positions, keys and values of each layer, heads, width]."""
    return torch.cat([tensor[:, :, start:stop] for tensor in tensors]).permute(2, 0, 1, 3)


def sort_of(action: Action) -> int:
    return SORTS.index(action.key or action.action_type)


class Prefixes:
    """Makes samples of episodes, and gives back their keys and values."""

    def __init__(self, backend: TorchBackend, path: Path, recipe: Recipe) -> None:
        past = backend.empty_cache().tensors
        self.store = PrefixStore(path, (len(past), past[0].shape[1], past[0].shape[3]), recipe.store_gb * 1e9)
        self._backend, self._policy, self._recipe = backend, Policy(backend), recipe
        self._is_compact = backend.config.is_compact
        self._lessons = lru_cache(_KEPT)(lambda episode: lessons_of(Path(episode), self._policy, self._is_compact)[0])
        self._encoded = lru_cache(_KEPT if self._is_compact else _KEPT_OF_A_FAMILY)(self._encode)

    def lesson(self, cached: Cached) -> Lesson:
        return self._lesson(cached.episode, cached.step)

    def _lesson(self, episode: str, index: int) -> Lesson:
        return next(lesson for lesson in self._lessons(episode) if lesson.step.index == index)

    def choices(self, cached: Cached) -> Choices:
        return self._policy.dialect.choices(self.lesson(cached).assessment, cached.grid, guarded=False)

    def open(self, cached: Cached) -> tuple[Tensor, Tensor]:
        """Its keys and values, and the backbone's channels. While the decoder trains, both are computed anew."""
        if self._recipe.trains != "adapter":
            return self.prefill(cached)
        if cached.slots is not None:
            return self.store.rows(cached.slots), cached.features
        # Rounded as the store would, so that its size does not change the result.
        tensors = self._read(cached.episode, cached.step, cached.privilege).cache.tensors
        return by_position(tensors, 0, -len(cached.window)).half(), cached.features

    def prefill(self, cached: Cached) -> tuple[Tensor, Tensor]:
        reading, given = self._encoded(cached.episode, cached.step, cached.privilege)
        hidden, *tensors = self._backend.networks.decoder.prefill(given)
        projected = (hidden[0].detach().float().cpu() @ self._backend.heads.projection).numpy()
        features = torch.from_numpy(backbone_features(replace(reading, projected=projected)))
        return by_position(tensors, 0, -len(cached.window)), features

    def _read(self, episode: str, index: int, privilege: Privilege | None) -> Reading:
        lesson = self._lesson(episode, index)
        return self._policy.dialect.read((privilege and lesson.for_teacher(privilege)) or lesson.assessment)

    def _encode(self, episode: str, index: int, privilege: Privilege | None) -> tuple[Reading, dict[str, Any]]:
        reading = self._read(episode, index, privilege)
        return replace(reading, cache=self._backend.empty_cache()), reading.given()

    def prepare(self, episodes: list[Path], limit: float, progress: ProgressBar) -> tuple[list[Sample], int]:
        """Every learnable step's sample, and how many are not. No more than `limit` of the store gets used.

        A recipe with a warm-up reads only what the store holds, and since a prefix is costly, a sort of action that has
        had its share goes without; a wait with no near miss yields to those with one. Any other reads every step.
        """
        samples, left_out, has_room, counts = [], 0, True, Counter[int]()
        reads_all, privilege = self._recipe.reads_every_step, self._recipe.hindsight
        for episode in progress(episodes, "prefixes"):
            lessons, rest = lessons_of(episode, self._policy, self._is_compact)
            left_out += rest
            for lesson in lessons:
                sort, match, cached, teacher = sort_of(lesson.action), lesson.assessment.match, None, None
                share = _SHARES.get(SORTS[sort], 0.03) * (0.8 if lesson.action == WAIT and match.meaning < 0.5 else 1)
                is_due = not self._is_compact or counts[sort] <= _FREE_PREFIXES + share * counts.total()
                if reads_all or (has_room and is_due):
                    cached = self._cache(episode, lesson, lesson.assessment, None, limit)
                    has_room = cached.slots is not None
                    cached = cached if has_room or reads_all else None
                    counts[sort] += 1
                if cached and privilege and (told := lesson.for_teacher(privilege)):
                    teacher = self._cache(episode, lesson, told, privilege, limit)
                features = torch.from_numpy(self._policy.dialect.direct_features(lesson.assessment))
                opens_menu = lesson.assessment.menu_opened_by(lesson.action) is not None
                samples.append(Sample(sort, features, cached, teacher, opens_menu))
        return samples, left_out

    def _cache(
        self, episode: Path, lesson: Lesson, shown: Assessment, privilege: Privilege | None, limit: float
    ) -> Cached:
        dialect, action = self._policy.dialect, lesson.action
        reading = dialect.read(shown)
        tokens = list(dialect.spell(action, shown, reading.grid, lesson.step.reasoning))
        choices: list[list[int] | None] = [None] * len(tokens)
        if self._recipe.constrained:
            choices, place = [], dialect.choices(shown, reading.grid, guarded=False)
            while place.action is None:
                choices.append(place.allowed if len(place.allowed) <= _MAX_LISTED else None)
                place = place.after(tokens[len(choices) - 1])
            if self._is_compact and action.coordinate in [element.centre for element in shown.listed[1:]]:
                del choices[1:]  # the backbone cannot outguess the ranking, and would only learn doubt
        features, window = torch.from_numpy(backbone_features(reading)), torch.from_numpy(reading.window)
        slots, answer = self.store.add(reading, limit), Answer(tokens[: len(choices)], choices)
        origin = str(episode.resolve()), lesson.step.index, privilege
        return Cached(features, slots, reading.cache.shift, window, reading.grid, answer, *origin)
