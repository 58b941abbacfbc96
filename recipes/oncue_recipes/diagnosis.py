"""FocusGUI's analyses: what each modality is worth, how gains vary with depth, and priorities by stage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from oncue.datasets.collection import Entry
from oncue.guesses import Guess
from oncue.policy.assessment import Assessment
from oncue.policy.policy import Policy
from oncue.scoring.intervals import estimate
from oncue.scoring.matching import mark
from oncue.scoring.offline import depth_of
from oncue.trajectory import Step, read_steps

MODALITIES = ("screen", "video", "audio", "history")
_NEUTRAL = 0.01  # a change in mean token log-probability that counts as none


@dataclass(frozen=True)
class Probed:
    depth: str
    worth: dict[str, float]  # of each modality that the step has, to the frozen backbone
    right: dict[str, bool]  # for "frozen" and "adapted"
    priorities: dict[str, float]

    def role(self, modality: str) -> str:
        worth = self.worth[modality]
        return "useful" if worth > _NEUTRAL else "interfering" if worth < -_NEUTRAL else "neutral"

    @property
    def dominant(self) -> str | None:
        return max((m for m in self.worth if self.role(m) == "useful"), key=self.worth.__getitem__, default=None)


def _ablations(whole: Assessment) -> Iterator[tuple[str, Assessment]]:
    seen = whole.observation
    if seen.screen:
        yield "screen", replace(whole, observation=replace(seen, screen=None), listed=())
    if seen.clip:
        yield "video", replace(whole, observation=replace(seen, clip=()))
    if seen.heard or seen.audio.any():
        yield "audio", replace(whole, observation=replace(seen, heard=(), new_words=0, audio=seen.audio[:0]))
    if whole.progress.actions:
        yield (
            "history",
            replace(whole, observation=replace(seen, history=()), progress=replace(whole.progress, actions=())),
        )


def _probe(policy: Policy, step: Step, whole: Assessment) -> Probed:
    gold = step.decision.action
    decisions = {"frozen": policy.decide_on(whole, frozen=True), "adapted": policy.decide_on(whole)}
    right = {name: mark(Guess.of(made.action), gold, step.target).exact_match for name, made in decisions.items()}
    answer = list(policy.dialect.spell(gold, whole, policy.dialect.read(whole).grid))  # the same without a modality
    likelihood = policy.frozen_likelihood(whole, answer)
    worth = {name: likelihood - policy.frozen_likelihood(without, answer) for name, without in _ablations(whole)}
    return Probed(depth_of(step), worth, right, decisions["adapted"].priorities)


def diagnose(policy: Policy, entries: Iterable[Entry]) -> dict[str, Any]:
    episodes = [[_probe(policy, *pair) for pair in policy.relevance.follow(read_steps(e.folder))] for e in entries]
    return summarise([steps for steps in episodes if steps])


def _percent(cases: Iterable[bool]) -> float | None:
    results = list(cases)
    return round(100 * sum(results) / len(results), 2) if results else None


def summarise(episodes: list[list[Probed]]) -> dict[str, Any]:
    steps = [step for episode in episodes for step in episode]
    pairs = [pair for episode in episodes for pair in pairwise(episode)]
    with_each = {m: found for m in MODALITIES if (found := [step for step in steps if m in step.worth])}
    by_depth = defaultdict(list)
    for episode in episodes:
        for depth in {step.depth for step in episode}:
            by_depth[depth].append([step for step in episode if step.depth == depth])
    return {
        "episodes": len(episodes),
        "steps": len(steps),
        "dynamics": {
            "role_changes": _percent(a.role(m) != b.role(m) for a, b in pairs for m in a.worth.keys() & b.worth.keys()),
            "dominant_switches": _percent(a.dominant != b.dominant for a, b in pairs if a.dominant and b.dominant),
            "episodes_with_a_switch": _percent(len({step.dominant for step in e}) > 1 for e in episodes if len(e) > 1),
            "steps_with_interference": _percent("interfering" in map(step.role, step.worth) for step in steps),
        },
        "modalities": {
            modality: {
                "steps": len(found),
                "mean_worth": round(float(np.mean([step.worth[modality] for step in found])), 4),
                **{
                    r: _percent(step.role(modality) == r for step in found)
                    for r in ("useful", "neutral", "interfering")
                },
            }
            for modality, found in with_each.items()
        },
        "depths": {depth: _at_depth(by_depth[depth]) for depth in sorted(by_depth)},
    }


def _at_depth(episodes: list[list[Probed]]) -> dict[str, Any]:
    steps = [step for episode in episodes for step in episode]
    right = {
        name: [sum(step.right[name] for step in episode) for episode in episodes] for name in ("frozen", "adapted")
    }
    right["gain"] = [after - before for before, after in zip(right["frozen"], right["adapted"], strict=True)]
    return {
        "steps": len(steps),
        **{name: estimate(list(zip(counts, map(len, episodes), strict=True))) for name, counts in right.items()},
        "priorities": {
            c: round(float(np.mean([step.priorities[c] for step in steps])), 3) for c in steps[0].priorities
        },
    }
