"""Training settings, read from TOML."""

import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from oncue import compact
from oncue.adapter import Method, Tuning
from oncue_device.errors import InputError
from oncue_recipes.lessons import Privilege

_SHIPPED = Path(__file__).parent / "shipped"


class Stage(BaseModel, frozen=True, extra="forbid"):
    steps: NonNegativeInt = 0
    batch: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 1e-3
    decays: bool = True  # a short warm-up and then a cosine, or else a constant rate
    patience: NonNegativeInt = 0  # checks of the dev loss without a new best before it stops; 0 never checks
    check_every: PositiveInt = 100


class Rollouts(BaseModel, frozen=True, extra="forbid"):
    """The defaults are GHD's, but for the reward."""

    group: int = Field(default=8, ge=2)
    temperature: PositiveFloat = 1.0
    hard_only: bool = True  # leaves out the steps that the model solves in one attempt
    reward: Literal["bounds", "paper"] = "bounds"
    gate: bool = True
    tries: PositiveInt = 3
    top: PositiveInt = 100
    weight: NonNegativeFloat = 0.1  # lambda


class Recipe(BaseModel, frozen=True, extra="forbid"):
    model: str = compact.NAME
    objective: Literal["sft", "grpo", "ghd", "star"] = "sft"
    trains: Literal["adapter", "lora", "model"] = "adapter"
    lora_rank: PositiveInt = 16
    tunes: bool = False  # starts from the given adapter, or the shipped one, instead of from nothing
    anchor: NonNegativeFloat = 0.0  # the weight of holding a tuned adapter to what it first learnt
    hindsight: Privilege | None = None  # what a teacher is told
    hindsight_share: float = Field(default=0, ge=0, le=1)  # of supervised steps, shown as a teacher sees them
    thinning: PositiveInt = 1  # trains on one step in this many
    split: Literal["focusgui"] | None = None  # in place of the episodes' own
    seed: int = 0
    cache_gb: PositiveFloat = 3.0
    epochs: PositiveInt | None = None  # in place of the adapter's steps, and of drawing rare actions more often
    constrained: bool = True  # the likelihood is among the tokens that decoding would allow
    wait_weight: PositiveFloat = 1.0
    channel_swap: float = Field(default=0, ge=0, le=1)
    recombine: float = Field(default=0, ge=0, le=1)
    method: Method = Method()
    tagger: Stage = Stage()
    warm_up: Stage = Stage()
    adapter: Stage
    rollouts: Rollouts = Rollouts()

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.hindsight is None and (self.objective in ("ghd", "star") or self.hindsight_share):
            raise ValueError("hindsight must say what the teacher is told")
        if self.objective != "sft" and (self.epochs or self.warm_up.steps or not self.constrained):
            raise ValueError("epochs, warm_up and constrained = false go only with the sft objective")
        if self.method.reasoning and self.model == compact.NAME:
            raise ValueError(f"{compact.NAME} cannot use method.reasoning")
        if (self.recombine or self.channel_swap or self.warm_up.steps) and self.model != compact.NAME:
            raise ValueError(f"recombine, channel_swap and warm_up suit only {compact.NAME}, so start from focus-paper")
        if (self.recombine or self.channel_swap) and self.trains != "adapter":
            raise ValueError("recombine and channel_swap vary the adapter's channels, so they must be 0 here")
        return self

    @property
    def reads_every_step(self) -> bool:
        """Only a warm-up can use a step whose prefix has not been computed."""
        return bool(self.epochs) or not self.warm_up.steps

    @property
    def only_retags(self) -> bool:
        return self.tunes and self.tagger.steps > 0 and not (self.warm_up.steps or self.adapter.steps or self.epochs)

    @property
    def store_gb(self) -> float:
        """While the decoder trains, stored prefixes serve only to limit which steps are read."""
        return self.cache_gb if self.trains == "adapter" or not self.reads_every_step else 0

    @property
    def tuning(self) -> Tuning | None:
        return None if self.trains == "adapter" else Tuning(lora_rank=self.lora_rank * (self.trains == "lora"))

    @classmethod
    def load(cls, name: str, changes: Sequence[str] = ()) -> "Recipe":
        """A shipped recipe by its name, or a TOML file, with `changes` such as "rollouts.gate=false"."""
        shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
        try:
            settings = tomllib.loads(shipped.get(name, Path(name)).read_text("utf-8-sig"))
            for change in changes:
                _change(settings, change)
            return cls.model_validate(settings)
        except OSError as error:
            raise InputError(f"No recipe {name}. Give a TOML file or one of: {', '.join(sorted(shipped))}.") from error
        except ValidationError as error:
            faults = "; ".join(
                f"{'.'.join(map(str, fault['loc'])) or 'together'}: {fault['msg']}" for fault in error.errors()
            )
            raise InputError(f"{name} has wrong settings ({faults}). Correct them.") from error
        except ValueError as error:
            raise InputError(f"{name} is not UTF-8 TOML ({error}). Correct it.") from error

    def limited_to(self, steps: int) -> "Recipe":
        """With `steps` through the decoder, and the other stages in proportion."""
        stages = {name: stage for name, stage in self if isinstance(stage, Stage)}
        lengths = {n: math.ceil(s.steps * steps / max(self.adapter.steps, 1)) for n, s in stages.items()} | {
            "adapter": steps
        }
        return self.model_copy(
            update={"epochs": None} | {n: stages[n].model_copy(update={"steps": lengths[n]}) for n in stages}
        )


def _change(settings: dict[str, Any], change: str) -> None:
    path, is_set, text = (part.strip() for part in change.partition("="))
    *tables, key = path.split(".")
    for table in tables:
        settings = settings.setdefault(table, {}) if isinstance(settings, dict) else settings
    if not (is_set and isinstance(settings, dict)):
        raise InputError(f"Cannot set {change!r}. Write KEY=VALUE or TABLE.KEY=VALUE.")
    # Pydantic reads numbers and truth values from text.
    settings[key] = text.strip("[]").replace(",", " ").split() if key == "channels" else text.strip("\"'")
