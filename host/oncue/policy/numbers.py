"""Ordinals and durations, as goals write them."""

import re
from functools import cache
from itertools import combinations_with_replacement

from oncue.mandarin import WORD
from oncue.spelling import plain_words

LAST = -1
_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_UNITS |= {"秒": 1, "秒钟": 1, "分钟": 60, "小时": 3600}


@cache
def _values(suffix: str) -> dict[tuple[str, ...], int]:
    return {plain_words(f"{number}{suffix}"): number for number in range(1, 100)}


def ordinal(text: str) -> int | None:
    words = plain_words(text)
    return LAST if words == ("last",) else _values("th").get(words)


def duration_s(text: str) -> float | None:
    """Of "90 seconds", "2m 30s", "two minutes" or "half an hour". None for anything vaguer."""
    total, amount = 0.0, list[str]()
    text = re.sub(r"(\w+) (\w+) and a half$", r"\1 and a half \2", text)
    for word in re.findall(r"\d{1,6}(?:\.\d{1,3})?|[^\W\d_]+|:", text.lower()):
        if unit := _UNITS.get(word) or _UNITS.get(word.removesuffix("s") if len(word) > 2 else ""):
            count = _amount(tuple(amount))
            if count is None:
                return None
            total, amount = total + count * unit, []
        elif word != "and":
            amount.append(word)
    return None if amount or not total else total


def duration_around(part: str, text: str) -> str | None:
    """The longest in `text` that holds `part`, since the tagger may take only the "seconds" of "1.5 seconds"."""
    ends = combinations_with_replacement(WORD.finditer(text), 2)
    spans = (text[first.start() : last.end()].rstrip(",.;:!?，。") for first, last in ends)
    whole = (span.removesuffix(" and") for span in (part, *spans) if part in span and duration_s(span))
    return max(whole, key=len, default=None)


def _amount(words: tuple[str, ...]) -> float | None:
    if words[1:][-2:] == ("a", "half"):
        return (whole := _amount(words[:-2])) and whole + 0.5
    if len(words) == 1 and words[0][0].isdecimal():
        return float(words[0])
    return {("a",): 1, ("an",): 1, ("half", "a"): 0.5, ("half", "an"): 0.5}.get(words) or _values("").get(words)
