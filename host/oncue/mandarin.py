"""Mandarin, which has no spaces and which the sentence encoder cannot read. It goes by characters and their sounds."""

import re
from collections.abc import Sequence

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
_CHARACTER = re.compile(f"[{HAN}]")
WORD = re.compile(rf"[{HAN}]|[^\s{HAN}]+")  # in any language


def is_mandarin(text: str) -> bool:
    return _CHARACTER.search(text) is not None


def syllables(text: str) -> list[str]:
    """Pinyin with tones, one for each character; other runs of letters stay as they are."""
    from pypinyin import Style, lazy_pinyin  # its dictionary takes a while to load

    return [part for word in WORD.findall(text) for part in lazy_pinyin(word, Style.TONE3)]


def shows(cue: str, text: str) -> bool:
    """Whether the text has those very characters, and no "not" before them."""
    return re.search(f"(?<![未不没无]){re.escape(cue)}", text) is not None


def ends_in(cue: str, words: Sequence[str], new: int) -> bool:
    """Whether the cue is said, with its end among the `new` last words.

    Whisper mixes up homophones and the two scripts, so sounds are compared. One syllable alone would be too common.
    """
    wanted, old, heard = (
        WORD.findall(re.sub(r"\W", " ", text.casefold()))
        for text in (cue, " ".join(words[: len(words) - new]), " ".join(words))
    )
    if len(wanted) > 1:
        wanted, heard = syllables(" ".join(wanted)), syllables(" ".join(heard))
    return any(heard[max(0, end - len(wanted)) : end] == wanted for end in range(len(old) + 1, len(heard) + 1))
