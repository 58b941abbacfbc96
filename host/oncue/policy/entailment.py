"""Whether some words imply a claim. Likeness alone cannot tell a dog among pets from a pear among apples."""

from collections.abc import Sequence
from functools import cached_property
from math import log

import numpy as np
from tokenizers import Tokenizer

from oncue.backends.base import Backend

_CLAIM = "They mention {}."
_CONTRADICTED, _ENTAILED = 0, 1  # among the model's three classes
_WORDS, _MAX_TOKENS = 16, 128


class Entailment:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = self._backend.tokenizer("entailment")  # which takes a third of a second
        tokenizer.encode_special_tokens = True
        tokenizer.enable_truncation(_MAX_TOKENS)
        return tokenizer

    def _classes(self, words: str, claim: str) -> list[float]:
        tokens = self._tokenizer.encode(words, claim).ids
        return [*map(float, self._backend.run("entailment", np.array([tokens], np.int64))[0][0])]

    def probability(self, topic: str, heard: Sequence[str]) -> float:
        return self._classes(" ".join(heard[-_WORDS:]), _CLAIM.format(topic))[_ENTAILED]

    def log_odds(self, words: str, claim: str) -> float:
        """That the words bear the claim out, rather than deny it."""
        classes = self._classes(words, claim)
        return log(classes[_ENTAILED] / classes[_CONTRADICTED])
