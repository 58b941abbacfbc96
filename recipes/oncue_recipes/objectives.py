"""GRPO's advantages and GHD's divergence."""

import math

import torch
from torch import Tensor


def advantages(rewards: Tensor) -> Tensor:
    centred = rewards.double() - rewards.double().mean()  # in fp32, the mean's rounding would favour equal rewards
    return (centred / (centred.std() + 1e-6)).to(rewards.dtype)


def _with_tail(log_probabilities: Tensor) -> Tensor:
    total = log_probabilities.logsumexp(-1, keepdim=True).clamp(max=-1e-7)
    return torch.cat([log_probabilities, (-total.expm1()).log()], -1)


def divergence(student: Tensor, teacher: Tensor, top: int = 100, alpha: float = 0.5) -> Tensor:
    """Jensen-Shannon, in nats, between logits [..., tokens]: over the student's `top` and a bucket of the rest."""
    student, teacher = student.log_softmax(-1), teacher.detach().log_softmax(-1)
    if top < student.shape[-1]:
        student, chosen = student.topk(top)
        student, teacher = _with_tail(student), _with_tail(teacher.gather(-1, chosen))
    mixture = torch.logaddexp(teacher + math.log(alpha), student + math.log(1 - alpha))
    return (alpha * teacher.exp() * (teacher - mixture) + (1 - alpha) * student.exp() * (student - mixture)).sum(-1)
