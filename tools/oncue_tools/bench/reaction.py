"""Reaction time: the playback position when the pause arrived, less the end of the cue's sound."""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from typing import Any, Protocol

import numpy as np

from oncue.agent import Agent, RunOptions
from oncue.media import read_audio
from oncue.models import Model
from oncue.senses.hearing import HOP_S
from oncue.spelling import plain_words, stem
from oncue.trajectory import read_records
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.automation import Automation
from oncue_device.control import Control
from oncue_device.errors import InputError, OnCueError, last_words
from oncue_device.link import Link
from oncue_tools.bench.listening import Rule
from oncue_tools.bench.peers import Peers
from oncue_tools.bench.recordings import Recording, load_recordings, read_table
from oncue_tools.rig import Rig, RigPhone
from oncue_tools.sim.scrcpy_server import AUDIO_RATE, PACKET_SAMPLES

_PHRASINGS = ("pause when they mention {}", "stop it once they say {}", "when {} comes up, pause")
_MIN_CUE_LETTERS = 6
_LATE_S = 2.5  # a later pause is not on the cue
_PATIENCE_S = 15.0  # after which it is missed


@dataclass(frozen=True)
class _Trial:
    recording: Recording
    cue: str | None  # None for a goal whose cue never comes
    goal: str


def _drawn(recordings: list[Recording], count: int, random: Random) -> list[_Trial]:
    """Long words, by lot, each from the first time that its stem is spoken in a recording."""
    firsts = {stem(word): (r, word) for r in recordings for word in reversed(plain_words(r.text))}
    pool = [(recording, word) for recording, word in firsts.values() if len(word) >= _MIN_CUE_LETTERS]
    if len(pool) < count:
        raise InputError(f"The transcripts hold only {len(pool)} usable cues. Lower --cues.")
    return [_Trial(r, word, random.choice(_PHRASINGS).format(word)) for r, word in random.sample(pool, count)]


def _listed(recordings: list[Recording], goals: Path) -> list[_Trial]:
    by_name, trials = {recording.path.name: recording for recording in recordings}, []
    for row in read_table(goals, ("file", "goal")):
        if row["file"] not in by_name:
            raise InputError(f"{goals} names {row['file']}, which transcripts.tsv lacks. Correct it.")
        trials.append(_Trial(by_name[row["file"]], row.get("cue") or None, row["goal"]))
    return trials


def _cue_times(trials: list[_Trial]) -> dict[_Trial, tuple[float, float]]:
    """When each cue's last word starts and ends."""
    places = {}
    for trial in (trial for trial in trials if trial.cue):
        words, cue = plain_words(trial.recording.text), plain_words(trial.cue)
        ends = [end for end in range(len(cue), len(words) + 1) if words[end - len(cue) : end] == cue]
        if not cue or not ends:
            raise InputError(f"{trial.cue!r} is not in the transcript of {trial.recording.path.name}. Correct it.")
        places[trial] = ends[0] - 1
    recordings = list(dict.fromkeys(trial.recording for trial in places))
    request = json.dumps([(str(recording.path), plain_words(recording.text)) for recording in recordings])
    command = [sys.executable, "-P", "-m", "oncue_tools.bench.alignment"]
    child = subprocess.run(command, input=request, capture_output=True, text=True)
    if child.returncode:
        raise OnCueError(f"Alignment failed ({last_words(child.stderr)}). Check the transcripts.")
    times = dict(zip(recordings, json.loads(child.stdout), strict=True))
    return {trial: tuple(times[trial.recording][place]) for trial, place in places.items()}


class _Contender(Protocol):
    def run(self, goal: str, link: Link, timeout_s: float) -> None: ...


class _Ours:
    def __init__(self, agent: Agent, runs: Path) -> None:
        self._agent, self._runs = agent, runs
        agent.warm_up()
        self.stages_ms: dict[str, list[float]] = {}

    def run(self, goal: str, link: Link, timeout_s: float) -> None:
        result = self._agent.run(goal, link, RunOptions(self._runs, timeout_s)).unless_interrupted()
        for intent, _ in read_records(result.trajectory):
            for stage, milliseconds in intent.decision.timings_ms.items() if intent.decision.action.key else ():
                self.stages_ms.setdefault(stage, []).append(milliseconds)


