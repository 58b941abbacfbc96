"""TM, EM, SR and GP over a dataset, beside the two constant baselines."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from oncue.datasets.collection import Entry
from oncue.datasets.rows import read_rows, skipping
from oncue.guesses import Guess, parse_guess
from oncue.policy.policy import Policy
from oncue.scoring.intervals import Estimate, estimate
from oncue.scoring.matching import Mark, Mode, mark
from oncue.trajectory import Step, read_steps
from oncue.trajectory.reader import Complain
from oncue_device.actions import GRID, Kind
from oncue_device.errors import InputError

Answer = Callable[[Entry], Iterable[tuple[Step, str | None]]]  # each step, with a model's raw output

MODEL = "model"
BASELINES = {"always_tap": Guess(Kind.TAP, ((GRID / 2, GRID / 2),)), "always_complete": Guess(Kind.TASK_COMPLETE)}
_DEEPEST = 5


class Prediction(BaseModel, coerce_numbers_to_str=True):
    episode: str
    step: int
    output: Any


@dataclass(frozen=True)
class Marked:
    action: str
    depth: str
    marks: dict[str, Mark]  # of the model and of each baseline


def depth_of(step: Step) -> str:
    return f"{_DEEPEST}+" if step.index >= _DEEPEST else str(step.index)


def saved_answers(path: Path, complain: Complain) -> Answer:
    outputs = {}
    for place, fields in read_rows(path, complain):
        with skipping(place, complain):
            row = Prediction.model_validate(fields)
            outputs[row.episode, row.step] = (
                row.output if isinstance(row.output, str | None) else json.dumps(row.output)
            )
    return lambda entry: ((s, outputs.get((entry.name, s.index))) for s in read_steps(entry.folder) if not s.error)


def policy_answers(policy: Policy, frozen: bool = False) -> Answer:
    def answer(entry: Entry) -> Iterator[tuple[Step, str | None]]:
        for step, assessment in policy.relevance.follow(read_steps(entry.folder)):
            forced = policy.only_choice(assessment)
            yield step, forced.to_json() if forced else policy.decide_on(assessment, frozen).output

    return answer


def episode_figures(episodes: Sequence[Sequence[Mark]]) -> dict[str, Estimate]:
    leading = [len(list(takewhile(lambda mark: mark.exact_match, marks))) / len(marks) for marks in episodes]
    return {
        **step_figures(episodes),
        "SR": estimate([(share == 1, 1) for share in leading]),
        "GP": estimate([(share, 1) for share in leading]),
    }


def step_figures(episodes: Sequence[Sequence[Mark]]) -> dict[str, Estimate]:
    return {
        "TM": estimate([(sum(mark.type_match for mark in marks), len(marks)) for marks in episodes]),
        "EM": estimate([(sum(mark.exact_match for mark in marks), len(marks)) for marks in episodes]),
    }


def _table(episodes: list[list[Marked]], figures: Callable[..., dict[str, Estimate]]) -> dict[str, Any]:
    scores = {who: figures([[step.marks[who] for step in steps] for steps in episodes]) for who in (MODEL, *BASELINES)}
    return {"episodes": len(episodes), "steps": sum(map(len, episodes)), **scores}


def _by(episodes: list[list[Marked]], key: Callable[[Marked], str]) -> dict[str, Any]:
    """SR and GP are of whole episodes, so a selection of steps has neither."""
    groups = defaultdict(list)
    for steps in episodes:
        for name in set(map(key, steps)):
            groups[name].append([step for step in steps if key(step) == name])
    return {name: _table(groups[name], step_figures) for name in sorted(groups)}


def evaluate(entries: Iterable[Entry], answer: Answer, mode: Mode) -> dict[str, Any]:
    """Each step is answered on the demonstration's own history. A step with no answer counts as wrong."""
    by_kind, unparsed, unanswered = defaultdict(list), 0, 0
    for entry in entries:
        steps = []
        for step, output in answer(entry):
            gold, guess = step.decision.action, parse_guess(output or "")
            unanswered += output is None
            unparsed += output is not None and guess is None
            marks = {who: mark(g, gold, step.target, mode) for who, g in {MODEL: guess, **BASELINES}.items()}
            steps.append(Marked(gold.action_type.name, depth_of(step), marks))
        if steps:
            by_kind[str(entry.episode.kind or "unknown")].append(steps)
    episodes = [steps for group in by_kind.values() for steps in group]
    if not episodes:
        raise InputError("These episodes have no steps. Give a dataset that has some.")
    if unanswered == sum(map(len, episodes)):
        raise InputError("No step has an answer. Check that the predictions name this dataset's episodes and steps.")
    return {
        "mode": mode,
        "unanswered": unanswered,
        "unparsed": unparsed,
        "overall": _table(episodes, episode_figures),
        "by_kind": {kind: _table(by_kind[kind], episode_figures) for kind in sorted(by_kind)},
        "by_action": _by(episodes, lambda step: step.action),
        "by_depth": _by(episodes, lambda step: step.depth),
    }
