"""Which control a request gets, on screens that are given as lists of labels."""

from collections import Counter
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

from oncue.agent import Agent
from oncue.models import Model
from oncue.observation import Observation
from oncue_device.actions import COMPLETE, GRID
from oncue_device.state import DeviceState
from oncue_device.tree import Element, control_at
from oncue_tools.bench.recordings import read_table


def _as_list(rows: list[dict[str, str]]) -> tuple[Element, ...]:
    pitch = GRID // max(len(rows), 1)
    return tuple(
        Element(
            row["text"],
            (0, n * pitch, GRID, (n + 1) * pitch),
            interactive=row["sort"] != "text",
            checkable=row["sort"] in ("on", "off"),
            checked=row["sort"] == "on",
        )
        for n, row in enumerate(rows)
    )


def measure(model: Model, table: Path, say: Callable[[str], None]) -> dict[str, Any]:
    screens = groupby(read_table(table, ("screen", "sort", "text")), lambda row: row["screen"])
    policy, present, absent = Agent(model, say).policy, Counter[str](), Counter[str]()
    for rows in (list(rows) for _, rows in screens):
        state = DeviceState(elements=_as_list([row for row in rows if row["sort"] != "goal"]))
        for row in (row for row in rows if row["sort"] == "goal"):
            action, wanted = policy.decide(Observation(row["text"], None, state)).action, row.get("label")
            touched = control_at(state.elements, action.coordinate) if action.coordinate else None
            otherwise = "wrong" if action.reaches_phone else "says_done" if action == COMPLETE else "none"
            verdict = "right" if touched and touched.label == wanted else otherwise
            (present if wanted else absent)[verdict] += 1
    return {"with_its_control": dict(present), "without": dict(absent)}
