"""Qwen2.5-Omni's thinker, answering in OmniGUI's JSON as in the FocusGUI paper."""

from oncue.families import Family
from oncue_device.actions import SWIPES, TOUCHES, Key, Kind

_ARGUMENTS = {
    **dict.fromkeys(TOUCHES, ',"coordinate":[<x>,<y>]'),
    **dict.fromkeys(SWIPES, ',"start_coordinate":[<x>,<y>],"end_coordinate":[<x>,<y>]'),
    Kind.INPUT: ',"text":"<text>"',
    Kind.OPEN_APP: ',"app":"<text>"',
}
# Without the space, a wait would part from the rest at the token `":-`, which a model that spaces its JSON never picks.
_FORMS: dict[Kind | Key, str] = {
    **{kind: f'{{"action_type": {kind.value}{_ARGUMENTS.get(kind, "")}}}' for kind in Kind if kind is not Kind.KEY},
    **{key: f'{{"action_type": {Kind.KEY.value},"key":"{key}"}}' for key in Key},
}
_INSTRUCTIONS = (
    "You operate an Android phone. You are given what it played since your last action, its screen now, and a goal. "
    "Answer with the next action, as one JSON object in one of these forms. Coordinates run from 0 to 1000, from the "
    "top left. Swipes are named for the finger. NONE waits.\n"
) + "\n".join(f"{sort.name}: {form}" for sort, form in _FORMS.items())

FAMILY = Family(
    ("qwen2_5_omni", "qwen2_5_omni_thinker"),
    "Qwen2_5OmniThinkerForConditionalGeneration",
    _FORMS,
    lambda space: _INSTRUCTIONS,
    hears=True,
)
