"""Telling a checkpoint's family from its configuration, without loading it."""

import json
from dataclasses import dataclass
from pathlib import Path

from oncue.families import Family, all_families, family_of
from oncue_device.errors import InputError


@dataclass(frozen=True)
class Checkpoint:
    source: str  # a folder, or an id on huggingface.co
    family: Family
    width: int

    @property
    def model_type(self) -> str:
        return self.family.model_types[0]

    @property
    def identity(self) -> object:
        """Changes when its files do."""
        folder = _config_file(self.source).parent.resolve()
        return folder, [
            (path.name, path.stat().st_mtime_ns)
            for path in sorted(folder.glob("*.safetensors"))
            if Path(self.source).exists()
        ]

    @classmethod
    def find(cls, source: str) -> "Checkpoint":
        known = ", ".join(family.model_types[0] for family in all_families())
        choices = (
            f"Use --model compact, a bundle from `agent export`, or the folder or Hugging Face id of one of: {known}."
        )
        try:
            config = json.loads(_config_file(source).read_text("utf-8-sig"))
            family = family_of(config["model_type"])
            if family is None:
                raise InputError(f"{source} is a {config['model_type']} model. {choices}")
            if "quantization_config" in config:
                raise InputError(f"{source} is quantised. Give the model that it was made from, or serve it.")
            thinker = config.get("thinker_config", config)
            return cls(source, family, thinker.get("text_config", thinker)["hidden_size"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot find the model {source!r}. {choices}") from error


def _config_file(source: str) -> Path:
    if Path(source).exists() or source.count("/") != 1:
        return Path(source, "config.json")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "config.json"))
    except OSError as error:
        raise InputError(
            f"Cannot find the model {source!r} here, or fetch it from huggingface.co. Check its name and the network, "
            "or give its folder."
        ) from error
