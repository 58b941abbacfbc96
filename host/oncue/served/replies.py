"""Reading the one action in a served model's reply. A real phone is at stake, so nothing is guessed."""

import re
from itertools import pairwise

from oncue.scoring.guesses import Guess, named_guess, objects_in
from oncue_device.actions import GRID, SWIPES, Action, Kind, swipe

_MAX_LENGTH = 20_000  # of a reply's end, where its action stands
_ONLY_PUNCTUATION = re.compile(r'(</?tool_call>|```(json)?|"(name|mobile_use|arguments)"|[\W\d])*')


class UnusableReply(ValueError):
    """Its message tells the model, and at last the user, what was wrong."""


def read_action(reply: str) -> Action:
    """The last one, since reasoning may weigh others first."""
    answer = reply.rpartition("</think>")[2][-_MAX_LENGTH:]
    if "<think>" in answer:
        raise UnusableReply("it ended while still thinking")
    wrapped = re.findall(r"<tool_call>.*?</tool_call>", answer, re.DOTALL)
    for text in ("".join(wrapped), "".join(re.findall(r"```.*?```", answer, re.DOTALL)), answer):
        if found := [(guess, span) for fields, span in objects_in(text) if (guess := named_guess(fields))]:
            for (first, (_, end)), (second, (start, _)) in pairwise(found[-2:]):
                if first != second and _ONLY_PUNCTUATION.fullmatch(text[end:start]):
                    raise UnusableReply("it lists several actions")
            return _whole(found[-1][0])
    raise UnusableReply("it holds no action")


def _whole(guess: Guess) -> Action:
    values = [value for point in guess.points for value in point]
    are_fractions = bool(values) and max(values) <= 1 and any(value % 1 for value in values)
    if are_fractions or not all(0 <= value <= GRID for value in values):
        raise UnusableReply(f"its coordinates are off the grid, which runs from 0 to {GRID}")
    if guess.kind in SWIPES and not guess.points:
        return swipe(guess.kind)
    if guess.kind is Kind.KEY and guess.text:
        guess = Guess(Kind.KEY, text=guess.text.lower())
    if (action := guess.action()) is None:
        raise UnusableReply(f"its {guess.kind.name} has missing or wrong arguments")
    return action
