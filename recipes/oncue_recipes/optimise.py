"""The loop that every stage trains in: on accelerate, logged to TensorBoard, and exactly resumable."""

import math
import time
import zlib
from collections.abc import Callable, Iterable
from copy import copy
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.state import is_initialized
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_, parameters_to_vector, vector_to_parameters

from oncue.staging import staged_file
from oncue_recipes.progress import ProgressBar
from oncue_recipes.recipe import Stage

_WARM_UP = 0.05  # of the steps
_SAVE_EVERY_S = 30.0
_SAVING_SHARE = 0.1  # of the time at most, since a whole model's checkpoint takes minutes


def save_whole(content: object, path: Path) -> None:
    with staged_file(path) as unfinished:
        torch.save(content, unfinished)


def _rate(stage: Stage, step: int) -> float:
    done = (step + 0.5) / stage.steps
    return stage.learning_rate * (min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2) if stage.decays else 1)


class Fitter:
    """All chance in a step comes from the seed and the step's number, so every process draws the same batch.

    Each works on its `share` of the batch, and their gradients are averaged, so any number of them gives one result.
    """

    def __init__(self, out: Path, progress: ProgressBar, on_gpu: bool = False) -> None:
        # The other processes wait while the first prepares the prefixes.
        patience = InitProcessGroupKwargs(backend=None, timeout=timedelta(days=1))
        on_cpu = not on_gpu and not is_initialized()  # accelerate's device is chosen once for the whole process
        self.accelerator = Accelerator(cpu=on_cpu, log_with="tensorboard", project_dir=out, kwargs_handlers=[patience])
        self.accelerator.init_trackers("tensorboard")
        self._checkpoints, self.seed, self.processes = out, 0, self.accelerator.num_processes
        self.share = slice(self.accelerator.process_index, None, self.processes)
        self.progress: ProgressBar = progress if self.accelerator.is_main_process else lambda items, _: items

    def at(self, checkpoints: Path, seed: int) -> "Fitter":
        moved = copy(self)
        moved._checkpoints, moved.seed = checkpoints, seed
        return moved

    def is_done(self, name: str, stage: Stage) -> bool:
        path = self._checkpoints / f"{name}.pt"
        return path.exists() and torch.load(path, "cpu")["step"] == stage.steps

    def total(self, counts: Tensor) -> Tensor:
        """Over all processes."""
        summed: Tensor = self.accelerator.reduce(counts.to(self.accelerator.device), "sum")
        return summed.to(counts.device)

    def log(self, name: str, figures: dict[str, float], step: int) -> None:
        self.accelerator.log({f"{name}/{figure}": value for figure, value in figures.items()}, step)

    def fit(
        self,
        name: str,
        module: nn.Module,
        stage: Stage,
        losses: Callable[[int], Iterable[Tensor]],
        dev_loss: Callable[[], float] | None = None,
    ) -> None:
        """A step's `losses` add up, and each is freed before the next is made.

        With a `dev_loss` and the stage's `patience`, it stops early and ends on the best weights.
        """
        parameters, path = list(module.requires_grad_().parameters()), self._checkpoints / f"{name}.pt"
        adam = torch.optim.AdamW(parameters, weight_decay=stage.weight_decay, fused=True)
        state: dict[str, Any] = {"step": 0, "best": math.inf, "best_weights": None, "misses": 0}
        if path.exists():
            state = torch.load(path, "cpu")
            module.load_state_dict(state.pop("weights"))
            adam.load_state_dict(state.pop("adam"))
        self.accelerator.wait_for_everyone()
        save_at, check = time.monotonic() + _SAVE_EVERY_S, dev_loss if stage.patience else None
        for step in self.progress(range(state["step"], stage.steps), name):
            torch.manual_seed(zlib.crc32(f"{self.seed} {name} {step}".encode()))
            module.train()
            figures = {"loss": self._step(adam, parameters, losses(step), _rate(stage, step))}
            module.eval()
            state["step"] = step + 1
            if check and (state["step"] % stage.check_every == 0 or state["step"] == stage.steps):
                figures["dev_loss"] = measured = check()
                state["misses"] += 1
                if measured < state["best"]:
                    best = parameters_to_vector(parameter.detach().cpu() for parameter in parameters)
                    state |= {"best": measured, "best_weights": best, "misses": 0}
                if state["misses"] == stage.patience:
                    state["step"] = stage.steps
            self.log(name, figures, step)
            is_due = state["step"] == stage.steps or time.monotonic() >= save_at
            if is_due and self.accelerator.is_main_process:
                began = time.monotonic()
                save_whole(state | {"weights": module.state_dict(), "adam": adam.state_dict()}, path)
                save_at = began + max(_SAVE_EVERY_S, (time.monotonic() - began) / _SAVING_SHARE)
            if state["step"] == stage.steps:
                break
        module.eval()
        if state["best_weights"] is not None:
            vector_to_parameters(state["best_weights"].to(parameters[0].device), parameters)
            for parameter in parameters:
                parameter.data = parameter.data.clone()  # safetensors refuses views of one buffer

    def _step(
        self, adam: torch.optim.AdamW, parameters: list[nn.Parameter], losses: Iterable[Tensor], rate: float
    ) -> float:
        adam.zero_grad()
        total = 0.0
        for loss in losses:
            self.accelerator.backward(loss)
            total += loss.item()
        for parameter in parameters:  # a process whose share taught nothing must still join the average
            gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            parameter.grad = self.total(gradient) / self.processes if self.processes > 1 else gradient
        clip_grad_norm_(parameters, 1.0)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        return total
