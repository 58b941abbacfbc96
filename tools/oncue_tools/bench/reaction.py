"""Reaction time: the playback position when the pause arrived, less the end of the cue's sound."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from oncue.agent import Agent, RunOptions
from oncue.media import read_audio
from oncue.models import Model
from oncue.spelling import plain_words, stem
from oncue.trajectory import read_steps
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import InputError, OnCueError
from oncue_tools.bench.memory import MemorySampler
from oncue_tools.bench.recordings import Recording, load_recordings, read_table
from oncue_tools.rig import Rig

_PHRASINGS = ("pause when they mention {}", "stop it once they say {}", "when {} comes up, pause")
_MIN_CUE_LETTERS = 6
_LATE_S = 2.5  # a later pause is not on the cue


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
        raise OnCueError(f"Alignment failed ({child.stderr.strip().splitlines()[-1]}). Check the transcripts.")
    times = dict(zip(recordings, json.loads(child.stdout), strict=True))
    return {trial: tuple(times[trial.recording][place]) for trial, place in places.items()}


def measure(
    model: Model, speech: Path | None, count: int, goals: Path | None, seed: int, say: Callable[[str], None]
) -> dict[str, Any]:
    recordings = load_recordings(speech)
    trials = _listed(recordings, goals) if goals else _drawn(recordings, count, Random(seed))
    lengths = {trial: len(read_audio(trial.recording.path)) / SAMPLE_RATE for trial in trials}
    say("Aligning the recordings")
    times = _cue_times(trials)
    rows: list[dict[str, Any]] = []
    stages: dict[str, list[float]] = {}
    with MemorySampler() as memory, Rig() as rig, tempfile.TemporaryDirectory() as runs:
        agent = Agent(model, say)
        for index, trial in enumerate(trials):
            start, end = times.get(trial, (np.inf, lengths[trial]))
            phone = rig.add_phone("--play", trial.recording.path, "--seed", str(seed + index))
            result = agent.run(trial.goal, rig.link(phone), RunOptions(Path(runs), end + _LATE_S + 1))
            phone.stop()
            inputs, pauses = phone.events("key", "tap"), phone.events("paused")
            at = pauses[0]["media_s"] if pauses else np.inf
            verdict = "early" if at < start else "on_cue" if at <= end + _LATE_S else "missed"
            if not trial.cue:
                verdict = "acted_without_cue" if inputs else "held"
            reaction = round((at - end) * 1000) if verdict == "on_cue" else None
            rows.append({"goal": trial.goal, "verdict": verdict, "reaction_ms": reaction, "outcome": result.outcome})
            say(f"{index + 1}/{len(trials)} {trial.goal}: {verdict} {'' if reaction is None else f'{reaction} ms'}")
            for step in (step for step in read_steps(result.trajectory) if step.decision.action.key):
                for stage, milliseconds in step.decision.timings_ms.items():
                    stages.setdefault(stage, []).append(milliseconds)
    reactions = [row["reaction_ms"] for row in rows if row["reaction_ms"] is not None]
    verdicts = ("on_cue", "early", "missed", "held", "acted_without_cue")
    return {
        "median_ms": {"ours": statistics.median(reactions) if reactions else None},
        "p95_ms": {"ours": round(np.percentile(reactions, 95)) if reactions else None},
        "goals": {verdict: sum(row["verdict"] == verdict for row in rows) for verdict in verdicts},
        "stage_median_ms": {stage: round(statistics.median(values)) for stage, values in stages.items()},
        "peak_memory_mb": max(memory.samples_mb),
        "trials": rows,
    }
