"""A long listen: does memory, lag or disk use grow?"""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oncue.agent import Agent, RunOptions
from oncue.media import read_audio, write_audio
from oncue.models import Model
from oncue.observation import Decision, Observation
from oncue_device.actions import WAIT
from oncue_device.arrays import SAMPLE_RATE
from oncue_tools.bench.memory import MemorySampler
from oncue_tools.bench.recordings import load_recordings
from oncue_tools.rig import Rig

_PARTS = 6


def _by_part(values: Sequence[float], percentile: int) -> list[int]:
    return [round(np.percentile(part, percentile)) for part in np.array_split(values, _PARTS) if len(part)]


def measure(model: Model, speech: Path | None, minutes: float, goal: str, say: Callable[[str], None]) -> dict[str, Any]:
    talk = np.concatenate([read_audio(recording.path) for recording in load_recordings(speech)])
    rounds = math.ceil(minutes * 60 * SAMPLE_RATE / len(talk))
    lags: list[float] = []
    drifts: list[float] = []  # the clock less the sound taken in, which grows if sound is lost or queues up
    actions: list[str] = []
    taken_in_s = 0.0

    def on_step(observation: Observation, decision: Decision) -> None:
        nonlocal taken_in_s
        taken_in_s += len(observation.audio) / SAMPLE_RATE
        if "lag" in decision.timings_ms:
            drifts.append(1000 * (time.monotonic() - taken_in_s))
            lags.append(decision.timings_ms["lag"])
        if decision.action != WAIT:
            actions.append(str(decision.action))

    with Rig() as rig, tempfile.TemporaryDirectory() as runs:
        agent = Agent(model, say)
        agent.warm_up()
        write_audio(joined := Path(runs, "talk.flac"), talk)
        link = rig.link(rig.add_phone(*[f"--play={joined}"] * rounds))
        say(f"Listening for {minutes:g} minutes")
        began, cpu = time.monotonic(), time.process_time()
        with MemorySampler() as memory:
            result = agent.run(goal, link, RunOptions(Path(runs), minutes * 60, notify=say, on_step=on_step))
        seconds, cpu = time.monotonic() - began, time.process_time() - cpu
        sizes = [path.stat().st_size for path in result.trajectory.rglob("*") if path.is_file()]
    return {
        "outcome": result.outcome,
        "minutes": round(seconds / 60, 1),
        "steps": result.writer.steps,
        "actions": actions,
        "median_memory_mb_by_sixth": _by_part(memory.samples_mb, 50),
        "median_lag_ms_by_sixth": _by_part(lags, 50),
        "p99_lag_ms_by_sixth": _by_part(lags, 99),
        "drift_ms_by_sixth": _by_part([drift - min(drifts) for drift in drifts], 50) if drifts else [],
        "cpu_cores": round(cpu / seconds, 2),
        # In whole 4 KiB blocks, as most file systems store them.
        "disk_mb": round(sum(math.ceil(size / 4096) * 4096 for size in sizes) / 1e6, 1),
    }
