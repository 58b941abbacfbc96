"""Which elements a clause may mean. None is listed unless it fits, so nothing is touched for want of better."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz import fuzz

from oncue.guard import is_risky
from oncue.policy.glossary import with_purposes
from oncue.policy.goal import PLAYBACK_VERBS, SWITCH_VERBS, TOUCH_VERBS, Clause, Verb, is_command
from oncue.policy.opposites import is_opposite
from oncue.policy.sentences import SentenceEncoder
from oncue.spelling import plain_words, stem
from oncue_device.actions import GRID
from oncue_device.tree import SYSTEM_BARS, UNNAMED_FIELD, Element

Elements = tuple[Element, ...]

_LISTED = 3
_MAX_EMBEDDED = 150  # on a crowded screen, only the labels spelled most like the goal
_SPELLING_BONUS, _CONTROL_BONUS = 0.25, 0.06
# Least scores for a label in other words: at once, and when no more of the screen is left to search.
_REQUEST_FLOORS, _NAME_FLOORS = (0.72, 0.55), (0.8, 0.6)
_CLEAR_LEAD = 0.1
_MEDIA_FLOOR = 0.6
_SAME_WORD = 88  # percent of the letters, which forgives a slip in a long word
_ROW_WIDTH = 0.6 * GRID
_FILLERS = {"the", "a", "an", "my", "your", "this", "that", "to", "of", "for", "and", "please", "use"}


def _terms(text: str) -> tuple[str, ...]:
    words = plain_words(text)
    return tuple(word for word in words if word not in _FILLERS) or words


def share_within(part: str, whole: str) -> float:
    """How many of `part`'s words `whole` has, however they are joined: "wifi" is within "Wi-Fi calling"."""
    wanted, words = _terms(part), _terms(whole)
    runs = {"".join(words[start : start + n]) for start in range(len(words)) for n in range(1, len(wanted) + 2)}
    if "".join(wanted) in runs:
        return 1.0
    found = (any(stem(a) == stem(b) or fuzz.ratio(a, b) >= _SAME_WORD for b in words) for a in wanted)
    return sum(found) / max(len(wanted), 1)


def likeness(wanted: str, label: str) -> float:
    return fuzz.token_set_ratio(" ".join(plain_words(wanted)), " ".join(plain_words(label))) + _overlap(wanted, label)


def _overlap(wanted: str, label: str) -> float:
    """Shared words; one that only shares its stem counts half, so "Subscribe" beats "Subscribers"."""
    first, second = set(plain_words(wanted)), set(plain_words(label))
    shared = len(first & second) + len(set(map(stem, first)) & set(map(stem, second)))
    return shared / max(len(first) + len(second), 1)


def _is_row(element: Element) -> bool:
    return not element.interactive or element.box[2] - element.box[0] > _ROW_WIDTH


def _by_hint(elements: Elements) -> Elements:
    return tuple(replace(element, label=element.hint) if element.hint else element for element in elements)


