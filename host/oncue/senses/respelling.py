"""A second opinion on a rare cue that Whisper may have garbled, from a pass that has been told the cue.

Told the cue, Whisper also hears it in noise, and in ordinary words that are near it. So that pass can only replace
words that are already spelt half like the cue, and of which one is unknown to Whisper.
"""

from collections.abc import Callable, Sequence

from rapidfuzz.distance.Indel import normalized_similarity

from oncue.senses.recogniser import Transcript
from oncue.spelling import aligned, holds, plain_words

_HALF_LIKE = 0.5
_MIN_LETTERS = 5  # a shorter word is half like too many others

Words = tuple[str, ...]


def _is_half_like(first: str, second: str) -> bool:
    return normalized_similarity(*("".join(plain_words(text)) for text in (first, second))) >= _HALF_LIKE


class Respeller:
    def __init__(self, cues: Sequence[str], knows: Callable[[str], bool]) -> None:
        self._knows = knows
        self._awaited = {word for cue in cues for word in plain_words(cue)}
        rare = {cue: [word for word in cue.split() if len(word) >= _MIN_LETTERS and not knows(word)] for cue in cues}
        self._rare_words = {cue: words for cue, words in rare.items() if words}
        self._cleared = set[tuple[str, Words]]()  # suspects that a told pass has not taken for the cue

    def forget(self) -> None:
        """For new sound, in which the same spelling may be another word."""
        self._cleared.clear()

    def words(self, transcript: Transcript, is_cut_off: bool) -> Words:
        """`is_cut_off` leaves the last word alone, since the start of any word could be completed as a cue."""
        words = transcript.words
        for cue in self._rare_words:
            whole = words[: len(words) - is_cut_off]
            suspects = {at for at, word in enumerate(whole) if self._is_suspect(word, cue)}
            if suspects and not holds(words, cue):
                second = _with_cue(words, transcript.told(cue), cue, suspects, len(whole))
                if second is None:  # but one beside a cut-off word may have failed for that word's sake
                    self._cleared |= {(cue, plain_words(words[at])) for at in suspects if at + is_cut_off < len(whole)}
                words = second or words
        return words

    def _is_suspect(self, word: str, cue: str) -> bool:
        if self._awaited.issuperset(plain_words(word)) or (cue, plain_words(word)) in self._cleared:
            return False
        return any(_is_half_like(word, rare) for rare in self._rare_words[cue]) and not self._knows(word)


def _with_cue(words: Words, told: Words, cue: str, suspects: set[int], whole: int) -> Words | None:
    for _, start, stop, at, end in aligned(words, told).get_opcodes():
        changed = (*words[:start], *told[at:end], *words[stop:])
        is_short = max(stop - start, end - at) <= len(cue.split()) + 2
        is_like = is_short and _is_half_like(" ".join(words[start:stop]), " ".join(told[at:end]))
        if is_like and stop <= whole and suspects & {*range(start, stop)} and holds(changed, cue):
            return changed
    return None
