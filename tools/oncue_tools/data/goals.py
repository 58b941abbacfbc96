"""Goals in many phrasings, with each word's role known."""

import re
from dataclasses import dataclass
from random import Random

from oncue.policy.goal import TOUCH_VERBS, Role, Trigger, Verb
from oncue_recipes.dataset import TaggedGoal
from oncue_tools.data.vocabulary import Subject, Vocabulary

Words = list[tuple[str, Role]]

VERB_SHARES = {
    Verb.PAUSE: 12,
    Verb.TAP: 6,
    Verb.SELECT: 6,
    Verb.BACK: 2.5,
    Verb.TYPE: 2,
    Verb.OTHER: 1.5,
}  # others: 0.8
_TRIGGER_SHARES = {Trigger.TOPIC: 10, Trigger.EXACT: 7, Trigger.NOW: 3, Trigger.SHOWN: 1.2, Trigger.OTHER: 0.6}
_CUE_SORTS = {
    Trigger.TOPIC: ["topic"] * 8 + ["odd topic", "odd topic", "word"],
    Trigger.EXACT: ["name", "name", "name", "phrase", "stretch", "word", "topic"],
}
_PLURAL_SPEAKERS = ("they", "people")
_QUOTES = ('"{}"', '"{}"', "'{}'", "\u201c{}\u201d", "\u2018{}\u2019")


@dataclass(frozen=True)
class Task:
    goal: TaggedGoal
    subjects: tuple[Subject, ...]  # any one of them is the cue
    target: str  # the label to touch, or the text to type


def _words(text: str, role: Role) -> Words:
    return [(word, role) for word in text.split()]


