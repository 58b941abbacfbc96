"""A family's step against its authors' procedure, on a GPU where there is one. It needs no other model and no phone."""

from statistics import median
from typing import Any, cast

import numpy as np
import torch

from oncue.backends.native import NativeNetworks
from oncue.backends.pytorch import TorchBackend
from oncue.observation import Observation, Picture
from oncue.policy.assessment import Assessment
from oncue.policy.goal import Clause, Trigger, Verb
from oncue.policy.native import NativeDialect
from oncue.policy.policy import Policy
from oncue.policy.progress import Progress
from oncue.policy.reader import Reading
from oncue.stopwatch import Stopwatch
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.state import DeviceState
from oncue_tools.bench.authors import StockAnswer, stock_step

_GOAL = "tap Share when they mention owls"
_SCREEN, _FRAME, _FRAMES, _AUDIO_S = (2400, 1080, 3), (960, 432, 3), 4, 5


def _noise(seed: int) -> Observation:
    """What a step costs depends on the media's sizes alone."""
    random = np.random.default_rng(seed)
    screen, *clip = (Picture.of(random.integers(0, 256, size, np.uint8)) for size in (_SCREEN, *[_FRAME] * _FRAMES))
    audio = random.normal(0, 0.1, _AUDIO_S * SAMPLE_RATE).astype(np.float32)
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
    reading = dialect.read(assessment)
    with watch("ours_ms"):
        action = policy.decide_on(assessment).action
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
    policy = Policy(backend)
    steps = [compare(backend, policy, _noise(seed)) for seed in range(count + 1)][1:]  # the first one warms both up
    typical = {name: median(s[name] for s in steps) for name in steps[0] if name.endswith(("_ms", "_tokens"))}
    weights = backend.networks.embeddings
    return typical | {
        "device": torch.cuda.get_device_name(weights.device) if weights.is_cuda else "CPU",
        "times_as_fast": round(typical["stock_ms"] / typical["ours_ms"], 2),
        "same_action": f"{sum(step['same_action'] for step in steps)}/{count}",
        "largest_logit_error": round(max(step["logit_error"] / step["largest_logit"] for step in steps), 5),
    }
