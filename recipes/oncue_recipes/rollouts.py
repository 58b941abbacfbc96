"""Sampling a group of answers to one prompt, under the constraints that a run decodes with."""

from collections.abc import Iterable

import torch

from oncue.backends.pytorch import TorchBackend
from oncue.policy.decoding import Choices
from oncue_device.actions import Action
from oncue_recipes.forcing import Answer, Prompt, allowed_logits


def action_of(tokens: Iterable[int], place: Choices) -> Action | None:
    """None if they break the constraints, or end before an action is settled."""
    for token in tokens:
        if place.action or token not in place.allowed:
            break
        place = place.after(token)
    return place.action


@torch.no_grad()
def draw_group(
    backend: TorchBackend, prompt: Prompt, start: Choices, count: int, temperature: float, seed: int
) -> list[Answer]:
    """The group shares the prompt's pass and then goes in step. Tokens that all are forced to cost no pass."""
    networks, table, chance = backend.networks, backend.networks.embeddings, torch.Generator().manual_seed(seed)
    past = list(prompt.past.to(table).permute(1, 2, 0, 3).split(1))
    pending = prompt.window.to(table)[None]
    places, live = [start] * count, list(range(count))
    tokens: list[list[int]] = [[] for _ in live]
    choices: list[list[list[int] | None]] = [[] for _ in live]
    while live:
        allowed = [places[row].allowed for row in live]
        picks = [only[0] for only in allowed]
        if max(map(len, allowed)) > 1:
            positions = past[0].shape[2] + prompt.shift + torch.arange(pending.shape[1], device=table.device)[None]
            hidden, *past = networks.decoder(
                pending, [part.expand(len(pending), -1, -1, -1) for part in past], None, positions
            )
            logits, candidates = allowed_logits(
                backend, hidden[:, -1:].expand(len(live), -1, -1), [[a] for a in allowed]
            )
            drawn = (logits[:, 0].cpu() / temperature).softmax(-1).multinomial(1, generator=chance)[:, 0]
            picks, pending = candidates.cpu()[drawn].tolist(), pending[:, :0]
        for row, token, among in zip(live, picks, allowed, strict=True):
            tokens[row].append(token)
            choices[row].append(among)
            places[row] = places[row].after(token)
        going = [n for n, row in enumerate(live) if places[row].action is None]
        pending = torch.cat([pending.expand(len(live), -1, -1), table[picks][:, None]], 1)[going]
        if len(going) < len(live) and len(past[0]) > 1:
            past = [part[going] for part in past]
        live = [live[n] for n in going]
    return [Answer(*parts) for parts in zip(tokens, choices, strict=True)]
