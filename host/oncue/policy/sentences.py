"""The sentence encoder, which judges meaning for the compact backbone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from cachetools import LRUCache
from tokenizers import Encoding

from oncue.backends.base import Backend, token_id
from oncue.mandarin import is_mandarin
from oncue_device.arrays import Floats, Ints

_MAX_TOKENS = 256
_BATCH, _SHORT_WORDS = 32, 3


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Of like lengths, since padding costs as much as words do."""
    ordered = sorted(texts, key=lambda text: (len(text.split()), len(text), text))
    for _, group in groupby(ordered, lambda text: len(text.split()) > _SHORT_WORDS):
        alike = list(group)
        yield from (alike[start : start + _BATCH] for start in range(0, len(alike), _BATCH))


class SentenceEncoder:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._tokenizer = backend.tokenizer("sentence")
        self._tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.enable_padding()
        self._blanks = {token_id(self._tokenizer, f"[{name}]") for name in ("CLS", "SEP", "PAD", "UNK")}
        self._vectors: LRUCache[str, Floats] = LRUCache(8192)

    def knows(self, word: str) -> bool:
        """Whether the word or its singular is common enough to have its own token; a misspelling has none."""
        return any(self._tokenizer.token_to_id(form) is not None for form in (word, word.removesuffix("s")))

    def token_states(self, texts: Sequence[str]) -> tuple[Floats, Ints, list[Encoding]]:
        """States [texts, tokens, width], with the padding mask and the tokens."""
        encodings = self._tokenizer.encode_batch(list(texts))
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        tokens = np.array([encoding.ids for encoding in encodings], np.int64)
        return self._backend.run("sentence", tokens, mask)[0], mask, encodings

    def embed(self, texts: Sequence[str]) -> Floats:
        """Unit vectors [texts, width]. A text that it cannot read gets zeros, or all such would seem alike."""
        vectors = {text: self._vectors[text] for text in texts if text in self._vectors}
        for batch in _batches(set(texts) - vectors.keys()):
            states, mask, encodings = self.token_states(["" if is_mandarin(text) else text for text in batch])
            sums = (states * mask[..., None].astype(np.float32)).sum(1)
            is_read = np.array([[not self._blanks.issuperset(encoding.ids)] for encoding in encodings])
            vectors.update(zip(batch, is_read * sums / np.linalg.norm(sums, axis=1, keepdims=True), strict=True))
        self._vectors.update(vectors)
        return np.stack([vectors[text] for text in texts])
