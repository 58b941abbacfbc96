"""A step as FocusGUI's authors take it: one prefill for the channels, and another in `generate` with the residual."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oncue.backends.pytorch import TorchBackend
from oncue.policy.assessment import Assessment
from oncue.policy.channels import backbone_features
from oncue.policy.decoding import Choices
from oncue.policy.dialect import Dialect
from oncue.policy.reader import Reading
from oncue_device.actions import Action
from oncue_device.arrays import Floats

_MAX_TOKENS = 256


class StockAnswer(NamedTuple):
    action: Action
    residual: Floats
    tokens: list[int]
    logits: Floats  # for each of them


@torch.no_grad()
def stock_step(
    backend: TorchBackend, dialect: Dialect, assessment: Assessment, inputs: Mapping[str, Tensor], layout: Reading
) -> StockAnswer:
    """`inputs` are the stock model's, and `layout` says which of their tokens are which. It stops as early as we do."""
    model, length = backend.networks.backbone, len(layout.tokens)
    model.model.rope_deltas = None
    hidden = model.model(**inputs).last_hidden_state[0].float()
    features = backbone_features(
        replace(layout, projected=(hidden @ backend.heads.projection.to(hidden)).cpu().numpy())
    )
    residual = backend.run("focus", np.concatenate([features, dialect.direct_features(assessment)])[None])[0][0]
    places: list[Choices] = [dialect.choices(assessment, layout.grid)]

    def steer(module: object, given: object, embedded: Tensor) -> None:
        if embedded.shape[:2] == (1, length):
            embedded[0, -len(residual) :] += torch.from_numpy(residual).to(embedded)

    def is_settled(written: Tensor, scores: object, **unused: Any) -> Tensor:
        places.append(places[-1].after(int(written[0, -1])))
        return torch.tensor([places[-1].action is not None], device=written.device)

    with model.get_input_embeddings().register_forward_hook(steer):
        stock = model.generate(
            **inputs,
            max_new_tokens=_MAX_TOKENS + backend.config.method.reasoning,
            do_sample=False,
            repetition_penalty=1.0,
            prefix_allowed_tokens_fn=lambda *_: places[-1].allowed,
            stopping_criteria=[is_settled],
            output_logits=True,
            return_dict_in_generate=True,
        )
    action = places[-1].action
    assert action
    return StockAnswer(action, residual, stock.sequences[0, length:].tolist(), torch.cat(stock.logits).cpu().numpy())
