"""Trains the goal tagger on the frozen sentence encoder."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from oncue.backends.heads import Tagger
from oncue.policy.goal import Role, token_hints
from oncue.policy.sentences import SentenceEncoder
from oncue_recipes.dataset import TaggedGoal
from oncue_recipes.optimise import Fitter
from oncue_recipes.recipe import Stage

_IGNORED = -100
_LOSS_WEIGHTS = torch.tensor([2.0, 3.0, 1.0, 1.0])  # roles and starts are averaged over many easy tokens


@dataclass(frozen=True)
class _Example:
    goal: TaggedGoal
    states: Tensor
    hints: Tensor
    roles: Tensor
    starts: Tensor


def _encode(goals: list[TaggedGoal], encoder: SentenceEncoder) -> list[_Example]:
    examples = []
    goals = sorted(goals, key=lambda goal: len(goal.text))  # so that batches need little padding
    for start in range(0, len(goals), 128):
        batch = goals[start : start + 128]
        encoded = encoder.token_states([goal.text for goal in batch])
        for goal, states, mask, tokens in zip(batch, *encoded, strict=True):
            hints, owners = token_hints(goal.text, tokens)
            roles = [goal.roles[owner] if owner >= 0 else _IGNORED for owner in owners]
            starts = [
                int(owner in goal.starts) if first else _IGNORED
                for owner, first in zip(owners, hints[:, -1], strict=True)
            ]
            examples.append(_Example(goal, *(torch.tensor(p[: mask.sum()]) for p in (states, hints, roles, starts))))
    return examples


def _predict(tagger: Tagger, batch: list[_Example]) -> list[tuple[Tensor, Tensor]]:
    """Logits and answers, for roles, clause starts, verbs and triggers."""
    states = pad_sequence([example.states for example in batch], batch_first=True)
    hints = pad_sequence([example.hints for example in batch], batch_first=True)
    roles = pad_sequence([example.roles for example in batch], batch_first=True, padding_value=_IGNORED)
    mask = torch.arange(states.shape[1]) < torch.tensor([len(example.states) for example in batch])[:, None]
    starts = pad_sequence([example.starts for example in batch], batch_first=True, padding_value=_IGNORED)
    role_logits, start_logits, verb_logits, trigger_logits = tagger(states, hints, mask)
    return [
        (role_logits.flatten(0, 1), roles.flatten()),
        (torch.stack([torch.zeros_like(start_logits), start_logits], -1).flatten(0, 1), starts.flatten()),
        (verb_logits, torch.tensor([_IGNORED if e.goal.verb is None else e.goal.verb for e in batch])),
        (trigger_logits, torch.tensor([_IGNORED if e.goal.trigger is None else e.goal.trigger for e in batch])),
    ]


def train_tagger(
    tagger: Tagger, encoder: SentenceEncoder, goals: list[TaggedGoal], fitter: Fitter, stage: Stage
) -> None:
    examples = [] if fitter.is_done("tagger", stage) else _encode(goals, encoder)

    def loss(_: int) -> list[Tensor]:
        # In order of length and in parts, or most of a batch would be padding.
        rows = torch.randint(len(examples), (stage.batch,)).sort().values
        parts = rows.tensor_split([stage.batch // 2, 7 * stage.batch // 8])
        predictions = [_predict(tagger, [examples[row] for row in part]) for part in parts if len(part)]
        joined = ([*map(torch.cat, zip(*head, strict=True))] for head in zip(*predictions, strict=True))
        losses = [cross_entropy(logits, answers, label_smoothing=0.02) for logits, answers in joined]
        return [torch.stack(losses).nan_to_num() @ _LOSS_WEIGHTS]

    fitter.fit("tagger", tagger, stage, loss)


@torch.no_grad()
def score_tagger(tagger: Tagger, encoder: SentenceEncoder, goals: list[TaggedGoal]) -> dict[str, float]:
    """The share of goals that are cut into the right clauses, and of clauses with each part right."""
    (role_logits, roles), (start_logits, starts), *others = _predict(tagger, _encode(goals, encoder))
    is_clause = others[0][1] != _IGNORED

    def in_whole(is_right: Tensor, answers: Tensor) -> Tensor:
        return (is_right | (answers == _IGNORED)).view(len(goals), -1).all(1)

    def spans(role: Role) -> Tensor:
        return in_whole((role_logits.argmax(1) == role) == (roles == role), roles)[is_clause]

    right = {
        "clauses": in_whole(start_logits.argmax(1) == starts, starts),
        **{"cue": spans(Role.CUE), "target": spans(Role.TARGET)},
        **{n: (logits.argmax(1) == a)[is_clause] for n, (logits, a) in zip(("verb", "trigger"), others, strict=True)},
    }
    return {name: round(part.float().mean().item(), 4) for name, part in right.items()}