def _rivals(agent: Agent, stack: ExitStack, say: Callable[[str], None]) -> dict[str, _Contender]:
    from oncue_tools.bench.stock import Stock  # which brings PyTorch

    rivals: dict[str, _Contender] = {"rule": Rule(agent), "stock": Stock(agent.model)}
    try:
        return rivals | {"peers": Peers(agent, stack, say)}
    except InputError as error:
        say(str(error))
        return rivals


def _floor_ms(rig: Rig) -> int:
    """With models that took no time, sound would wait half a packet and half a hop, and then the key would travel."""
    link = rig.link(phone := rig.add_phone())
    with closing(Automation(link)) as automation:
        key_s = statistics.median(timeit.repeat(Control(link, automation).probe, number=1, repeat=9))
    phone.stop()
    return round(1000 * (PACKET_SAMPLES / AUDIO_RATE / 2 + HOP_S / 2 + key_s))


def _verdict(phone: RigPhone, cue: tuple[float, float] | None) -> tuple[str, int | None]:
    if cue is None:
        return "acted_without_cue" if phone.events("key", "tap") else "held", None
    at = next((event["media_s"] for event in phone.events("paused")), None)
    if at is None or at < cue[0]:
        return "missed" if at is None else "early", None
    return "on_cue" if at <= cue[1] + _LATE_S else "late", round((at - cue[1]) * 1000)


def measure(
    model: Model,
    speech: Path | None,
    count: int,
    goals: Path | None,
    seed: int,
    alone: bool,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """The loops take turns on each cue, so that a change in the computer's speed falls on all alike."""
    recordings = load_recordings(speech)
    trials = _listed(recordings, goals) if goals else _drawn(recordings, count, Random(seed))
    lengths = {trial: len(read_audio(trial.recording.path)) / SAMPLE_RATE for trial in trials}
    say("Aligning the recordings")
    times = _cue_times(trials)
    rows: list[dict[str, Any]] = []
    with Rig() as rig, tempfile.TemporaryDirectory() as runs, ExitStack() as stack:
        ours = _Ours(agent := Agent(model, say), Path(runs))
        loops: dict[str, _Contender] = {"ours": ours, **({} if alone else _rivals(agent, stack, say))}
        floor_ms = _floor_ms(rig)
        for (index, trial), (name, loop) in product(enumerate(trials), loops.items()):
            phone = rig.add_phone("--play", trial.recording.path, "--seed", str(seed + index))
            loop.run(
                trial.goal, rig.link(phone), times[trial][1] + _PATIENCE_S if trial.cue else lengths[trial] + _LATE_S
            )
            phone.stop()
            verdict, reaction = _verdict(phone, times.get(trial))
            rows.append({"loop": name, "goal": trial.goal, "verdict": verdict, "reaction_ms": reaction})
            say(f"{index + 1}/{len(trials)} {name}: {trial.goal}: {verdict} {'' if reaction is None else reaction}")

    def percentile(name: str, share: int) -> int | None:
        reactions = [row["reaction_ms"] for row in rows if row["loop"] == name and row["reaction_ms"] is not None]
        return round(np.percentile(reactions, share)) if reactions else None

    names = ["ours"] if alone else ["ours", "stock", "peers", "rule"]
    return {
        "median_ms": {name: percentile(name, 50) for name in names},
        "p95_ms": {name: percentile(name, 95) for name in names},
        "goals": {name: dict(Counter(row["verdict"] for row in rows if row["loop"] == name)) for name in loops},
        "stage_median_ms": {stage: round(statistics.median(values)) for stage, values in ours.stages_ms.items()},
        "floor_ms": floor_ms,
        "trials": rows,
    }
