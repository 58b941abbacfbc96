"""What a step, a capture and a tap cost against the stock loop, and what starting and waiting cost."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from oncue.agent import Agent
from oncue.media import write_audio
from oncue.models import Model
from oncue.observation import Observation
from oncue.policy.policy import glimpse
from oncue.secrets import Secrets
from oncue.senses.sight import Sight
from oncue_device.actions import Action, Kind
from oncue_device.arrays import FULL_SCALE, SAMPLE_RATE
from oncue_device.feed import AudioChoice
from oncue_device.link import poll
from oncue_device.phone import Phone
from oncue_device.state import DeviceState
from oncue_tools.bench.memory import MemorySampler
from oncue_tools.bench.recordings import UNHEARD_GOAL, load_recordings
from oncue_tools.bench.stock import Stock, StockPhone
from oncue_tools.rig import AGENT, Rig, RigPhone
from oncue_tools.sim.u2_server import CLICK_MS

_STEP_GOALS = ("tap Settings", "tap Notes")
_CORNER = Action(action_type=Kind.TAP, coordinate=(999, 999))
_SETTLING_S, _WAITING_S = 5.0, 20.0


@contextmanager
def _timed(times_ms: list[float], less_ms: float = 0) -> Iterator[None]:
    began = time.perf_counter()
    yield
    times_ms.append(1000 * (time.perf_counter() - began) - less_ms)


def _compared(ours: list[float], stock: list[float]) -> dict[str, float]:
    medians = statistics.median(ours), statistics.median(stock)
    return {"ours": round(medians[0], 1), "stock": round(medians[1], 1), "times": round(medians[1] / medians[0], 1)}


@contextmanager
def _connected(rig: Rig, simulated: RigPhone) -> Iterator[Phone]:
    with closing(Phone(rig.link(simulated), AudioChoice(), lambda message: None)) as phone:
        poll(phone.feed.frame, _SETTLING_S)
        yield phone
    simulated.stop()


def _steps(rig: Rig, agent: Agent, stock: Stock, count: int) -> dict[str, float]:
    """From a screen that neither has seen to the tap, the phone's own delays included."""
    ours, theirs, same = list[float](), list[float](), 0
    for seed in range(count):
        goal = _STEP_GOALS[seed % len(_STEP_GOALS)]
        with (
            _connected(rig, rig.add_phone("--seed", str(seed))) as phone,
            closing(Sight(phone, Secrets(), True, (), lambda message: None)) as sight,
        ):
            sight.refresh(_SETTLING_S)  # so that no dump is under way; the policy does not see this one
            sight.on_picture = partial(glimpse, agent.policy, goal, None)
            with _timed(ours):
                sight.refresh(_SETTLING_S)
                seen = sight.view.latest
                action = agent.policy.decide(Observation(goal, seen.screen, seen.within(DeviceState()))).action
                phone.control.perform(action, seen.size)
        simulated = rig.add_phone("--seed", str(seed))
        with closing(StockPhone(rig.link(simulated))) as other, _timed(theirs):
            same += stock.step(goal, other) == action
        simulated.stop()
    return _compared(ours, theirs) | {"same_action": same, "steps": count}


def _taps(rig: Rig, silence: Path, count: int) -> dict[str, float]:
    """Over moving video, less the time that the phone holds a click."""
    ours, theirs = list[float](), list[float]()
    simulated = rig.add_phone("--play", silence)
    other = StockPhone(rig.link(simulated))  # first, since it could not share our server
    with _connected(rig, simulated) as phone:
        for _ in range(count):
            with _timed(theirs, CLICK_MS):
                other.screen()
                other.perform(_CORNER)
            with _timed(ours, CLICK_MS):
                frame = phone.feed.frame()
                assert frame and replace(frame).pixels.size  # a copy, so that it is converted anew
                phone.control.perform(_CORNER, other.size)
    return _compared(ours, theirs)


def _waiting(rig: Rig, out: Path, *media: Path) -> dict[str, float]:
    """Of `agent run` itself. It starts listening when the phone sends its first sound."""
    phone = rig.add_phone(*(f"--play={path}" for path in media))
    command, began = [*AGENT, "run", UNHEARD_GOAL, "--serial", phone.serial, "--out", str(out)], time.monotonic()
    with psutil.Popen(command, env=rig.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            with MemorySampler(run.pid) as memory:
                first_step = poll(lambda: next(out.glob("*/steps.jsonl"), None) and time.monotonic(), 60)
                time.sleep(_SETTLING_S)
                cpu_percent = run.cpu_percent(_WAITING_S)
        finally:
            run.terminate()
            run.wait()
    phone.stop()
    return {
        "capturing_after_s": round(phone.events("audio")[0]["t"] - began, 2),
        "deciding_after_s": round(float(first_step or np.inf) - began, 2),
        "percent_of_a_core": cpu_percent,
        "peak_memory_mb": max(memory.samples_mb),
    }


def measure(model: Model, speech: Path | None, count: int, say: Callable[[str], None]) -> dict[str, Any]:
    talk, agent, helps = [recording.path for recording in load_recordings(speech)], Agent(model, say), list[float]()
    agent.warm_up()
    with Rig() as rig, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Not zeros, which a run would take for sound that the app keeps from capture.
        dither = np.random.default_rng(0).integers(-2, 3, 60 * SAMPLE_RATE) / FULL_SCALE
        write_audio(silence := folder / "silence.flac", dither.astype(np.float32))
        for _ in range(count):
            with _timed(helps):
                subprocess.run([*AGENT, "--help"], stdout=subprocess.DEVNULL, check=True)
        say("Starting and waiting")
        situations = {"still_screen": [], "silent_video": [silence], "speech": talk}
        figures: dict[str, Any] = {name: _waiting(rig, folder / name, *media) for name, media in situations.items()}
        say("Steps and taps")
        figures["new_screen_step_ms"] = _steps(rig, agent, Stock(model), count)
        figures["capture_and_tap_ms"] = _taps(rig, silence, 2 * count)
    return figures | {"help_ms": round(statistics.median(helps))}
