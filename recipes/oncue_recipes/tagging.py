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
from oncue_recipes.optimise import Optimiser
from oncue_recipes.progress import Progress
from oncue_recipes.recipe import Stage

_IGNORED = -100


@dataclass(frozen=True)
class _Example:
    goal: TaggedGoal
    states: Tensor
    hints: Tensor
    roles: Tensor


def _encode(goals: list[TaggedGoal], encoder: SentenceEncoder) -> list[_Example]:
    examples = []
    goals = sorted(goals, key=lambda goal: len(goal.text))  # so that batches need little padding
    for start in range(0, len(goals), 128):
        batch = goals[start : start + 128]
        encoded = encoder.token_states([goal.text for goal in batch])
        for goal, states, mask, tokens in zip(batch, *encoded, strict=True):
            hints, owners = token_hints(goal.text, tokens)
            roles = [goal.roles[owner] if owner >= 0 else _IGNORED for owner in owners]
            examples.append(_Example(goal, *(torch.tensor(part[: mask.sum()]) for part in (states, hints, roles))))
    return examples


def _predict(tagger: Tagger, batch: list[_Example]) -> list[tuple[Tensor, Tensor]]:
    """Logits and answers, for roles, verbs and triggers."""
    states = pad_sequence([example.states for example in batch], batch_first=True)
    hints = pad_sequence([example.hints for example in batch], batch_first=True)
    roles = pad_sequence([example.roles for example in batch], batch_first=True, padding_value=_IGNORED)
    mask = torch.arange(states.shape[1]) < torch.tensor([len(example.states) for example in batch])[:, None]
    role_logits, verb_logits, trigger_logits = tagger(states, hints, mask)
    return [
        (role_logits.transpose(1, 2), roles),
        (verb_logits, torch.tensor([example.goal.verb for example in batch])),
        (trigger_logits, torch.tensor([example.goal.trigger for example in batch])),
    ]


def train_tagger(
    tagger: Tagger, encoder: SentenceEncoder, goals: list[TaggedGoal], stage: Stage, progress: Progress
) -> None:
    examples = _encode(goals, encoder)
    optimiser = Optimiser(tagger.train().parameters(), stage)
    for _ in progress(range(stage.steps), "tagger"):
        batch = [examples[index] for index in torch.randint(len(examples), (stage.batch,))]
        losses = [cross_entropy(logits, answers, label_smoothing=0.02) for logits, answers in _predict(tagger, batch)]
        optimiser.step(torch.stack(losses).sum())
    tagger.eval()


@torch.no_grad()
def score_tagger(tagger: Tagger, encoder: SentenceEncoder, goals: list[TaggedGoal]) -> dict[str, float]:
    """The share of goals whose cue words, verb and trigger are right."""
    (role_logits, roles), *others = _predict(tagger, _encode(goals, encoder))
    cues = ((role_logits.argmax(1) == Role.CUE) == (roles == Role.CUE)) | (roles == _IGNORED)
    right = [cues.all(1), *(logits.argmax(1) == answers for logits, answers in others)]
    return {
        name: round(part.float().mean().item(), 4) for name, part in zip(("cue", "verb", "trigger"), right, strict=True)
    }
