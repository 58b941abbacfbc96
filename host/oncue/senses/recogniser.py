"""Whisper on one stretch of audio, with an earlier transcript of it as a draft."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from string import punctuation
from typing import Literal

import numpy as np

from oncue.backends.base import Backend, token_id
from oncue.mandarin import WORD
from oncue.mel import HOP, log_mel
from oncue.spelling import plain_words
from oncue_device.arrays import SAMPLE_RATE, Floats

Language = Literal["en", "zh"]

_MAX_TOKENS_A_SECOND = 12  # faster than anyone speaks
_MAX_TOLD_TOKENS = 64
_SILENT_FRAMES = 30  # after the sound; the encoder supplies the rest of its 30 s
_MIN_MEAN_LOGPROB = -1.2  # under this, Whisper is guessing
_SURE_LOGPROB = -0.3  # of each of a word's tokens
_MIN_TOLD_LOGPROB = -0.3  # of what it was told to expect; under this, it has only been talked into it


def _repeats_itself(tokens: Sequence[int]) -> int:
    """How many tokens at the end only repeat those before, which Whisper can do without end on cut audio."""
    for length in range(1, 13):
        times = 5 if length < 3 else 3
        if list(tokens[-length * times :]) == list(tokens[-length:]) * times:
            return length * (times - 1)
    return 0


def _rest_of(earlier: list[int], tokens: list[int]) -> list[int]:
    """What followed these tokens in the earlier transcript. Most of it outlives a revision."""
    for length in (2, 1):
        ends = [end for end in range(length, len(earlier) + 1) if earlier[end - length : end] == tokens[-length:]]
        if ends and (length > 1 or any(abs(end - len(tokens)) <= 3 for end in ends)):
            return earlier[min(ends, key=lambda end: abs(end - len(tokens))) :]
    return earlier[len(tokens) :]


def no_past(audio: Sequence[Floats]) -> Floats:
    """The decoder's keys and values before its first token. They are shaped as the sound's are."""
    _, heads, _, width = audio[-1].shape
    return np.zeros((len(audio) - 1, heads, 0, width), np.float32)


@dataclass(frozen=True)
class Transcript:
    words: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = field(default=(), compare=False)  # of the tokens
    sure: tuple[bool, ...] = field(default=(), compare=False)  # of the words
    # The words of another pass over the same sound, which is told what to expect, if it is sure of that.
    told: Callable[[str], tuple[str, ...]] = field(default=lambda expected: (), compare=False)


class Recogniser:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._is_warm = backend, False
        self._filters = backend.table("mel_filters")
        self._tokenizer = backend.tokenizer("recogniser")
        self._tokenizer.encode_special_tokens = True  # a cue is text
        self._end = token_id(self._tokenizer, "<|endoftext|>")

    def warm_up(self) -> None:
        """A first pass is slow."""
        if not self._is_warm:
            self.transcribe(np.zeros(SAMPLE_RATE, np.float32))
            self._is_warm = True

    def transcribe(self, samples: Floats, draft: Sequence[int] = (), language: Language = "en") -> Transcript:
        """The greedy transcript. A draft makes it faster, and changes it only by rounding."""
        mel = log_mel(samples, self._filters, len(samples) // HOP + _SILENT_FRAMES)
        audio = self._backend.run("speech_encoder", mel[None])
        marks = ("startoftranscript", language, "transcribe", "notimestamps")
        opening = [token_id(self._tokenizer, f"<|{mark}|>") for mark in marks]
        limit = 4 + _MAX_TOKENS_A_SECOND * len(samples) // SAMPLE_RATE
        plain = self._decode(audio, opening, draft, limit)

        def told(expected: str) -> tuple[str, ...]:
            before = [token_id(self._tokenizer, "<|startofprev|>"), *self._tokens(expected)[:_MAX_TOLD_TOKENS]]
            second = self._decode(audio, before + opening, plain.tokens, limit)
            scored, words = zip(second.tokens, second.logprobs, strict=True), plain_words(expected)
            sureness = sum(score for new, score in scored if new not in plain.tokens and self._spells(new, words))
            return second.words if sureness >= _MIN_TOLD_LOGPROB else plain.words

        return replace(plain, told=told)

    def knows(self, word: str) -> bool:
        """Whether it has a token to itself, as a rare word or a made-up spelling has not."""
        bare = word.strip(punctuation).removesuffix("'s")
        return any(len(self._tokens(form)) == 1 for form in (bare, bare.lower(), bare.lower().removesuffix("s")))

    def _spells(self, token: int, words: Sequence[str]) -> bool:
        """Some part of one, in any case."""
        return any(part in word for part in plain_words(self._tokenizer.decode([token])) for word in words)

    def _tokens(self, text: str) -> list[int]:
        tokens: list[int] = self._tokenizer.encode(f" {text}", add_special_tokens=False).ids
        return tokens

    def _decode(self, audio: Sequence[Floats], opening: list[int], draft: Sequence[int], limit: int) -> Transcript:
        earlier, tokens = list(draft), list[int]()
        logprobs: list[float] = []
        past = no_past(audio)
        while True:
            past = past[:, :, : len(opening) + len(tokens) - 1]  # less what was drafted wrongly
            given = np.array([[*opening, *tokens, *draft][past.shape[2] :]], np.int64)
            rows = np.arange(given.shape[1] - len(draft) - 1, given.shape[1], dtype=np.int64)
            picks, scores, past = self._backend.run("speech_decoder", given, rows, past, *audio)
            for row, token in enumerate(picks.tolist()):
                if token == self._end or len(tokens) == limit:
                    return self._transcript(tokens, logprobs)
                tokens.append(token)
                logprobs.append(scores[row])
                if extra := _repeats_itself(tokens):
                    return self._transcript(tokens[:-extra], logprobs[:-extra])
                if row == len(draft) or token != draft[row]:
                    break
            draft = _rest_of(earlier, tokens)

    def _transcript(self, tokens: list[int], logprobs: list[float]) -> Transcript:
        is_guess = not tokens or np.mean(logprobs) < _MIN_MEAN_LOGPROB
        words = () if is_guess else self._words(tokens)
        doubts = [n for n, score in enumerate(logprobs) if score < _SURE_LOGPROB and self._words([tokens[n]])]
        doubted = {len(self._words(tokens[: n + 1])) - 1 for n in doubts}
        return Transcript(words, tuple(tokens), tuple(logprobs), tuple(n not in doubted for n in range(len(words))))

    def _words(self, tokens: list[int]) -> tuple[str, ...]:
        return tuple(word for word in WORD.findall(self._tokenizer.decode(tokens)) if any(map(str.isalnum, word)))
