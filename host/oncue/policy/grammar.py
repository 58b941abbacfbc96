"""Actions with free coordinates and text, as the tokens that may come next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tokenizers import Tokenizer

from oncue.families import Forms
from oncue.guesses import Guess
from oncue.policy.quoting import NEEDS_ESCAPE, Quoted, QuotedTokens
from oncue_device.actions import Action, Key, Kind, Size, drag, to_pixels

_Slot = Literal["x", "y"] | Quoted
_AXES: dict[str, _Slot] = {"<x>": "x", "<y>": "y"}
_MAX_TEXT_TOKENS = 96


@dataclass(frozen=True)
class _Thread:
    """One form, partly written."""

    sort: Kind | Key | None  # None for a swipe that is named by its direction
    rest: tuple[int | _Slot, ...]
    filled: tuple[str, ...] = ()
    filling: tuple[int, ...] = ()


class Grammar:
    def __init__(self, forms: Forms, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._forms, self._quoted = tokenizer, forms, QuotedTokens(tokenizer)
        self._digits = {self.encode(str(digit))[0]: str(digit) for digit in range(10)}
        self._parts = {sort: self._split(form) for sort, form in forms.items()}
        shared = [parts for parts in self._parts.values() if list(self._parts.values()).count(parts) > 1]
        self._threads = tuple({_Thread(None if p in shared else s, p): 0 for s, p in self._parts.items()})

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def _split(self, form: str) -> tuple[int | _Slot, ...]:
        head, has_text, tail = form.partition("<text>")
        if has_text:
            *tokens, lead = self.encode(head)
            return *tokens, Quoted(self.decode([lead]), tail)
        pieces = re.split(f"({'|'.join(_AXES)})", form)
        return tuple(part for piece in pieces for part in ([_AXES[piece]] if piece in _AXES else self.encode(piece)))

    @cached_property
    def openers(self) -> frozenset[int]:
        return frozenset(self.start((1, 1)).allowed)

    @cached_property
    def prose_or_opener(self) -> list[int]:
        added = self._tokenizer.get_added_tokens_decoder()
        return [
            token for token in range(self._tokenizer.get_vocab_size()) if token not in added or token in self.openers
        ]

    def think(self, reasoning: str, room: int) -> list[int]:
        """Its tokens, less any that would start an action."""
        barred = self.openers | self._tokenizer.get_added_tokens_decoder().keys()
        return [token for token in self.encode(reasoning) if token not in barred][:room]

    def start(self, space: Size, room: int = 0) -> "Place":
        """For coordinates below `space`, after up to `room` tokens of reasoning."""
        return Place(self, space, self._threads, room)

    def spell(self, action: Action, space: Size) -> list[int] | None:
        """None if no form can say it."""
        guess, form = Guess.of(action), self._forms.get(action.key or action.action_type)
        if form is None or NEEDS_ESCAPE.search(guess.text or ""):
            return None
        numbers = (number for x, y in guess.points for number in to_pixels((int(x), int(y)), space))
        tokens = self.encode(re.sub("<[xy]>", lambda _: str(next(numbers)), form).replace("<text>", guess.text or ""))
        place = self.start(space)
        for token in tokens:
            place = place.after(token)
            if not place.threads or place.action:
                break
        return tokens if place.threads else None

    def within(self, thread: _Thread, space: Size) -> frozenset[int]:
        """The tokens that may go on filling its slot."""
        slot, written = thread.rest[0], self.decode(thread.filling)
        if isinstance(slot, Quoted):
            return self._quoted.following(slot, written, must_close=len(thread.filling) > _MAX_TEXT_TOKENS)
        limit = space[slot == "y"]
        return frozenset(t for t, digit in self._digits.items() if written != "0" and int(written + digit) < limit)

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(list(tokens))
        return text


@dataclass(frozen=True)
class Place:
    """Every form that the tokens so far may yet become."""

    grammar: Grammar
    space: Size
    threads: tuple[_Thread, ...]
    room: int = 0  # for more reasoning
    reasoning: tuple[int, ...] = ()

    @property
    def thought(self) -> str:
        return self.grammar.decode(self.reasoning)

    @cached_property
    def allowed(self) -> list[int]:
        if self.room:
            return self.grammar.prose_or_opener
        tokens: set[int] = set()
        for thread in self.threads:
            if not isinstance(thread.rest[0], int):
                tokens |= self.grammar.within(thread, self.space)
            tokens |= {part for part in thread.rest[bool(thread.filling) :][:1] if isinstance(part, int)}
        return sorted(tokens)

    def after(self, token: int) -> "Place":
        if self.room and token not in self.grammar.openers:
            return replace(self, room=self.room - 1, reasoning=(*self.reasoning, token))
        return replace(self, threads=tuple(self._moved(token)), room=0)

    def _moved(self, token: int) -> Iterator[_Thread]:
        for thread in self.threads:
            if thread.rest[0] == token:
                yield replace(thread, rest=thread.rest[1:])
            elif thread.filling and thread.rest[1:2] == (token,):
                yield _Thread(thread.sort, thread.rest[2:], (*thread.filled, self.grammar.decode(thread.filling)))
            elif not isinstance(thread.rest[0], int) and token in self.grammar.within(thread, self.space):
                slot, filling = thread.rest[0], (*thread.filling, token)
                text = slot.text_in(self.grammar.decode(filling)) if isinstance(slot, Quoted) else None
                yield _Thread(thread.sort, (), (text,)) if text else replace(thread, filling=filling)

    @property
    def action(self) -> Action | None:
        """Once no choice is left."""
        thread, *others = self.threads
        if others or not all(isinstance(part, int) for part in thread.rest):
            return None
        if isinstance(thread.sort, Key):
            return Action(action_type=Kind.KEY, key=thread.sort)
        if thread.sort in (Kind.INPUT, Kind.OPEN_APP):
            return Guess(thread.sort, text=thread.filled[0]).action()
        numbers = [*map(float, thread.filled)]
        guess = Guess(
            Kind.SWIPE_UP if thread.sort is None else thread.sort, tuple(zip(numbers[::2], numbers[1::2], strict=True))
        )
        action = guess.on_grid(self.space).action()
        if thread.sort is None and action and action.start_coordinate and action.end_coordinate:
            return drag(action.start_coordinate, action.end_coordinate, self.space)
        return action

    def draft(self) -> list[int]:
        """The tokens that are forced from here."""
        tokens, place = list[int](), self
        while place.action is None and len(place.allowed) == 1:
            tokens, place = [*tokens, place.allowed[0]], place.after(place.allowed[0])
        return tokens
