"""The optimiser that every stage uses."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from oncue_recipes.recipe import Stage

_WARM_UP = 0.05  # of the steps


class Optimiser:
    """AdamW with clipping, a short warm-up and cosine decay."""

    def __init__(self, parameters: Iterable[nn.Parameter], stage: Stage) -> None:
        self._parameters = list(parameters)
        self._adam = torch.optim.AdamW(
            self._parameters, stage.learning_rate, weight_decay=stage.weight_decay, fused=True
        )

        def rate(step: int) -> float:
            done = (step + 0.5) / stage.steps
            return min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)

        self._schedule = torch.optim.lr_scheduler.LambdaLR(self._adam, rate)

    def step(self, loss: Tensor) -> None:
        self._adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._adam.step()
        self._schedule.step()
