"""Words in a form where a goal's spelling and the recogniser's can be compared."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import snowballstemmer
from num2words import num2words

_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay"}
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
_NUMBER = re.compile(r"(\d{1,12})(st|nd|rd|th)?")
_YEARS = range(1100, 2100)


@lru_cache(8192)
def plain_words(text: str) -> tuple[str, ...]:
    """Lower case, with no accents or punctuation, and numbers spelled out."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    letters = re.sub(r"([$€£])(\d(?:[\d.,]*\d)?)", lambda found: f"{found[2]} {_CURRENCIES[found[1]]} ", letters)
    letters = re.sub(r"['\u2019]|(?<=\d),(?=\d{3})", "", letters).replace("&", " and ").replace("%", " percent")
    return tuple(part for word in re.findall(r"[^\W_]+", letters) for part in _spoken(word))


def _spoken(word: str) -> list[str]:
    number = _NUMBER.fullmatch(word)
    if number is None:
        return [_TITLES.get(word, word)]
    value = int(number[1])
    form = "ordinal" if number[2] else "year" if value in _YEARS else "cardinal"
    return re.findall(r"\w+", num2words(value, to=form))


@lru_cache(8192)
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))  # a stemmer cannot be shared between threads


def holds(words: Sequence[str], phrase: str) -> bool:
    """In any inflection."""
    wanted, heard = (" ".join(map(stem, plain_words(text))) for text in (phrase, " ".join(words)))
    return f" {wanted} " in f" {heard} "


def may_end_among(phrases: Sequence[str], words: Sequence[str]) -> bool:
    """Whether the words hold the last word of any phrase, in any inflection."""
    endings = {stem(word) for phrase in phrases for word in plain_words(phrase)[-1:]}
    return any(stem(part) in endings for word in words for part in plain_words(word))


def aligned(before: Sequence[str], after: Sequence[str]) -> SequenceMatcher[tuple[str, ...]]:
    return SequenceMatcher(None, [*map(plain_words, before)], [*map(plain_words, after)], autojunk=False)
