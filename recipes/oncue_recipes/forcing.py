"""The decoder's logits for given answers, after prefixes that have been computed already."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from oncue.backends.pytorch import TorchBackend, logits_among

_BANNED = -1e4


@dataclass(frozen=True)
class Prompt:
    past: Tensor  # before the window: [positions, keys and values of each layer, heads, width]
    window: Tensor  # its embeddings, with the adapter's residual
    shift: int  # of the window's positions


@dataclass(frozen=True)
class Answer:
    tokens: Sequence[int]
    choices: Sequence[list[int] | None]  # the tokens allowed at each of them; None for any


@dataclass(frozen=True)
class Forced:
    logits: Tensor  # [answers, places, candidates]
    candidates: Tensor  # the tokens that any place allows
    given: Tensor  # [answers, places], among the candidates
    is_token: Tensor  # [answers, places]; false past an answer's end

    def log_likelihoods(self) -> Tensor:
        """[answers, places], with zeros past an answer's end."""
        return self.logits.log_softmax(-1).gather(-1, self.given[..., None])[..., 0] * self.is_token

    def best(self) -> Tensor:
        return self.candidates[self.logits.argmax(-1)]


def force(backend: TorchBackend, prompts: Sequence[Prompt], answers: Sequence[Answer]) -> Forced:
    networks, table = backend.networks, backend.networks.embeddings
    padded = pad_sequence([prompt.past.to(table.device) for prompt in prompts], batch_first=True)
    past = [part.transpose(1, 2).to(table.dtype) for part in padded.unbind(2)]
    windows = torch.stack([prompt.window for prompt in prompts]).to(table)
    with table.device:
        lengths = torch.tensor([[len(prompt.past)] for prompt in prompts])
        tokens = pad_sequence([torch.tensor(answer.tokens) for answer in answers], batch_first=True, padding_value=-1)
        given = torch.cat([windows, table[tokens[:, :-1].clamp(min=0)]], 1)
        mask = torch.cat([torch.arange(padded.shape[1]) < lengths, torch.ones(given.shape[:2], dtype=torch.bool)], 1)
        positions = lengths + torch.tensor([[prompt.shift] for prompt in prompts]) + torch.arange(given.shape[1])
    hidden = networks.decoder(given, past, mask, positions)[0][:, windows.shape[1] - 1 :]
    logits, candidates = allowed_logits(backend, hidden, [answer.choices for answer in answers])
    return Forced(logits, candidates, torch.searchsorted(candidates, tokens), tokens >= 0)


def allowed_logits(
    backend: TorchBackend, hidden: Tensor, choices: Sequence[Sequence[list[int] | None]]
) -> tuple[Tensor, Tensor]:
    """The constrained distribution, for sampling and for scoring alike, and the tokens that it is over."""
    head = backend.networks.output_head
    lists = {id(allowed): allowed for row in choices for allowed in row}  # a long one recurs at every place of a text
    with head.device:
        listed = {key: torch.tensor(allowed) for key, allowed in lists.items() if allowed is not None}
        is_open = len(listed) < len(lists)
        candidates = torch.arange(len(head)) if is_open else torch.cat([*listed.values()]).unique()
    logits = logits_among(head, hidden, candidates).float()
    masks = {key: ~torch.isin(candidates, allowed) for key, allowed in listed.items()}
    banned = torch.zeros_like(logits, dtype=torch.bool)
    for row, places in enumerate(choices):
        for place, allowed in enumerate(places):
            banned[row, place] = masks.get(id(allowed), False)
    return logits.masked_fill(banned, _BANNED), candidates
