"""Each family's real transformers classes and processor, with random weights. Tests use them at a tiny size.

On a GPU, these compare them with `generate` at the size of the published 7B or 8B, and time one:

    ONCUE_FULL_SIZE=1 pytest tests/test_families.py -k stock_generate
    python tests/tiny.py qwen2_5_omni omni-7b tokenizer.json && agent bench backbone --model omni-7b

The timing takes Qwen's own tokenizer.json. The tests' token for each byte would cost `generate` more than us.
"""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from tokenizers import pre_tokenizers

MARKERS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
MARKERS += ["<|audio_bos|>", "<|audio_eos|>", "<|AUDIO|>", "<tool_call>", "</tool_call>"]
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for c in m.content %}"
    "{% if c.type == 'text' %}{{ c.text }}{% elif c.type == 'audio' %}<|audio_bos|><|AUDIO|><|audio_eos|>"
    "{% else %}<|vision_start|><|{{ c.type }}_pad|><|vision_end|>{% endif %}{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
FAMILIES = ("qwen2_5_omni", "qwen2_5_vl", "qwen3_vl")


def tokenizer(file=None):
    vocabulary = {character: number for number, character in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    model = json.loads(Path(file).read_bytes())["model"] if file else {"vocab": vocabulary, "merges": []}
    vocabulary, merges = model["vocab"], [*map(tuple, model["merges"])]
    roles = {"image": "<|image_pad|>", "video": "<|video_pad|>", "audio": "<|AUDIO|>", "vision_bos": "<|vision_start|>"}
    roles |= {"vision_eos": "<|vision_end|>", "audio_bos": "<|audio_bos|>", "audio_eos": "<|audio_eos|>"}
    named = {f"{role}_token": token for role, token in roles.items()}
    made = hf.Qwen2Tokenizer(vocab=vocabulary, merges=merges, eos_token="<|im_end|>", extra_special_tokens=named)
    made.add_tokens(MARKERS)
    return made


def sizes(family, full_size):
    """Of the decoder, its rotary sections, the vision encoder and the audio encoder."""
    text, sections, vision, audio = (32, 64, 2, 2, 1), [2, 3, 3], (2, 32, 32, 2), (1, 32, 32, 2)
    if full_size:
        text, sections, vision = (3584, 18944, 28, 28, 4), [16, 24, 24], (32, 1280, 3420, 16)
        audio = (32, 1280, 5120, 20)
    if full_size and family == "qwen3_vl":
        text, sections, vision = (4096, 12288, 36, 32, 8), [24, 20, 20], (27, 1152, 4304, 16)
    text_names = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
    vision_names = ("depth", "hidden_size", "intermediate_size", "num_heads", "out_hidden_size")
    audio_names = ("encoder_layers", "d_model", "encoder_ffn_dim", "encoder_attention_heads", "output_dim")
    return (
        dict(zip(text_names, text, strict=True)),
        sections,
        dict(zip(vision_names, (*vision, text[0]), strict=True)),
        dict(zip(audio_names, (*audio, text[0]), strict=True)),
    )


def build(family, full_size=False, vocabulary=None):
    words, (text, sections, vision, audio) = tokenizer(vocabulary), sizes(family, full_size)
    ids = {token: words.convert_tokens_to_ids(token) for token in MARKERS}
    text |= {"vocab_size": 152_064} if full_size else {"vocab_size": len(words), "initializer_range": 0.3}
    text |= {"rope_parameters": {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": sections}}
    text |= {"bos_token_id": None, "eos_token_id": words.eos_token_id}
    marks = {"vision_start_token_id": ids["<|vision_start|>"], "vision_end_token_id": ids["<|vision_end|>"]}
    media = {"image_token_id": ids["<|image_pad|>"], "video_token_id": ids["<|video_pad|>"]}
    parts = {"tokenizer": words, "chat_template": CHAT}
    parts |= {"image_processor": hf.Qwen2VLImageProcessor(), "video_processor": hf.Qwen2VLVideoProcessor()}
    if family == "qwen2_5_omni":
        heard = {"audio_token_index": ids["<|AUDIO|>"], "audio_start_token_id": ids["<|audio_bos|>"]}
        media = {name.replace("_id", "_index"): value for name, value in media.items()}
        config = hf.Qwen2_5OmniThinkerConfig(
            audio_config=audio, vision_config=vision, text_config=text, **marks, **media, **heard
        )
        extractor = hf.WhisperFeatureExtractor(feature_size=128, chunk_length=300 if full_size else 30)
        processor = hf.Qwen2_5OmniProcessor(**parts, feature_extractor=extractor)
        return hf.Qwen2_5OmniThinkerForConditionalGeneration(config), processor
    if family == "qwen2_5_vl":
        config = hf.Qwen2_5_VLConfig(text_config=text, vision_config=vision, **marks, **media)
        return hf.Qwen2_5_VLForConditionalGeneration(config), hf.Qwen2_5_VLProcessor(**parts)
    vision |= {} if full_size else {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 64}
    config = hf.Qwen3VLConfig(
        text_config=text | {"head_dim": 2 * sum(sections)}, vision_config=vision, **marks, **media
    )
    parts |= {
        "image_processor": hf.Qwen2VLImageProcessor(patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3),
        "video_processor": hf.Qwen3VLVideoProcessor(),
    }
    return hf.Qwen3VLForConditionalGeneration(config), hf.Qwen3VLProcessor(**parts)


def save(family, folder, seed=0, full_size=False, vocabulary=None):
    torch.manual_seed(seed)
    with torch.device("cuda" if full_size else "cpu"):
        model, processor = build(family, full_size, vocabulary)
    model.to(torch.bfloat16 if full_size else torch.float32).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


if __name__ == "__main__":
    save(*sys.argv[1:3], full_size=True, vocabulary=sys.argv[3])
