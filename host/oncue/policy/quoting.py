"""Text in a JSON string, as tokens. A tokenizer joins quotation marks to the punctuation beside them, as in `?"`."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tokenizers import Tokenizer

NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')


@dataclass(frozen=True)
class Quoted:
    lead: str  # the form's last token before the text, which ends in the opening mark
    tail: str  # all of the form after it

    def may_start(self, written: str) -> bool:
        if not written.startswith(self.lead):
            return self.lead.startswith(written)
        text, mark, after = written.removeprefix(self.lead).partition('"')
        return not NEEDS_ESCAPE.search(text) and (not mark or bool(text and self.tail.startswith(mark + after)))

    def text_in(self, written: str) -> str | None:
        """Once it is closed."""
        text, mark, _ = written[len(self.lead) :].partition('"')
        return text if mark else None


class QuotedTokens:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._following = tokenizer, lru_cache(None)(self._find)

    @cached_property
    def _texts(self) -> dict[int, str]:
        """Of all but control tokens."""
        added = self._tokenizer.get_added_tokens_decoder()
        ids = [token for token in range(self._tokenizer.get_vocab_size()) if token not in added]
        return dict(zip(ids, self._tokenizer.decode_batch([[token] for token in ids]), strict=True))

    def following(self, slot: Quoted, written: str, must_close: bool) -> frozenset[int]:
        # What may follow does not depend on what the text says, so there are few sets to find.
        return self._following(slot, slot.lead + "a" if len(written) > len(slot.lead) else written, must_close)

    def _find(self, slot: Quoted, written: str, must_close: bool) -> frozenset[int]:
        fitting = (token for token, text in self._texts.items() if text and slot.may_start(written + text))
        return frozenset(token for token in fitting if not must_close or '"' in self._texts[token])