class Ranker:
    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder

    def rank(self, clause: Clause, elements: Elements, is_last_chance: bool) -> Elements:
        """Best first. `is_last_chance` admits a looser match, which otherwise yields to scrolling for a closer one."""
        if clause.verb in PLAYBACK_VERBS:
            return self._media_controls(clause.verb.name.lower(), elements)
        if clause.verb is Verb.TYPE:
            return self._fields(clause.place, _by_hint(elements))
        if clause.verb is Verb.SEARCH:
            return self._search_box(_by_hint(elements))
        if clause.verb not in TOUCH_VERBS:
            return ()
        if clause.position:
            return _at_position(clause.position, clause.target, _countable(clause, elements), is_last_chance)
        if clause.place:
            rows = self._named(clause.place, clause.place, elements, is_last_chance)
            return _beside(rows[0], [e for e in elements if share_within(clause.target, e.label) == 1]) if rows else ()
        name = clause.target or clause.action
        elements = tuple(e for e in elements if e.checkable or not is_opposite(e.label, clause.action))
        is_name = " " in name and all(word[0].isupper() for word in name.split()[:2])  # whatever the verb
        is_list = re.search(r" and [A-Z]", name) or (clause.follows and " and " in name)  # no one part will do
        if clause.verb is Verb.SELECT and not (is_name or is_list):
            return self._requested(name, clause.action, elements, is_last_chance)
        if clause.verb is Verb.TURN_OFF:  # a row leads to a switch, but a button that is named for a thing starts it
            elements = tuple(e for e in elements if e.checkable or _is_row(e) or is_command(e.label, clause.verb))
        named = self._named(name, clause.action, elements, is_last_chance, exactly=clause.verb in SWITCH_VERBS)
        if named or not (clause.verb is Verb.OPEN and name.islower()):
            return named
        in_other_words = tuple(element for element in elements if share_within(name, element.label) == 0)
        return self._requested(clause.action, clause.action, in_other_words, is_last_chance)

    def _scored(
        self, name: str, context: str, elements: Sequence[Element], by_purpose: bool = False
    ) -> list[tuple[float, Element]]:
        candidates = sorted(elements, key=lambda element: -likeness(name, element.label))[:_MAX_EMBEDDED]
        if not candidates:
            return []
        labels = [re.sub(r"[\d()+-]{3,}", "", e.label) or e.label for e in candidates]  # long numbers drown the words
        wanted, offered = self._encoder.embed([name, context]).mean(0), self._encoder.embed(labels)
        meaning = offered @ wanted
        if by_purpose:  # which only a control has
            is_control = [element.interactive for element in candidates]
            meaning = np.maximum(meaning, with_purposes(offered) @ wanted * is_control)
        bonus = [_SPELLING_BONUS * _overlap(name, e.label) + _CONTROL_BONUS * e.interactive for e in candidates]
        return sorted(zip((meaning + bonus).tolist(), candidates, strict=True), key=lambda pair: -pair[0])

    def _requested(self, request: str, context: str, elements: Elements, is_last_chance: bool) -> Elements:
        scored = self._scored(request, context, elements, by_purpose=True)
        if not scored:
            return ()
        (best, element), *others = scored
        rival = next((score for score, other in others if other.label != element.label), 0)
        doubt = max(0, rival + _CLEAR_LEAD - best)  # a label that is barely ahead of another is a guess
        may_be_loose = is_last_chance and not is_risky(element)  # "bye" is a little like "Delete"
        return (element,) if best - doubt >= _REQUEST_FLOORS[may_be_loose] else ()

    def _named(
        self, name: str, context: str, elements: Elements, is_last_chance: bool, exactly: bool = False
    ) -> Elements:
        """A label that shares only part of a name is another thing's, however alike: "Ana Silva" is not "Ana Berg"."""
        fits, is_last_chance = [], is_last_chance and "and" not in plain_words(name)  # it may name two things
        for score, element in self._scored(name, context, elements):
            has_name, is_in_name = share_within(name, element.label), share_within(element.label, name)
            if has_name == 1 and share_within(element.label, context) == 1:
                is_in_name = 1  # the tagger may take a name's last word for a mere noun, as in "Spam filter"
            may_be_loose = is_last_chance and not (exactly and element.checkable)  # "Wi-Fi calling" is not "Wi-Fi"
            if has_name == 1 and (is_in_name == 1 or may_be_loose or not exactly):
                fits.append((2 + (is_in_name == 1) + element.interactive + (exactly and element.checkable), element))
            elif is_in_name == 1 and has_name >= 0.5 and may_be_loose:
                fits.append((1, element))
            elif has_name == 0 and score >= _NAME_FLOORS[may_be_loose]:
                fits.append((0, element))
        fits.sort(key=lambda pair: -pair[0])
        return () if _are_namesakes(name, fits) else tuple(element for _, element in fits[:_LISTED])

    def _media_controls(self, word: str, elements: Elements) -> Elements:
        """The button, and under it the player's picture, which brings faded controls back."""
        controls = sorted((e for e in elements if e.interactive), key=lambda e: -likeness(word, e.label))[
            :_MAX_EMBEDDED
        ]
        if not controls:
            return ()
        button, picture = (
            self._encoder.embed([word, "video player"]) @ self._encoder.embed([e.label for e in controls]).T
        )
        scores = np.where([e.may_be_video for e in controls], 0.3 + picture / 2, button) + _CONTROL_BONUS
        scores += [_SPELLING_BONUS * _overlap(word, element.label) for element in controls]
        return tuple(controls[n] for n in np.argsort(-scores, kind="stable")[:_LISTED] if scores[n] >= _MEDIA_FLOOR)

    def _fields(self, name: str, elements: Elements) -> Elements:
        fields = tuple(sorted((e for e in elements if e.editable), key=lambda field: not field.focused))
        if not name or (len(fields) == 1 and (fields[0].password or fields[0].label == UNNAMED_FIELD)):
            return fields[:1]
        names = (e for e in elements if e.editable or not e.interactive or plain_words(e.label) == plain_words(name))
        for found in self._named(name, name, tuple(names), True):
            # A field's name may be a caption just above it.
            if field := (found,) if found.editable else _beside(found, [f for f in fields if f.box[3] > found.box[1]]):
                return field
        return ()

    def _search_box(self, elements: Elements) -> Elements:
        """Never just any field: Enter in a chat would send the words."""
        fields = [element for element in elements if element.editable]
        scores = self._scored("search", "find what you are looking for", [e for e in elements if e.interactive])
        boxes = [e for score, e in scores if (e.editable and score >= 0.45) or share_within("search", e.label) == 1]
        boxes += [f for f in fields if f.searches or (len(fields) == 1 and f.box[1] < 0.2 * GRID and not f.hint)]
        return tuple(sorted(boxes, key=lambda box: (not box.focused, not box.editable)))[:1]