class GoalWriter:
    def __init__(self, vocabulary: Vocabulary, random: Random) -> None:
        self._vocabulary, self._random = vocabulary, random
        sentences = [re.findall(r"[\w']+", line.lower()) for line in vocabulary.fillers]
        requests = [request for _, requests in vocabulary.controls for request in requests]
        labels = [label.lower() for label, _ in vocabulary.controls]
        stretches = [" ".join(words[start:]) for words in sentences for start in range(len(words) - 2)]
        # Cues also look like commands and like any stretch of speech, so that only their place marks them.
        self._pools = {
            "name": vocabulary.names,
            "topic": vocabulary.topics,
            "phrase": vocabulary.phrases,
            "stretch": [Subject(text) for text in stretches + requests],
            "word": [Subject(word) for word in sorted({w for words in sentences for w in words if len(w) > 4})],
            "odd topic": [
                Subject(text)
                for text in labels
                + [f"{label} {noun}" for label in labels[::4] for noun in ("button", "screen")]
                + vocabulary.activities * 3
                + [
                    f"{a.text} and {b.text}"
                    for a, b in zip(vocabulary.topics[::9], vocabulary.topics[1::9], strict=False)
                ]
            ],
        }

    def task(self) -> Task:
        random = self._random
        verb = random.choices(list(Verb), [VERB_SHARES.get(verb, 0.8) for verb in Verb])[0]
        trigger = random.choices(list(_TRIGGER_SHARES), list(_TRIGGER_SHARES.values()))[0]
        if random.random() < {Verb.PAUSE: 0, Verb.SELECT: 0.8}.get(verb, 0.3):
            trigger = Trigger.NOW
        action, target = self._action(verb, free_form=random.random() < 0.65)
        words, subjects = action, tuple[Subject, ...]()
        if trigger is not Trigger.NOW:
            form, condition, subjects = self._condition(trigger, target if verb in TOUCH_VERBS else "")
            words = self._join(action, condition, verb, alone=form.endswith("alone"))
        words = [*self._fill("polite", Role.CONDITION), *words, *self._fill("thanks", Role.CONDITION)]
        text = self._as_typed(" ".join(word for word, _ in words), keep_case=verb is Verb.TYPE)
        goal = TaggedGoal(text=text, roles=[role for _, role in words], verb=verb, trigger=trigger)
        return Task(goal, subjects, target)

    def _pick(self, options: list[str]) -> str:
        template = self._random.choice(options)
        return re.sub(r"\[(.*?)\]", lambda choice: self._random.choice(choice[1].split("|")), template)

    def _fill(self, section: str, role: Role, **slots: Words) -> Words:
        return self._expand(self._pick(self._vocabulary.phrasings[section]), role, **slots)

    def _expand(self, template: str, role: Role, **slots: Words) -> Words:
        speaker = self._pick(self._vocabulary.phrasings["speaker"])
        template = template.replace("{S}", speaker).replace("{}", "{X}")
        template = re.sub(r"(?<=ss|ch)~", "e~" if speaker not in _PLURAL_SPEAKERS else "", template)
        words: Words = []
        for word in template.replace("~", "" if speaker in _PLURAL_SPEAKERS else "s").split():
            if slot := re.fullmatch(r"\{(\w)\}(,?)", word):
                *start, (last, last_role) = slots[slot[1]]
                words += [*start, (last + slot[2], last_role)]
            else:
                words.append((word, role))
        return words

    def _quoted(self, text: str, chance: float) -> str:
        return self._random.choice(_QUOTES).format(text) if self._random.random() < chance else text

    def _action(self, verb: Verb, free_form: bool) -> tuple[Words, str]:
        random, vocabulary = self._random, self._vocabulary
        if verb is Verb.OTHER:
            first, second = (
                self._action(random.choice([*Verb][:-1] + [Verb.TAP, Verb.SELECT] * 6), False)[0] for _ in range(2)
            )
            return [*first, *_words(random.choice(["then", "and then", "and", "and"]), Role.ACTION), *second], ""
        label, requests = random.choice(vocabulary.controls)
        if verb is Verb.SELECT and free_form and requests:
            return _words(random.choice(requests), Role.TARGET), label
        if verb is Verb.TYPE:
            label = random.choice(vocabulary.phrases + vocabulary.names).text
        elif random.random() < 0.25:  # apps also list their content
            label = random.choice(
                [s.text for s in vocabulary.topics + vocabulary.names] + vocabulary.activities * 6
            ).title()
        written = label.lower() if verb is not Verb.TYPE and random.random() < 0.5 else label
        template = self._pick(vocabulary.phrasings["verbs"][verb.name.lower()])
        target = _words(self._quoted(written, 0.7 if verb is Verb.TYPE else 0.12), Role.TARGET)
        return self._expand(template, Role.ACTION, X=target), label if "{}" in template else ""

    def _condition(self, trigger: Trigger, target: str) -> tuple[str, Words, tuple[Subject, ...]]:
        """The phrasing's section, its words, and what it waits for."""
        random, vocabulary = self._random, self._vocabulary
        form, cue, subjects = trigger.name.lower(), Words(), tuple[Subject, ...]()
        if trigger is Trigger.SHOWN:
            itself = bool(target) and random.random() < 0.5
            subjects = (Subject(target if itself else random.choice(vocabulary.controls)[0]),)
            form = "shown_target" if itself and random.random() < 0.7 else "shown"
            return (
                form,
                self._fill(form, Role.CONDITION, X=_words(self._quoted(subjects[0].text, 0.3), Role.CUE)),
                subjects,
            )
        if trigger is not Trigger.OTHER:
            # A name or a quotation is exact however the goal introduces it.
            sort = random.choice(_CUE_SORTS[trigger])
            subjects = tuple(random.sample(self._pools[sort], 2 if random.random() < 0.06 else 1))
            quote = trigger is Trigger.EXACT and random.random() < (0.1 if sort == "name" else 0.4)
            if (quote and random.random() < 0.25) or (sort == "name" and random.random() < 0.7):
                form = "topic"
            for subject in subjects:
                cue += [("or", Role.OR)] if cue else []
                cue += self._fill("determiner", Role.CONDITION) if form == "topic" and sort != "name" else []
                cue += _words(self._quoted(subject.text, quote), Role.CUE)
        if random.random() < (0.4 if trigger is Trigger.OTHER else 0.1):
            form += "_alone"
        return form, self._fill(form, Role.CONDITION, X=cue), subjects

    def _join(self, action: Words, condition: Words, verb: Verb, alone: bool) -> Words:
        chance = self._random.random()
        if not alone and chance < 0.07:
            return self._fill("waiting", Role.CONDITION, A=action, C=condition)
        if not alone and chance < 0.12 and verb is Verb.PAUSE:
            return self._fill("until", Role.CONDITION, C=condition)
        opening = [] if alone else self._fill("when", Role.CONDITION)
        return self._fill("joined", Role.CONDITION, A=action, C=opening + condition)

    def _as_typed(self, text: str, keep_case: bool) -> str:
        chance = self._random.random()
        if chance < 0.25:
            return text[0].upper() + text[1:] + self._random.choice(["", ".", ".", "!"])
        return text.lower() if chance < 0.45 and not keep_case else text
