"""The weights that a recipe trains, and the prompts that they make of samples. Every objective shares these."""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from oncue.backends.heads import new_focus
from oncue.backends.pytorch import TorchBackend
from oncue.policy.channels import BACKBONE_CHANNELS
from oncue_recipes.forcing import Prompt
from oncue_recipes.prefixes import Cached, Prefixes, Sample
from oncue_recipes.recipe import Recipe

_DIRECT_DEVIATION = 0.5  # these features lie in 0..1; their own deviations would inflate the rare ones
_ANCHOR_BATCH = 128


class Learner:
    def __init__(self, backend: TorchBackend, prefixes: Prefixes, recipe: Recipe) -> None:
        self.backend, self.prefixes, self.recipe = backend, prefixes, recipe
        self._original = deepcopy(backend.heads.focus).requires_grad_(False)

    @property
    def weights(self) -> nn.Module:
        is_adapter = self.recipe.trains == "adapter"
        return self.backend.heads.focus if is_adapter else nn.ParameterList(self.backend.tuned.values())

    def start_afresh(self, samples: list[Sample]) -> None:
        """A new adapter, with the samples' statistics."""
        torch.manual_seed(self.recipe.seed)
        heads = self.backend.heads
        focus = heads.focus = new_focus(heads.config)
        pooled = torch.stack([sample.cached.features for sample in samples if sample.cached])
        direct, sorts = torch.stack([s.features for s in samples]), torch.tensor([s.sort for s in samples])
        deviation = torch.cat([pooled.std(0, correction=0), direct.std(0, correction=0)])
        focus.mean.copy_(torch.cat([pooled.mean(0), direct.mean(0)]))
        focus.deviation.copy_(deviation.where(deviation > 0, 1))
        if heads.config.is_compact:  # whose backbone tells little, and whose direct channels tell much
            focus.deviation[pooled.shape[1] :] = _DIRECT_DEVIATION
            for name in BACKBONE_CHANNELS.keys() & focus.projectors.keys():
                focus.get_parameter(f"projectors.{name}.0.weight").data *= 0.1
            heads.anchors.copy_(direct[(sorts.bincount()[sorts] ** -0.5).multinomial(len(heads.anchors), True)])
        focus.eval()

    def prompts(
        self, steps: Sequence[tuple[Sample, Cached]], borrowed: Tensor | None = None, rows: Sequence[int] = ()
    ) -> list[Prompt]:
        """Of the steps at `rows`, or of all. `borrowed` stands in for the backbone's channels.

        The adapter runs on every step, so that its dropout is the same however a batch is shared out.
        """
        opened = {row: self.prefixes.open(steps[row][1]) for row in rows or range(len(steps))}
        own = torch.stack([opened[n][1] if n in opened else cached.features for n, (_, cached) in enumerate(steps)])
        direct = torch.stack([sample.features for sample, _ in steps])
        residuals = self.backend.heads.focus(torch.cat([own if borrowed is None else borrowed, direct], 1))[0]
        return [
            Prompt(past, self.backend.config.method.steer(steps[row][1].window, residuals[row]), steps[row][1].shift)
            for row, (past, _) in opened.items()
        ]

    def drift(self) -> list[Tensor]:
        """A loss, if the recipe has one, on how far the residual has moved for what the adapter first learnt."""
        focus, anchors = self.backend.heads.focus, self.backend.heads.anchors
        if not (self.recipe.anchor and self.recipe.trains == "adapter" and anchors.any()):
            return []
        features = focus.mean + focus.deviation * torch.randn(_ANCHOR_BATCH, len(focus.mean))
        features[:, -anchors.shape[1] :] = anchors[torch.randint(len(anchors), (_ANCHOR_BATCH,))]
        was_training, before = focus.training, self._original(features)[0]
        moved = focus.eval()(features)[0] - before
        focus.train(was_training)
        return [self.recipe.anchor * moved.square().mean() / before.square().mean().clamp(min=1e-8)]
