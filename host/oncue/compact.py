"""The parts of the `compact` model, and the sizes that it runs them at."""

from pathlib import Path

NAME = "compact"
BACKBONE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
RECOGNISER = "openai/whisper-base"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
SENTENCE_WIDTH = 384
ENTAILMENT = "cross-encoder/nli-deberta-v3-xsmall"
SHIPPED_ADAPTER = Path(__file__).parent / "assets" / "compact.safetensors"

# This backbone takes positions from the element list, not from pixels, so small tiles cost it little.
SCREEN_TILE = 256
CLIP_TILE = 128
CLIP_FRAMES = 2
