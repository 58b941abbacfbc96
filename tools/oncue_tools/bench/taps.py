"""Whether the first tap lands in the target, on real apps' screens."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncue.agent import Agent, RunOptions
from oncue.models import Model
from oncue_device.errors import InputError
from oncue_tools.bench.recordings import read_table
from oncue_tools.rig import Rig

_TIMEOUT_S = 10.0


def measure(model: Model, goals: Path, say: Callable[[str], None]) -> dict[str, Any]:
    rows = read_table(goals, ("screen", "goal", "bounds"))
    boxes = [[int(number) for number in re.findall(r"\d+", row["bounds"])] for row in rows]
    if bad := [row["bounds"] for row, box in zip(rows, boxes, strict=True) if len(box) != 4]:
        raise InputError(f"{goals} has the bounds {bad[0]!r}. Write them as [left,top][right,bottom].")
    tally = dict.fromkeys(("hit", "wrong", "no_tap"), 0)
    with Rig() as rig, tempfile.TemporaryDirectory() as runs:
        agent = Agent(model, say)
        for row, (left, top, right, bottom) in zip(rows, boxes, strict=True):
            phone = rig.add_phone("--screen", goals.parent / f"{row['screen']}.xml")
            agent.run(row["goal"], rig.link(phone), RunOptions(Path(runs), _TIMEOUT_S)).unless_interrupted()
            phone.stop()
            hits = [left <= tap["x"] <= right and top <= tap["y"] <= bottom for tap in phone.events("tap")]
            verdict = "no_tap" if not hits else "hit" if hits[0] else "wrong"
            tally[verdict] += 1
            say(f"{row['screen']}: {row['goal']}: {verdict}")
    return {"goals": len(rows), **tally}
