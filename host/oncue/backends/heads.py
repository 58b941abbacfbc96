"""What an adapter file holds: the FocusGUI adapter, the goal tagger and their constants."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import gelu

from oncue.adapter import METADATA_KEY, Adapter, AdapterConfig
from oncue.policy.channels import CHANNELS, PROJECTED, QUERY
from oncue.policy.goal import HINTS, Role, Trigger, Verb
from oncue.policy.matching import BACKGROUND_SIZE, SCALES

PROJECTION_SEED = 20260617  # the paper's
_MAX_DEVIATIONS = 6.0  # a screen unlike any in training must not swamp the other channels


def _projector(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.GELU(), nn.LayerNorm(outputs))


class Focus(nn.Module):
    """FocusGUI: weighs the evidence channels and turns them into a residual for the prompt's last tokens."""

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__()
        hidden, features = config.hidden, sum(CHANNELS.values())
        self.window = config.window
        self.mean, self.deviation = nn.Buffer(torch.zeros(features)), nn.Buffer(torch.ones(features))
        self.projectors = nn.ModuleList(_projector(size, hidden) for size in CHANNELS.values())
        self.identities = nn.Parameter(torch.randn(len(CHANNELS), hidden) * 0.02)
        self.query = _projector(hidden, hidden)
        self.score_evidence = nn.Linear(hidden, hidden)
        self.score_query = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.bottleneck = nn.Sequential(
            nn.Linear(hidden, hidden), nn.GELU(), nn.Dropout(0.05), nn.Linear(hidden, config.bottleneck)
        )
        self.to_residual = nn.Linear(config.bottleneck, config.window * config.width)
        nn.init.zeros_(self.to_residual.weight)
        nn.init.zeros_(self.to_residual.bias)

    def summarise(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The bottleneck vector and the channel priorities, for features [batch, all channels]."""
        scored = ((features - self.mean) / self.deviation).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        channels = zip(self.projectors, scored.split(list(CHANNELS.values()), -1), strict=True)
        evidence = torch.stack([project(channel) for project, channel in channels], 1)
        query = self.score_query(self.query(evidence[:, list(CHANNELS).index(QUERY)]))
        scores = self.score(torch.tanh(self.score_evidence(evidence + self.identities) + query[:, None]))
        priorities = scores.softmax(1)
        return self.bottleneck((priorities * evidence).sum(1)), priorities[..., 0]

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The residual [batch, window, width] and the channel priorities [batch, channels]."""
        summary, priorities = self.summarise(features)
        return self.to_residual(summary).unflatten(-1, (self.window, -1)), priorities


class Tagger(nn.Module):
    """Reads a goal's token states: which words are the cue and which the action, and what sort each is."""

    def __init__(self, config: AdapterConfig, hidden: int = 96) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.25)
        self.inward = nn.Linear(config.sentence_width + HINTS, hidden)
        self.context = nn.ModuleList(
            nn.Conv1d(hidden, hidden, 5, padding=2 * step, dilation=step) for step in (1, 2, 4, 1)
        )
        self.role = nn.Linear(hidden, len(Role))
        self.attention = nn.Linear(hidden, 2)
        self.verb, self.trigger = nn.Linear(hidden, len(Verb)), nn.Linear(hidden, len(Trigger))

    def forward(self, states: Tensor, hints: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits for each token's role, for the verb and for the trigger."""
        keep = mask[..., None].float()
        hidden = self.inward(torch.cat([self.dropout(states), hints], -1)) * keep
        for layer in self.context:
            hidden = (hidden + gelu(layer(self.dropout(hidden).transpose(1, 2))).transpose(1, 2)) * keep
        weights = (self.attention(hidden) - 1e4 * (1 - keep)).softmax(1)
        pooled = weights.transpose(1, 2) @ hidden
        return self.role(hidden), self.verb(pooled[:, 0]), self.trigger(pooled[:, 1])


class Heads(nn.Module):
    def __init__(self, config: AdapterConfig) -> None:
        super().__init__()
        self.config = config
        self.focus, self.tagger = Focus(config), Tagger(config)
        seeded = torch.Generator().manual_seed(PROJECTION_SEED)
        self.projection = nn.Buffer(torch.randn(config.width, PROJECTED, generator=seeded) / PROJECTED**0.5)
        self.background = nn.Buffer(torch.zeros(len(SCALES), BACKGROUND_SIZE, config.sentence_width))
        self.eval()

    @classmethod
    def load(cls, adapter: Adapter) -> "Heads":
        heads = cls(adapter.config)
        heads.load_state_dict(load_file(adapter.path))
        return heads

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        save_file(self.state_dict(), partial, {METADATA_KEY: self.config.model_dump_json()})
        partial.replace(path)
