"""The compact model's decoder on llama.cpp's server, in 8 bits."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from oncue import compact
from oncue.staging import staged_file
from oncue_device.errors import OnCueError
from oncue_device.folders import cache_folder
from oncue_device.link import poll
from oncue_tools.rig import free_port

SERVER = "llama-server"
_START_S = 60.0
_CHAT = (
    "<|im_start|>{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}<end_of_utterance>\n{% endfor %}"
    "Assistant:"
)


def _write_gguf(path: Path) -> None:
    import gguf

    from oncue.backends.networks import Networks

    networks, file = Networks(), gguf.GGUFWriter(path, "llama")
    config, tokenizer = networks.decoder.config, networks.tokenizer("backbone")
    file.add_block_count(config.num_hidden_layers)
    file.add_context_length(config.max_position_embeddings)
    file.add_embedding_length(config.hidden_size)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(config.rope_parameters["rope_theta"])
    tokens, added = [*map(tokenizer.id_to_token, range(config.vocab_size))], tokenizer.get_added_tokens_decoder()
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list([str(token) for token in tokens])
    file.add_token_types([gguf.TokenType.CONTROL if n in added else gguf.TokenType.NORMAL for n in range(len(tokens))])
    file.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]])
    file.add_eos_token_id(tokens.index("<end_of_utterance>"))
    file.add_add_bos_token(False)
    file.add_chat_template(_CHAT)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    weights: dict[str, Any] = {f"model.{name}": weight for name, weight in networks.decoder.model.state_dict().items()}
    for name, weight in (weights | {"lm_head.weight": networks.output_head}).items():
        values, sort = weight.numpy(), gguf.GGMLQuantizationType.Q8_0 if weight.ndim > 1 else None
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbouring values, where transformers turns halves
            values = values.reshape(-1, 2, config.head_dim // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        stored = values if sort is None else gguf.quantize(values, sort)
        file.add_tensor(str(names.get_name(name, (".weight",))), stored, raw_dtype=sort)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


@contextmanager
def llama_server(*options: str) -> Iterator[str]:
    """Its address."""
    path, port = cache_folder() / "peers" / f"{compact.BACKBONE.replace('/', '-')}.gguf", free_port()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged_file(path) as unfinished:
            _write_gguf(unfinished)
    command = [SERVER, "--model", str(path), "--host", "127.0.0.1", "--port", str(port), "-c", "4096", "-np", "1"]
    with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:

        def is_ready() -> bool | None:
            with suppress(OSError):
                (connection := HTTPConnection("127.0.0.1", port)).request("GET", "/health")
                return connection.getresponse().status == 200 or None
            return None if server.poll() is None else False

        try:
            if not poll(is_ready, _START_S):
                raise OnCueError(f"{SERVER} did not start. Run it on {path} to see why.")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
