"""GRPO, Gated Hindsight Distillation and STaR: learning from the model's own answers.

The teacher is the same weights, told more. docs/hindsight.md gives the method and its departures from the paper.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

import torch
from torch import Tensor, nn

from oncue_device.errors import InputError
from oncue_recipes.forcing import Answer, Forced, force
from oncue_recipes.learner import Learner
from oncue_recipes.objectives import advantages, divergence
from oncue_recipes.optimise import Fitter
from oncue_recipes.prefixes import Cached, Sample, with_prefixes
from oncue_recipes.rollouts import action_of, draw_group
from oncue_recipes.verifier import Ruling, Verifier, is_solved

_COUNTED = ("groups", "tries", "rollouts", "reward", "tokens", "gated_tokens", *get_args(Ruling))
_FIRST_LOOK = 3  # updates, after which a gate that has accepted nothing is reported


@dataclass(frozen=True)
class _Group:
    sample: Sample
    student: Cached
    answers: list[Answer]
    rewards: list[float]
    rulings: list[Ruling]  # none without a gate to pass
    tries: int

    def counts(self) -> dict[str, float]:
        lengths = [len(answer.tokens) for answer in self.answers]
        gated = sum(length for length, ruling in zip(lengths, self.rulings, strict=False) if ruling == "accepted")
        sizes = {"groups": 1, "tries": self.tries, "rollouts": len(lengths), "tokens": sum(lengths)}
        return {**sizes, "reward": sum(self.rewards), "gated_tokens": gated, **Counter(self.rulings)}


def _figures(totals: Tensor, has_gate: bool) -> dict[str, float]:
    """Of sums in the order of `_COUNTED`, and then of the divergence. Rulings are shares of the rollouts."""
    sums = dict(zip((*_COUNTED, "divergence"), totals.tolist(), strict=True))
    over = {"reward": "rollouts"}
    if has_gate:
        over |= {"tries": "groups", "divergence": "gated_tokens", **dict.fromkeys(get_args(Ruling), "rollouts")}
    return {name: round(sums[name] / max(sums[whole], 1), 4) for name, whole in over.items()}


class Reinforcer:
    def __init__(self, learner: Learner, samples: list[Sample], say: Callable[[str], None]) -> None:
        self.learner, self._say, self._settings = learner, say, learner.recipe.rollouts
        self._objective, self._steps = learner.recipe.objective, with_prefixes(samples)
        self._state = nn.ModuleList([learner.weights])
        self._totals = torch.zeros(len(_COUNTED) + 1)
        self._state.register_buffer("totals", self._totals)  # so that they resume too

    def draw(self, sample: Sample, cached: Cached, count: int, seed: int) -> list[Answer]:
        (prompt,), start = self.learner.prompts([(sample, cached)]), self.learner.prefixes.choices(cached)
        return draw_group(self.learner.backend, prompt, start, count, self._settings.temperature, seed)

    def score(self, sample: Sample, cached: Cached, answers: list[Answer]) -> Forced:
        """One prefill serves them all, and those that are the same are scored once."""
        distinct = {tuple(answer.tokens): answer for answer in answers}
        forced = force(
            self.learner.backend, self.learner.prompts([(sample, cached)]) * len(distinct), list(distinct.values())
        )
        rows = [list(distinct).index(tuple(answer.tokens)) for answer in answers]
        logits = forced.logits[rows] / self._settings.temperature
        return Forced(logits, forced.candidates, forced.given[rows], forced.is_token[rows])

    def _verifier(self, cached: Cached) -> Verifier:
        lesson = self.learner.prefixes.lesson(cached)
        return Verifier(lesson.action, lesson.step.target if self._settings.reward == "bounds" else None)

    @torch.no_grad()
    def _group(self, sample: Sample, student: Cached, seed: int) -> _Group:
        """Dynamic sampling: GHD draws again until the gate accepts something, or keeps the last try."""
        settings, verifier, start = self._settings, self._verifier(student), self.learner.prefixes.choices(student)
        speaker = sample.teacher if self._objective == "star" and sample.teacher else student
        most = settings.tries if self._objective == "ghd" and sample.teacher else 1
        for tries in range(1, most + 1):
            # The last try has the seed of GRPO's only one, so a gate that stays closed changes nothing.
            answers = self.draw(sample, speaker, settings.group, seed + most - tries)
            actions = [action_of(answer.tokens, start) for answer in answers]
            rewards, rulings = [*map(verifier.reward, actions)], list[Ruling]()
            if self._objective == "ghd":
                if sample.teacher is None:
                    rulings = ["no_next_screen"] * len(answers)
                elif not settings.gate:
                    rulings = ["accepted"] * len(answers)
                elif all(map(is_solved, rewards)):
                    rulings = ["student_right"] * len(answers)
                else:
                    best = self.score(sample, sample.teacher, answers).best().tolist()
                    spliced = (action_of(b[: len(a.tokens)], start) for b, a in zip(best, answers, strict=True))
                    rulings = [*map(verifier.gate, actions, spliced)]
            if "accepted" in rulings:
                break
        return _Group(sample, student, answers, rewards, rulings, tries)

    def _terms(self, group: _Group) -> tuple[Tensor, Tensor] | None:
        """The group's policy loss and its divergence, each summed over tokens. None if it can teach nothing."""
        rewards = torch.tensor(group.rewards, dtype=torch.float32)
        is_gated = torch.tensor([ruling == "accepted" for ruling in group.rulings], dtype=torch.bool)
        is_star = self._objective == "star"
        weights = torch.tensor([*map(is_solved, group.rewards)]) if is_star else advantages(rewards)
        if not (weights.any() if is_star else rewards.max() > rewards.min() or is_gated.any()):
            return None
        student = self.score(group.sample, group.student, group.answers)
        # Each batch is used once, so the ratio to the old policy is 1, its clipping idle, and this is its gradient.
        policy = -(weights.to(student.logits) * student.log_likelihoods().sum(1)).sum()
        if group.sample.teacher is None or not is_gated.any():
            return policy, policy.new_zeros(())
        with torch.no_grad():
            teacher = self.score(group.sample, group.sample.teacher, group.answers)
        gaps = divergence(student.logits[is_gated], teacher.logits[is_gated], self._settings.top)
        return policy, gaps[student.is_token[is_gated]].sum()

    def update(self, fitter: Fitter, step: int) -> Iterator[Tensor]:
        """An update's losses, a group at a time."""
        self._state.eval()  # dropout would make sampling and scoring differ
        size = self.learner.recipe.adapter.batch
        rows, seeds = torch.randperm(len(self._steps))[:size].tolist(), torch.randint(2**40, (size,)).tolist()
        yield from self.learner.drift()
        drawn = [(*self._steps[row], seed) for row, seed in zip(rows, seeds, strict=False)]
        groups = [self._group(sample, cached, seed) for sample, cached, seed in drawn[fitter.share]]
        counts = [group.counts() for group in groups]
        totals = fitter.total(torch.tensor([float(sum(c.get(name, 0) for c in counts)) for name in _COUNTED]))
        tokens, gated_tokens = (totals[_COUNTED.index(name)].clamp(min=1) for name in ("tokens", "gated_tokens"))
        diverged = torch.zeros(1)
        for policy, gap in filter(None, map(self._terms, groups)):
            diverged += gap.item()
            yield (policy / tokens + self._settings.weight * gap / gated_tokens) * fitter.processes
        self._log(fitter, step, torch.cat([totals, fitter.total(diverged)]))

    def _log(self, fitter: Fitter, step: int, totals: Tensor) -> None:
        has_gate = self._objective == "ghd"
        self._totals += totals
        fitter.log("rollouts", _figures(totals, has_gate), step)
        so_far = _figures(self._totals, has_gate)
        if step + 1 == _FIRST_LOOK and has_gate and not so_far["accepted"]:
            reasons = ", ".join(f"{name} {so_far[name]:.0%}" for name in get_args(Ruling) if so_far[name])
            self._say(
                f"The gate has accepted nothing yet ({reasons}), so this is plain GRPO. If the teacher is what fails, "
                "start from an adapter that the sft recipe has taught to read the next screen."
            )

    @torch.no_grad()
    def _is_hard(self, sample: Sample, cached: Cached, seed: int) -> bool:
        (answer,) = self.draw(sample, cached, 1, seed)
        action = action_of(answer.tokens, self.learner.prefixes.choices(cached))
        return not is_solved(self._verifier(cached).reward(action))

    def fit(self, fitter: Fitter) -> dict[str, Any]:
        """Returns the means of what it logged."""
        count = len(self._steps)
        if self._settings.hard_only:
            tried = enumerate(fitter.progress(self._steps, "hard steps"), fitter.seed * count)
            self._steps = [step for seed, step in tried if self._is_hard(*step, seed)]
        if not self._steps:
            raise InputError(
                "The model already solves every step. Give harder episodes, or set rollouts.hard_only=false."
            )
        fitter.fit("rollouts", self._state, self.learner.recipe.adapter, lambda step: self.update(fitter, step))
        return {"steps": f"{len(self._steps)}/{count}", **_figures(self._totals, self._objective == "ghd")}
