"""A family's step against its authors' procedure, on a GPU where there is one. It needs no other model and no phone."""

import itertools
from dataclasses import dataclass
from statistics import median
from typing import Any, cast

import numpy as np
import torch

from oncue.backends.native import NativeNetworks
from oncue.backends.pytorch import TorchBackend
from oncue.observation import Observation, Picture
from oncue.policy.assessment import Assessment
from oncue.policy.decoding import Choices
from oncue.policy.goal import Clause, Trigger, Verb
from oncue.policy.native import NativeDialect
from oncue.policy.policy import Policy
from oncue.policy.progress import Progress
from oncue.policy.reader import Grid, Reading
from oncue.stopwatch import Stopwatch
from oncue_device.actions import WAIT, Action, Kind
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.state import DeviceState
from oncue_tools.bench.authors import StockAnswer, stock_step

_GOAL = "tap Share when they mention owls"
_SCREEN, _FRAME, _FRAMES, _AUDIO_S = (2400, 1080, 3), (960, 432, 3), 4, 5
_ANSWERS = {"wait": WAIT, "tap": Action(action_type=Kind.TAP, coordinate=(512, 384))}


@dataclass(frozen=True)
class _Scripted:
    """Takes the passes that the model would, had it chosen these tokens. Random weights would write at any length."""

    place: Choices
    tokens: list[int]
    thought = ""

    @property
    def allowed(self) -> list[int]:
        return self.tokens[:1]

    @property
    def action(self) -> Action | None:
        return self.place.action

    def after(self, token: int) -> "_Scripted":
        return _Scripted(self.place.after(token), self.tokens[1:])

    def draft(self) -> list[int]:
        return self.place.draft()


class _ScriptedDialect(NativeDialect):
    answer = WAIT

    def choices(self, assessment: Assessment, grid: Grid, guarded: bool = True) -> Choices:
        return _Scripted(super().choices(assessment, grid), self.spell(self.answer, assessment, grid))


def _noise(seed: int) -> Observation:
    """What a step costs depends on the media's sizes alone. As in a run, no two prompts are the same length."""
    random = np.random.default_rng(seed)
    screen, *clip = (Picture.of(random.integers(0, 256, size, np.uint8)) for size in (_SCREEN, *[_FRAME] * _FRAMES))
    audio = random.normal(0, 0.1, round((_AUDIO_S + seed / 25) * SAMPLE_RATE)).astype(np.float32)
    return Observation(_GOAL, screen, DeviceState(), clip=tuple(clip), audio=audio, heard=("owls",))


def _logit_error(backend: TorchBackend, reading: Reading, stock: StockAnswer) -> float:
    """Along the stock answer, a token a pass."""
    hidden, cache = backend.extend(reading.before_window, reading.window + stock.residual)
    states = [hidden[-1]]
    for token in stock.tokens[:-1]:
        hidden, cache = backend.extend(cache, backend.embed([token]))
        states.append(hidden[0])
    return float(np.abs(backend.logits(np.stack(states)) - stock.logits).max())


def compare(backend: TorchBackend, policy: Policy, observation: Observation) -> dict[str, float]:
    networks, watch = cast(NativeNetworks, backend.networks), Stopwatch()
    dialect = cast(NativeDialect, policy.dialect)
    assessment = Assessment(observation, Progress((Clause(observation.goal, Verb.TAP, Trigger.NOW),)))
    with watch("ours_ms"):
        action = policy.decide_on(assessment).action
    reading = dialect.read(assessment)
    with watch("stock_ms"):
        stock = stock_step(backend, dialect, assessment, networks.inputs(dialect.turn(observation)[0]), reading)
    return watch.laps_ms | {
        "prompt_tokens": len(reading.tokens),
        "answer_tokens": len(stock.tokens),
        "same_action": action == stock.action,
        "largest_logit": float(np.abs(stock.logits).max()),
        "logit_error": _logit_error(backend, reading, stock),
    }


def measure(backend: TorchBackend, count: int) -> dict[str, Any]:
    policy, weights, seeds = Policy(backend), backend.networks.embeddings, itertools.count()
    policy.dialect = dialect = _ScriptedDialect(backend, cast(NativeNetworks, backend.networks))
    compare(backend, policy, _noise(next(seeds)))  # warms both up
    figures: dict[str, Any] = {"device": torch.cuda.get_device_name(weights.device) if weights.is_cuda else "CPU"}
    every_step = []
    for name, answer in _ANSWERS.items():
        dialect.answer = answer
        steps = [compare(backend, policy, _noise(next(seeds))) for _ in range(count)]
        typical = {key: median(step[key] for step in steps) for key in ("answer_tokens", "ours_ms", "stock_ms")}
        figures[name] = typical | {"times_as_fast": round(typical["stock_ms"] / typical["ours_ms"], 2)}
        every_step += steps
    return figures | {
        "prompt_tokens": median(step["prompt_tokens"] for step in every_step),
        "largest_logit_error": round(max(step["logit_error"] / step["largest_logit"] for step in every_step), 5),
    }
