"""When each word of a known transcript is spoken, by forced alignment with wav2vec 2.0.

Run as a child process, so that torch stays out of the one being measured: it reads a JSON list of
[path, words] on stdin, and prints each word's [start, end] in seconds.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from oncue.media import read_audio
from oncue_device.arrays import SAMPLE_RATE, Floats

_MODEL = "facebook/wav2vec2-base-960h"
_FRAME_S = 0.02


def _best_path(scores: Floats, letters: list[int], blank: int) -> np.typing.NDArray[np.int64]:
    """Viterbi over CTC's states. For each frame, its state: letter n is 2n + 1, and blanks are even."""
    states = np.full(2 * len(letters) + 1, blank)
    states[1::2] = letters
    may_skip = (states != blank) & (states != np.roll(states, 2))
    best = np.where(np.arange(len(states)) < 2, scores[0, states], -np.inf)
    moves = []
    for frame in scores[1:]:
        padded = np.concatenate([[-np.inf] * 2, best])
        options = np.stack([best, padded[1:-1], np.where(may_skip, padded[:-2], -np.inf)])
        moves.append(options.argmax(0))
        best = options.max(0) + frame[states]
    path = [len(states) - 2 + int(best[-2:].argmax())]
    for move in reversed(moves):
        path.append(path[-1] - move[path[-1]])
    return np.array(path[::-1])


def main() -> None:
    processor, model = Wav2Vec2Processor.from_pretrained(_MODEL), Wav2Vec2ForCTC.from_pretrained(_MODEL)
    alphabet, results = processor.tokenizer.get_vocab(), []
    for path, words in json.load(sys.stdin):
        inputs = processor(audio=read_audio(Path(path)), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.no_grad():
            scores = model(inputs.input_values).logits[0].log_softmax(-1).numpy()
        letters = [alphabet.get(letter.upper(), alphabet["<unk>"]) for letter in "|".join(words)]
        states, first, times = _best_path(scores, letters, alphabet["<pad>"]), 0, []
        for word in words:
            frames = np.flatnonzero((states > 2 * first) & (states < 2 * (first + len(word))))
            times.append([frames[0] * _FRAME_S, (frames[-1] + 1) * _FRAME_S])
            first += len(word) + 1
        results.append(times)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
