"""Trained weights inside the decoder: LoRA's, or the layers' own."""

from torch import Tensor, nn

from oncue.adapter import Tuning
from oncue.backends.networks import Decoder
from oncue_device.errors import InputError


def tune(decoder: Decoder, tuning: Tuning, stored: dict[str, Tensor]) -> dict[str, nn.Parameter]:
    """Gives the decoder such weights, the `stored` ones if there are any, and returns them by name."""
    layers = decoder.model.layers
    if tuning.lora_rank:
        from peft import LoraConfig, inject_adapter_in_model

        linear = {name.rpartition(".")[2] for name, part in layers.named_modules() if isinstance(part, nn.Linear)}
        settings = LoraConfig(r=tuning.lora_rank, lora_alpha=2 * tuning.lora_rank, target_modules=sorted(linear))
        inject_adapter_in_model(settings, layers)
    weights = {name: part for name, part in layers.named_parameters() if "lora_" in name or not tuning.lora_rank}
    if stored and stored.keys() != weights.keys():
        raise InputError("The adapter's decoder weights do not fit this model. Train one for it.")
    layers.load_state_dict(stored, strict=False)
    layers.eval().requires_grad_(False)
    return weights


def merge(decoder: Decoder) -> None:
    """Folds LoRA's weights into the layers', so that they cost nothing."""
    from peft.tuners.lora import LoraLayer

    for name, part in list(decoder.model.layers.named_modules()):
        if isinstance(part, LoraLayer):
            part.merge()
            decoder.model.layers.set_submodule(name, part.get_base_layer())