def _are_namesakes(name: str, fits: Sequence[tuple[int, Element]]) -> bool:
    """Whether the best are rows of one list that each hold the name and more, as "Ana Berg" and "Ana Silva" do."""
    best = [element for rank, element in fits if rank == fits[0][0]]
    if any(share_within(name, e.label) < 1 or share_within(e.label, name) == 1 for e in best):
        return False
    return len({element.label for element in best if element.box[0] == best[0].box[0]}) > 1


def _beside(anchor: Element, candidates: Sequence[Element]) -> Elements:
    def gap(element: Element) -> int:
        return abs(element.centre[1] - anchor.centre[1])

    def reach(element: Element) -> float:
        heights = element.box[3] - element.box[1] + anchor.box[3] - anchor.box[1]
        return heights * (1 if element.editable else 0.5)

    return tuple(sorted((e for e in candidates if e != anchor and gap(e) <= reach(e)), key=gap))[:1]


def _countable(clause: Clause, elements: Elements) -> Elements:
    """For "the second alarm" to be turned off, switches; for "the first mail from Ana", the rows that name her."""
    names = " ".join(re.findall(r"(?<= )[A-Z]\w+", f"{clause.action} {clause.place}"))
    fitting = (e for e in elements if e.checkable or clause.verb not in SWITCH_VERBS)
    return tuple(element for element in fitting if not names or share_within(names, element.label) == 1)


def _at_position(position: int, name: str, elements: Elements, is_last_chance: bool) -> Elements:
    """Among the controls of that name, or else in the screen's main list: its largest run of equally wide controls."""
    controls = [e for e in elements if e.interactive and not e.editable and e.package != SYSTEM_BARS]
    by_width = defaultdict(list)
    for control in controls:
        by_width[round((control.box[2] - control.box[0]) / 20)].append(control)
    lists = [group for group in by_width.values() if len(group) > 1]
    named = [control for control in controls if name and share_within(name, control.label) == 1]
    group = named if len(named) > 1 else max(lists, key=lambda group: sum(e.area for e in group), default=[])
    group = sorted(group, key=lambda element: (element.box[1], element.box[0]))
    return tuple(group[position - 1 : position] if position > 0 else group[::-1][~position:-position] * is_last_chance)
