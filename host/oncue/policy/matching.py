"""Evidence that a cue occurs in some words. These are measurements; the adapter decides what is enough."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jellyfish import metaphone
from rapidfuzz.distance.Indel import normalized_similarity as alike

from oncue import mandarin
from oncue.backends.base import Backend
from oncue.policy.entailment import Entailment
from oncue.policy.sentences import SentenceEncoder
from oncue.spelling import plain_words, stem

SCALES = ((1, 2, 3), (6,), (12,))  # window lengths, in words
_WORTH_JUDGING = 3.5  # a passage's surprise, under which the slow entailment model is not asked
_ALLUDES = 6.4  # that surprise, plus the log-odds of entailment, which must be likelier than not in any case
_SYNONYM, _UNRELATED, _SPELT_LIKE = 0.7, 0.35, 0.7


class Match(NamedTuple):
    """The closest occurrence of a cue that ends in the new words."""

    same_letters: float = 0
    same_but_plural: float = 0
    same_stems: float = 0
    same_sound: float = 0
    spelling: float = 0
    worst_word: float = 0  # spelling of the cue's least matched word: low for another name with one word shared
    last_word: float = 0  # low while a phrase is unfinished
    unfinished: float = 0  # the words end on the start of the cue
    coverage: float = 0  # the share of the cue's words heard nearby, in any order
    heard_is_common: float = 0  # what differs is an ordinary word, so probably no mishearing
    cue_is_common: float = 0
    cue_words: float = 0
    cue_letters: float = 0
    meaning: float = 0  # cosine of the closest short window
    beyond_part: float = 0  # how much of that the cue's own words do not explain: none for "rice" in "fried rice"
    surprise: float = 0  # cosines in deviations above background speech, averaged over the scales
    passage: float = 0  # the same over the long windows alone, where other words for a topic show
    entailment: float = 0  # the probability that the passage brings up the topic

    def is_near(self, is_topic: bool) -> bool:
        """Whether other words, or a mishearing, may stand for the cue."""
        is_related = self.meaning >= _UNRELATED
        is_other_topic = is_topic and self.heard_is_common and self.cue_is_common and not is_related
        is_sound_alike = self.same_sound and not is_other_topic  # as "patients" is for "patents"
        is_spelt_like = self.spelling >= _SPELT_LIKE and is_related  # "custard" is nearly "mustard"
        is_alluded_to = self.entailment >= 1 / (1 + math.exp(min(self.passage, _ALLUDES) - _ALLUDES))
        return bool(self.meaning >= _SYNONYM or is_sound_alike or is_spelt_like or is_alluded_to)


def _plural(word: str, other: str) -> bool:
    return other in (word + "s", word + "es") or (word.endswith("y") and other == word[:-1] + "ies")


class Matcher:
    def __init__(self, encoder: SentenceEncoder, backend: Backend) -> None:
        self._encoder, self.entailment = encoder, Entailment(backend)
        background = backend.table("background")  # for each scale, the mean and covariance of ordinary speech
        self._means, self._covariances = background[:, 0], background[:, 1:]

    def match(self, cue: str, words: Sequence[str], new: int, is_topic: bool = False) -> Match:
        if mandarin.is_mandarin(cue):  # said or not, and measured in its Latin spelling
            spelt = re.sub("[^a-z]", "", "".join(mandarin.syllables(cue)).lower())
            return self.match(spelt, [spelt], 1) if mandarin.ends_in(cue, words, new) else Match()
        wanted = plain_words(cue)
        split = len(words) - new
        old, fresh = (tuple(p for word in part for p in plain_words(word)) for part in (words[:split], words[split:]))
        if not wanted or not fresh:
            return Match()
        heard = old + fresh
        ends = range(len(old) + 1, len(heard) + 1)
        # Recognisers join and split words freely, so windows a little shorter and longer count too.
        lengths = range(max(1, len(wanted) - 2), len(wanted) + 3)
        windows = [heard[end - length : end] for end in ends for length in lengths if length <= end] or [heard]
        letters, stems = "".join(wanted), [stem(word) for word in wanted]
        spellings = {window: "".join(window) for window in windows}
        closest = max(windows, key=lambda window: alike(letters, spellings[window]))
        telling = {stem(word) for word in wanted if len(word) > 2} or set(stems)
        nearby = [{stem(word) for word in heard[max(0, end - len(wanted) - 2) : end]} for end in ends]
        part = [word for word in wanted if any(stem(word) in near for near in nearby)]
        meaning, beyond_part, surprise, passage = self._meaning(wanted, part, heard, ends)
        same_stems = any([stem(word) for word in window] == stems for window in windows)
        # So few words are no passage: one word's likeness would be scored as a whole sentence's.
        is_in_doubt = is_topic and len(heard) >= SCALES[1][0] and passage >= _WORTH_JUDGING and not same_stems
        return Match(
            same_letters=letters in spellings.values(),
            same_but_plural=any(_plural(letters, s) or _plural(s, letters) for s in spellings.values()),
            same_stems=same_stems,
            same_sound=metaphone(letters) == metaphone(spellings[closest]) != "",
            spelling=alike(letters, spellings[closest]),
            worst_word=min(max(alike(word, other) for other in closest) for word in wanted),
            last_word=alike(wanted[-1], spellings[closest][-len(wanted[-1]) :]),
            unfinished=any(heard[-count:] == wanted[:count] for count in range(1, len(wanted))),
            coverage=max(len(telling & near) for near in nearby) / len(telling),
            heard_is_common=all(self._encoder.knows(word) for word in closest if word not in wanted),
            cue_is_common=all(self._encoder.knows(word) for word in wanted if word not in closest),
            cue_words=len(wanted),
            cue_letters=len(letters),
            meaning=meaning,
            beyond_part=beyond_part,
            surprise=surprise,
            passage=passage,
            entailment=self.entailment.probability(cue, heard) if is_in_doubt else 0,
        )

    def _meaning(self, wanted: Sequence[str], part: Sequence[str], heard: Sequence[str], ends: range) -> list[float]:
        # Long windows barely differ from one word to the next, so only the latest is read.
        scales = [
            [" ".join(heard[max(0, end - n) : end]) for n in lengths for end in (ends[-1:] if n > 3 else ends)]
            for lengths in SCALES
        ]
        vectors = self._encoder.embed([" ".join(wanted), *(text for scale in scales for text in scale)])
        cosines = np.split(vectors[1:] @ vectors[0], np.cumsum([len(scale) for scale in scales[:-1]]))
        best = np.array([scale.max() for scale in cosines])
        surprises = (best - self._means @ vectors[0]) / (
            np.sqrt(abs(self._covariances @ vectors[0] @ vectors[0])) + 1e-3
        )
        explained = self._encoder.embed([" ".join(part)])[0] @ vectors[0] if 0 < len(part) < len(wanted) else 0
        return [best[0], best[0] - explained, surprises.mean(), surprises[1:].mean()]
