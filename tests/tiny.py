"""Each family's real transformers classes and processor, at a tiny size and with random weights."""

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


def tokenizer():
    vocabulary = {character: number for number, character in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    roles = {"image": "<|image_pad|>", "video": "<|video_pad|>", "audio": "<|AUDIO|>", "vision_bos": "<|vision_start|>"}
    roles |= {"vision_eos": "<|vision_end|>", "audio_bos": "<|audio_bos|>", "audio_eos": "<|audio_eos|>"}
    named = {f"{role}_token": token for role, token in roles.items()}
    made = hf.Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>", extra_special_tokens=named)
    made.add_tokens(MARKERS)
    return made


def save(family, folder, seed=0):
    words = tokenizer()
    ids = {token: words.convert_tokens_to_ids(token) for token in MARKERS}
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "mrope_section": [2, 3, 3]}
    text = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    text |= {"num_key_value_heads": 1, "vocab_size": len(words), "rope_parameters": rope, "initializer_range": 0.3}
    text |= {"bos_token_id": None, "eos_token_id": words.eos_token_id}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    marks = {"vision_start_token_id": ids["<|vision_start|>"], "vision_end_token_id": ids["<|vision_end|>"]}
    media = {"image_token_id": ids["<|image_pad|>"], "video_token_id": ids["<|video_pad|>"]}
    parts = {"tokenizer": words, "chat_template": CHAT}
    parts |= {"image_processor": hf.Qwen2VLImageProcessor(), "video_processor": hf.Qwen2VLVideoProcessor()}
    torch.manual_seed(seed)
    if family == "qwen2_5_omni":
        audio = {
            "encoder_layers": 1,
            "encoder_attention_heads": 2,
            "encoder_ffn_dim": 32,
            "d_model": 32,
            "output_dim": 32,
        }
        heard = {"audio_token_index": ids["<|AUDIO|>"], "audio_start_token_id": ids["<|audio_bos|>"]}
        media = {name.replace("_id", "_index"): value for name, value in media.items()}
        config = hf.Qwen2_5OmniThinkerConfig(
            audio_config=audio, vision_config=vision, text_config=text, **marks, **media, **heard
        )
        model = hf.Qwen2_5OmniThinkerForConditionalGeneration(config)
        processor = hf.Qwen2_5OmniProcessor(**parts, feature_extractor=hf.WhisperFeatureExtractor(feature_size=128))
    elif family == "qwen2_5_vl":
        config = hf.Qwen2_5_VLConfig(text_config=text, vision_config=vision, **marks, **media)
        model, processor = hf.Qwen2_5_VLForConditionalGeneration(config), hf.Qwen2_5_VLProcessor(**parts)
    else:
        vision |= {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 64}
        config = hf.Qwen3VLConfig(text_config=text | {"head_dim": 16}, vision_config=vision, **marks, **media)
        parts |= {
            "image_processor": hf.Qwen2VLImageProcessor(patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3),
            "video_processor": hf.Qwen3VLVideoProcessor(),
        }
        model, processor = hf.Qwen3VLForConditionalGeneration(config), hf.Qwen3VLProcessor(**parts)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
