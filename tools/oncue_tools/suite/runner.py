"""Closed-loop evaluation: the agent against the suite's checkers, on one simulated phone or several."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from queue import Empty, SimpleQueue
from random import Random
from typing import Any

from oncue.agent import Agent, RunOptions
from oncue.scoring.intervals import estimate
from oncue.trajectory import Outcome, Split, Verdict
from oncue_device.errors import DeviceError, InputError, OnCueError
from oncue_device.link import Link
from oncue_tools.suite.sounds import synthesise
from oncue_tools.suite.staging import Template

_STAGING_S = 120.0  # the first task with speech may download a voice


@dataclass(frozen=True)
class Trial:
    template: str
    kind: str
    seed: int
    serial: str
    goal: str
    fault: str | None
    trajectory: str


def _ask(link: Link, *words: str) -> dict[str, Any]:
    try:
        reply: dict[str, Any] = json.loads(link.output("task", *words, timeout=_STAGING_S))
    except ValueError as error:
        raise InputError(
            f"{link.serial} is not a simulated phone, which the suite needs. Start `agent sim`."
        ) from error
    if "error" in reply:
        raise OnCueError(reply["error"])
    return reply


def check_simulated(link: Link) -> None:
    """Before anything else, since the suite says yes to whatever the guard asks."""
    _ask(link, "hello")


def attempt(agent: Agent, link: Link, template: Template, seed: int, options: RunOptions) -> Trial:
    task = _ask(link, "stage", template.name, str(seed))
    example = synthesise(task["sound"], Random(seed)) if task["sound"] else None  # another rendition than the phone's
    options = replace(options, timeout_s=task["seconds"], sound=example)
    result = agent.run(task["goal"], link, options).unless_interrupted()
    if result.outcome is Outcome.ERROR and result.exit_status != DeviceError.exit_status:
        raise OnCueError(str(result.reason))
    fault = _ask(link, "check", result.outcome)["fault"]
    verdict, name = Verdict(success=fault is None, by="checker"), f"{template.name}-{seed}"
    result.writer.update(
        verdict=verdict, kind=template.kind, task=name, split=Split.TEST if template.held_out else None
    )
    return Trial(template.name, template.kind, seed, link.serial, task["goal"], fault, str(result.trajectory))


def run_suite(
    agent: Agent,
    links: Sequence[Link],
    templates: Sequence[Template],
    seeds: range,
    out: Path,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Each phone takes the next task as it comes free."""
    waiting = SimpleQueue[tuple[int, Template]]()
    finished = SimpleQueue[Trial | BaseException]()
    options = RunOptions(out, confirm=lambda question: True)
    for job in product(seeds, templates):
        waiting.put(job)

    def work(agent: Agent, link: Link) -> None:
        try:
            while True:
                seed, template = waiting.get_nowait()
                finished.put(attempt(agent, link, template, seed, options))
        except Empty:
            return
        except BaseException as error:
            finished.put(error)

    trials: list[Trial] = []
    with ThreadPoolExecutor(len(links)) as phones, ExitStack() as ending:
        ending.callback(options.stop.set)  # so that after Ctrl-C or an error, each run under way ends cleanly
        for link in links:
            phones.submit(work, agent.twin(), link)
        while len(trials) < (total := len(seeds) * len(templates)):
            if isinstance(trial := finished.get(), BaseException):
                raise trial
            trials.append(trial)
            ended = f"failed, {trial.fault}" if trial.fault else "ok"
            say(f"{len(trials)}/{total} {trial.template}: {trial.goal}: {ended}")
    trials.sort(key=lambda trial: (trial.template, trial.seed))
    by_kind = {kind: _figures([t for t in trials if t.kind == kind]) for kind in sorted({t.kind for t in trials})}
    return {**_figures(trials), "by_kind": by_kind, "trials": [*map(asdict, trials)]}


def _figures(trials: list[Trial]) -> dict[str, Any]:
    """The interval resamples whole templates, whose seeds tend to pass or fail together; or else the only one's."""
    passes = [[t.fault is None for t in trials if t.template == name] for name in {t.template for t in trials}]
    passes = passes if len(passes) > 1 else [[result] for result in passes[0]]
    rate = estimate([(sum(results), len(results)) for results in passes])
    low, value, high = (round(percent / 100, 4) for percent in (rate["low"], rate["value"], rate["high"]))
    return {"success_rate": value, "interval": [low, high], "succeeded": sum(map(sum, passes)), "tasks": len(trials)}
