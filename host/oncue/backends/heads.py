"""What an adapter file holds: the FocusGUI adapter, the goal tagger and their constants."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import gelu

from oncue import compact
from oncue.adapter import METADATA_KEY, Adapter, AdapterConfig
from oncue.backends.focus import Focus
from oncue.policy.channels import DIRECT_SIZE, PROJECTED, channels_of
from oncue.policy.goal import HINTS, Role, Trigger, Verb
from oncue.policy.matching import SCALES
from oncue.staging import staged_file
from oncue_device.errors import InputError

PROJECTION_SEED = 20260617  # the paper's
_ANCHORS = 768
_DECODER = "decoder."


def new_focus(config: AdapterConfig) -> Focus:
    return Focus(channels_of(config), config.width, config.method)


class Tagger(nn.Module):
    """Reads a goal's token states: which words are the cue and which the action, and what sort each is."""

    def __init__(self, hidden: int = 128) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.12)
        self.inward = nn.Linear(compact.SENTENCE_WIDTH + HINTS, hidden)
        self.context = nn.ModuleList(
            nn.Conv1d(hidden, hidden, 5, padding=2 * step, dilation=step) for step in (1, 2, 4, 1)
        )
        self.role, self.start = nn.Linear(hidden, len(Role)), nn.Linear(hidden, 1)
        self.attention = nn.Linear(hidden, 2)
        self.verb, self.trigger = nn.Linear(hidden, len(Verb)), nn.Linear(hidden, len(Trigger))

    def forward(self, states: Tensor, hints: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits for each token's role and for its starting a clause, and for a clause's verb and trigger."""
        keep = mask[..., None].float()
        hidden = self.inward(torch.cat([self.dropout(states), hints], -1)) * keep
        for layer in self.context:
            hidden = (hidden + gelu(layer(self.dropout(hidden).transpose(1, 2))).transpose(1, 2)) * keep
        weights = (self.attention(hidden) - 1e4 * (1 - keep)).softmax(1)
        pooled = weights.transpose(1, 2) @ hidden
        return self.role(hidden), self.start(hidden)[..., 0], self.verb(pooled[:, 0]), self.trigger(pooled[:, 1])


class Heads(nn.Module):
    def __init__(self, config: AdapterConfig) -> None:
        super().__init__()
        self.config = config
        self.focus, self.tagger = new_focus(config), Tagger()
        seeded = torch.Generator().manual_seed(PROJECTION_SEED)
        self.projection = nn.Buffer(torch.randn(config.width, PROJECTED, generator=seeded) / PROJECTED**0.5)
        self.background = nn.Buffer(torch.zeros(len(SCALES), 1 + compact.SENTENCE_WIDTH, compact.SENTENCE_WIDTH))
        # Direct features that it was trained on. Tuning holds its answers to them, so that it does not forget.
        self.anchors = nn.Buffer(torch.zeros(_ANCHORS * config.is_compact, DIRECT_SIZE, dtype=torch.float16))
        self.tuned: dict[str, Tensor] = {}  # weights for the decoder
        self.eval()

    @classmethod
    def load(cls, adapter: Adapter) -> "Heads":
        heads = cls(adapter.config)
        stored = load_file(adapter.path)
        heads.tuned = {
            name.removeprefix(_DECODER): stored.pop(name) for name in list(stored) if name.startswith(_DECODER)
        }
        try:
            heads.load_state_dict(stored)
        except RuntimeError as error:
            raise InputError(f"{adapter.path} does not hold what its settings say. Train it again.") from error
        return heads

    @classmethod
    def untrained(cls, config: AdapterConfig) -> "Heads":
        """Its residual is zero. The shipped tagger still tells which senses a goal needs."""
        heads, shipped = cls(config), cls.load(Adapter.open())
        heads.tagger, heads.background = shipped.tagger, shipped.background
        return heads

    def save(self, path: Path) -> None:
        tuned = {_DECODER + name: weight.detach().cpu() for name, weight in self.tuned.items()}
        with staged_file(path) as unfinished:
            save_file(self.state_dict() | tuned, unfinished, {METADATA_KEY: self.config.model_dump_json()})
