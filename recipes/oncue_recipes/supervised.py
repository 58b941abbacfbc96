"""Supervised training. A new adapter's bottleneck may be fitted alone at first; the rest goes through the decoder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from oncue_device.actions import Kind
from oncue_recipes.forcing import Forced, force
from oncue_recipes.learner import Learner
from oncue_recipes.optimise import Fitter
from oncue_recipes.prefixes import SORTS, Cached, Sample, with_prefixes

_Batch = Sequence[tuple[Sample, Cached]]
_WAIT = SORTS.index(Kind.NONE)


def _losses(forced: Forced, is_mean: bool) -> Tensor:
    """For each step. Among allowed tokens most are forced, so their sum counts; the paper takes each answer's mean."""
    sums = -forced.log_likelihoods().sum(1)
    return sums / forced.is_token.sum(1) if is_mean else sums


@torch.no_grad()
def _judged(learner: Learner, steps: _Batch) -> Iterator[tuple[Sample, float, bool]]:
    """Each step's loss, and whether it is decoded right."""
    recipe = learner.recipe
    for start in range(0, len(steps), recipe.adapter.batch):
        batch = steps[start : start + recipe.adapter.batch]
        forced = force(learner.backend, learner.prompts(batch), [cached.answer for _, cached in batch])
        right = ((forced.logits.argmax(-1) == forced.given) | ~forced.is_token).all(1)
        losses = _losses(forced, not recipe.constrained)
        yield from zip((sample for sample, _ in batch), losses.tolist(), right.tolist(), strict=True)


class Supervisor:
    def __init__(self, learner: Learner, samples: list[Sample], dev: list[Sample]) -> None:
        self._learner, self._dev, self._recipe = learner, with_prefixes(dev), learner.recipe
        self._cached = with_prefixes(samples)
        self._pooled = torch.stack([cached.features for _, cached in self._cached])
        self._direct = torch.stack([sample.features for sample in samples])
        self._sorts = torch.tensor([sample.sort for sample in samples])
        self._weights = torch.ones(len(SORTS)).index_fill(0, torch.tensor(_WAIT), self._recipe.wait_weight)

    def _borrowed(self, count: int) -> Tensor:
        return self._pooled[torch.randint(len(self._pooled), (count,))]

    def _probe_loss(self, probe: nn.Module) -> Tensor:
        rows = torch.randint(len(self._direct), (self._recipe.warm_up.batch,))
        features = torch.cat([self._borrowed(len(rows)), self._direct[rows]], 1)
        return cross_entropy(
            probe(self._learner.backend.heads.focus.summarise(features)[0]), self._sorts[rows], self._weights
        )

    def _draw(self, step: int) -> Tensor:
        size, count = self._recipe.adapter.batch, len(self._cached)
        if self._recipe.epochs:
            epoch, place = divmod(step, math.ceil(count / size))
            order = torch.randperm(count, generator=torch.Generator().manual_seed(self._recipe.seed + epoch))
            return order[place * size :][:size]
        # Rare actions are drawn more often than they occur, or the decoder would barely meet them.
        sorts = torch.tensor([sample.sort for sample, _ in self._cached])
        return (self._weights[sorts].sqrt() * sorts.bincount()[sorts] ** -0.5).multinomial(size, replacement=True)

    def _varied(self, sample: Sample, cached: Cached) -> tuple[Sample, Cached]:
        """Some steps are shown as a teacher sees them, so that the model learns to read hindsight.

        Any step of the same sort may lend its direct channels, so the decoder meets steps that have no prefix. A wait
        then also borrows any step's prompt, since it must hold whatever the prompt invites.
        """
        if sample.teacher and torch.rand(()) < self._recipe.hindsight_share:
            return sample, sample.teacher
        if torch.rand(()) >= self._recipe.recombine:
            return sample, cached
        alike = (self._sorts == sample.sort).float().multinomial(1)[0]
        _, other = self._cached[int(torch.randint(len(self._cached), ()))]
        prompt = replace(other, answer=cached.answer) if sample.sort == _WAIT else cached
        return replace(sample, features=self._direct[alike]), prompt

    def _decoder_losses(self, fitter: Fitter, step: int) -> Iterator[Tensor]:
        recipe = self._recipe
        batch = [self._varied(*self._cached[row]) for row in self._draw(step)]
        own = torch.stack([cached.features for _, cached in batch])
        mixed = self._borrowed(len(batch)).where(torch.rand(len(batch), 1) < recipe.channel_swap, own)
        yield from self._learner.drift()
        mine = list(range(len(batch)))[fitter.share]
        # A backward pass through a whole prompt is large, so those go one at a time.
        for rows in filter(None, [mine] if recipe.trains == "adapter" else [[row] for row in mine]):
            prompts = self._learner.prompts(batch, mixed if recipe.channel_swap else None, rows)
            forced = force(self._learner.backend, prompts, [batch[row][1].answer for row in rows])
            yield _losses(forced, not recipe.constrained).sum() * fitter.processes / len(batch)

    def _dev_loss(self) -> float:
        return fmean(loss for _, loss, _ in _judged(self._learner, self._dev))

    def fit(self, fitter: Fitter) -> None:
        recipe, stage, weights = self._recipe, self._recipe.adapter, self._learner.weights
        if recipe.epochs:
            each = math.ceil(len(self._cached) / stage.batch)
            stage = stage.model_copy(update={"steps": recipe.epochs * each, "check_every": each})
        # A training aid only: it shapes the bottleneck on steps that have no cached prefix, and is not saved.
        probes = [nn.Linear(self._learner.backend.heads.focus.to_residual.in_features, len(SORTS))]
        probes *= recipe.warm_up.steps > 0 and recipe.trains == "adapter"
        both = nn.ModuleList([weights, *probes])

        def losses(step: int) -> Iterator[Tensor]:
            yield from map(self._probe_loss, probes)
            yield from self._decoder_losses(fitter, step)

        if probes:
            fitter.fit("bottleneck", both, recipe.warm_up, lambda _: map(self._probe_loss, probes))
        fitter.fit("adapter", both, stage, losses, self._dev_loss if self._dev else None)


def score_actions(learner: Learner, samples: list[Sample], as_teacher: bool = False) -> dict[str, str]:
    """For each sort of action, how many cached steps are decoded right, of how many."""
    steps = [(sample, sample.teacher) for sample in samples if sample.teacher] if as_teacher else with_prefixes(samples)
    tally: dict[str, list[bool]] = {}
    for sample, _, right in _judged(learner, steps):
        for name in ("all", "menu" if sample.opens_menu else SORTS[sample.sort].name):
            tally.setdefault(name, []).append(right)
    return {name: f"{sum(results)}/{len(results)}" for name, results in sorted(tally.items())}
