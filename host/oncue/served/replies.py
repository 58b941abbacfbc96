"""Reading the one action in a served model's reply. A real phone is at stake, so nothing is guessed."""

import re

from oncue.guesses import Guess, named_guess, objects_in
from oncue_device.actions import GRID, SWIPES, Action, Kind, swipe

_MAX_LENGTH = 20_000  # of a reply's end, where its action stands
_NAMING = {"action", "action_type"}
_WRAPPING = re.compile(r"```|</?tool_call>")
_SEQUEL = re.compile(  # what stands between the steps of a plan, where reasoning would have more to say
    r"(?:tool_call|json|name|mobile_use|arguments|and|then|next|after that|step|finally|[\W\d])*", re.IGNORECASE
)


class UnusableReply(ValueError):
    """Its message tells the model, and at last the user, what was wrong."""


def read_action(reply: str) -> Action:
    """The last one, since reasoning may weigh others first."""
    answer = reply.rpartition("</think>")[2][-_MAX_LENGTH:]
    if "<think>" in answer:
        raise UnusableReply("it ended while still thinking")
    found: list[tuple[Guess | None, int, int]] = []
    for fields, (start, end) in objects_in(answer):
        is_named = any(not isinstance(fields[key], dict) for key in _NAMING & fields.keys())
        if is_named and not (found and start < found[-1][2]):  # one inside another is only a remark
            found.append((named_guess(fields), start, end))
    if not found or (last := found[-1])[0] is None:
        raise UnusableReply("it holds no action that exists")
    if len(found) > 1 and found[-2][0] != last[0]:
        between = answer[found[-2][2] : last[1]]
        is_afterthought = len(_WRAPPING.findall(between)) % 2 and not _WRAPPING.search(answer, last[2])
        if is_afterthought or _SEQUEL.fullmatch(between):
            raise UnusableReply("it gives several actions")
    return _whole(last[0])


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
