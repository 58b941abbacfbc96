"""A family's checkpoint in PyTorch: on CUDA in bfloat16 where there is a GPU. Its helpers are the compact model's."""

import hashlib
import os
import threading
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import torch
import transformers
from transformers.video_utils import VideoMetadata

from oncue.backends.base import Cache, Prefill, Turn
from oncue.backends.networks import Decoder, Networks, frozen, keys_and_values
from oncue.backends.packed import packed_attention
from oncue.families import FRAMES_A_SECOND, Medium
from oncue.families.checkpoints import Checkpoint
from oncue.mel import HOP
from oncue_device.arrays import Floats
from oncue_device.errors import InputError

_SPARE_MEL_FRAMES = 4  # of silence, as far as the last frames look ahead. The stock padding is to five minutes.


class NativeNetworks(Networks):
    def __init__(self, checkpoint: Checkpoint) -> None:
        if find_spec("torchvision") is None:
            raise InputError(f"{checkpoint.source} needs torchvision. Install OnCue's `qwen` extra.")
        self.checkpoint, self.sources = checkpoint, {**Networks.sources, "backbone": checkpoint.source}
        self.family = checkpoint.family
        self._prefilling = threading.Lock()  # the model keeps a prompt's positions on itself, and phones may share it

    @cached_property
    def backbone(self) -> Any:
        on_gpu = {"dtype": torch.bfloat16, "device_map": f"cuda:{os.environ.get('LOCAL_RANK', 0)}"}
        kind, source = getattr(transformers, self.checkpoint.family.model_class), self.checkpoint.source
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length, and every prompt has its own
        try:
            return frozen(kind, source, **(on_gpu if torch.cuda.is_available() else {}))
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot load {source} ({str(error).partition('. ')[0]}). Check its files and the free memory."
            ) from error

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.backbone.model.language_model)

    @cached_property
    def processor(self) -> Any:
        try:
            return transformers.AutoProcessor.from_pretrained(self.checkpoint.source)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.checkpoint.source} lacks its processor's files. Copy the whole model.") from error

    @cached_property
    def fingerprint(self) -> str:
        """Tells one set of weights from another of the same shape, whatever precision they are loaded in."""
        weights = self.decoder.model.layers[-1].mlp.down_proj.weight[:8].to("cpu", torch.bfloat16).float()
        return hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16]

    @property
    def token_side(self) -> int:
        return int(self.processor.image_processor.patch_size * self.processor.image_processor.merge_size)

    @property
    def end(self) -> int:
        return int(self.processor.tokenizer.eos_token_id)

    @property
    def pads(self) -> dict[Medium, int]:
        media: list[Medium] = ["image", "video", "audio"] if self.family.hears else ["image", "video"]
        return {medium: getattr(self.processor, f"{medium}_token_id") for medium in media}

    def text(self, turn: Turn) -> str:
        content = [{"type": sort, "text": part} if sort == "text" else {"type": sort} for sort, part in turn.parts]
        messages = [
            {"role": "system", "content": [{"type": "text", "text": turn.system}]},
            {"role": "user", "content": content},
        ]
        text = str(self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        return text + "\n</think>\n\n" * text.endswith("<think>\n")  # a Thinking model's answer starts after that

    def inputs(self, turn: Turn, is_stock: bool = True) -> Any:
        """The processor's. Unlike a stock call, ours prepares pictures on the model's device, and pads sound little."""
        names = {"image": "images", "video": "videos", "audio": "audio"}
        media = {names[sort]: [p for s, p in turn.parts if s == sort] for sort, _ in turn.parts if sort != "text"}
        pictures = {"do_resize": False} | ({} if is_stock else {"device": self.backbone.device})
        options: dict[str, Any] = {"images_kwargs": pictures}
        if not is_stock and (sounds := media.get("audio")):
            options["audio_kwargs"] = {"max_length": (max(map(len, sounds)) // HOP + _SPARE_MEL_FRAMES) * HOP}
        if clips := media.get("videos"):
            timings = [VideoMetadata(len(c), FRAMES_A_SECOND, frames_indices=list(range(len(c)))) for c in clips]
            options["videos_kwargs"] = pictures | {"do_sample_frames": False, "video_metadata": timings}
        inputs = self.processor(text=[self.text(turn)], **media, **options, return_tensors="pt")
        return inputs.to(self.backbone.device, self.backbone.dtype)

    @torch.no_grad()
    def prefill(self, turn: Turn, projection: Floats) -> Prefill:
        """The stock forward pass, so that media and their positions are handled as the checkpoint expects."""
        model, inputs, given = self.backbone.model, self.inputs(turn, is_stock=False), dict[str, Any]()
        on_call = partial(self.decoder.model.register_forward_pre_hook, with_kwargs=True)
        with self._prefilling, packed_attention(model), on_call(lambda _, __, named: given.update(named)):
            model.rope_deltas = None
            output = model(**inputs, use_cache=True)
            shift = 0 if model.rope_deltas is None else int(model.rope_deltas.item())
        return Prefill(
            inputs["input_ids"][0].tolist(),
            (output.last_hidden_state[0].float() @ torch.from_numpy(projection).to(model.device)).cpu().numpy(),
            Cache(keys_and_values(output.cache), shift),
            given | {"cache": None},
        )
