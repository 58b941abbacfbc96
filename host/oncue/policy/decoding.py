"""Greedy decoding, constrained to the actions that are possible on this screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from oncue.backends.base import Backend, Cache
from oncue.policy.goal import Goal, Verb
from oncue.policy.prompt import ACTION_OPENING
from oncue_device.actions import COMPLETE, SWIPES, TOUCHES, WAIT, Action, Key, Kind, press, swipe
from oncue_device.arrays import Floats
from oncue_device.tree import Element


def possible_actions(elements: Sequence[Element], goal: Goal, has_acted: bool) -> list[Action]:
    """Among those that start alike, the likeliest comes first and serves as the draft."""
    plain = (Kind.BACK, Kind.HOME, Kind.TASK_IMPOSSIBLE)
    named = Action(action_type=Kind.OPEN_APP, app=goal.target)
    if goal.verb is Verb.TYPE:  # only then does the goal hold text to type
        named = Action(action_type=Kind.INPUT, text=goal.target)
    return [
        WAIT,
        *map(press, Key),
        *(Action(action_type=kind, coordinate=element.centre) for kind in TOUCHES for element in elements),
        *map(swipe, SWIPES),
        *([COMPLETE] if has_acted else []),  # nothing is done before something has been
        *(Action(action_type=kind) for kind in plain),
        *([named] if goal.target else []),
    ]


@dataclass
class Menu:
    """Actions as a tree of tokens. A node stands for every action that starts with the path to it."""

    actions: list[Action] = field(default_factory=list)
    branches: dict[int, "Menu"] = field(default_factory=dict)

    @classmethod
    def of(cls, actions: Sequence[Action], encode: Callable[[str], list[int]]) -> "Menu":
        root = cls(list(dict.fromkeys(actions)))
        for action in root.actions:
            node = root
            for token in encode(action.to_json().removeprefix(ACTION_OPENING)):
                node = node.branches.setdefault(token, cls())
                node.actions.append(action)
        return root

    @property
    def settled(self) -> bool:
        return len(self.actions) == 1

    def path(self, action: Action) -> list[tuple["Menu", int]]:
        """Each node on the way to `action` and the token taken there, as far as any choice is left."""
        if self.settled:
            return []
        token, branch = next(item for item in self.branches.items() if action in item[1].actions)
        return [(self, token), *branch.path(action)]


class ActionDecoder:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._table, self._head = backend.table("embeddings"), backend.table("output_head")

    def decode(self, menu: Menu, cache: Cache, window: Floats) -> Action:
        """The greedy action after `cache` and `window`.

        The first pass settles most steps, since most are waits. Each later pass carries a draft of the
        rest of the action; it is kept for as long as the model would have picked the same tokens.
        """
        pending: Floats = window
        draft: list[int] = []
        while True:
            hidden, cache = self._backend.extend(cache, np.concatenate([pending, self._table[draft]]))
            for kept, state in enumerate(hidden[len(pending) - 1 :]):
                allowed = list(menu.branches)
                token = allowed[int((self._head[allowed] @ state).argmax())]
                menu = menu.branches[token]
                if menu.settled:
                    return menu.actions[0]
                if draft[kept : kept + 1] != [token]:
                    break
            cache = cache.rolled_back_to(len(cache) - len(draft) + kept)
            pending = self._table[[token]]
            draft = [token for _, token in menu.path(menu.actions[0])[:-1]]
