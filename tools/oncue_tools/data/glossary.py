"""Makes the shipped glossary from its text."""

import numpy as np
from numpy.typing import NDArray

from oncue.models import Model
from oncue.policy.glossary import FILE
from oncue.policy.sentences import SentenceEncoder
from oncue_tools.corpus.vocabulary import read_corpus


def encode(entries: dict[str, list[str]], encoder: SentenceEncoder) -> NDArray[np.int8]:
    purposes = [encoder.embed(requests).mean(0) for requests in entries.values()]
    vectors = np.stack([encoder.embed(list(entries)), purposes])
    return np.asarray(np.round(127 * vectors / abs(vectors).max(-1, keepdims=True)), np.int8)


if __name__ == "__main__":
    np.save(FILE, encode(read_corpus("glossary"), SentenceEncoder(Model.choose().load(print))))
