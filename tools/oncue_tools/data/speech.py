"""What a listener hears in an episode, as the recogniser would deliver it: near misses, then perhaps the cue."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from oncue.senses.hearing import CONTEXT_WORDS
from oncue.spelling import holds, plain_words
from oncue_tools.corpus.vocabulary import Subject, Vocabulary

# Spellings that a recogniser swaps in a word that it does not know.
_RESPELLINGS = (
    *(("ph", "f"), ("ck", "k"), ("c(?=[aou])", "k"), ("k", "c"), ("y", "i"), ("i", "y"), ("ee", "ea"), ("ie", "ee")),
    *((r"(\w)\1", r"\1"), (r"(?<=[aeiou])([lnt])(?=[aeiou])", r"\1\1"), ("er", "ur"), ("or", "er"), ("gh$", "g")),
    *(("e$", ""), ("(?<=.)a", "e"), ("(?<=.)o", "a"), ("(?<=.)e", "i"), ("s(?=[aeiou])", "z"), ("w", "v")),
)


@dataclass(frozen=True)
class Moment:
    """The latest words when the policy is woken."""

    heard: tuple[str, ...]
    new_words: int
    has_cue: bool


class Speaker:
    def __init__(self, vocabulary: Vocabulary, random: Random) -> None:
        self._vocabulary, self._random = vocabulary, random

    def chatter(self) -> list[str]:
        """A sentence about nothing in particular."""
        random, vocabulary = self._random, self._vocabulary
        if (chance := random.random()) < 0.8:
            return random.choice(vocabulary.prose if chance < 0.6 else vocabulary.fillers).split()
        return (
            random.choice(vocabulary.carriers).format(random.choice(vocabulary.topics + vocabulary.names).text).split()
        )

    def moments(self, subjects: Sequence[Subject], exact: bool, misses: int) -> Iterator[Moment]:
        """`misses` moments that must not fire, then one that must."""
        random = self._random
        for _ in range(misses):
            subject = random.choice(subjects)
            moment = self._moment(self._near_miss(subject), has_cue=False)
            if not any(holds(moment.heard, wording) for s in subjects for wording in (s.text, *s.synonyms)):
                yield moment
            if exact and subject.synonyms and random.random() < 0.5:
                moment = self._moment(random.choice(subject.synonyms), has_cue=False)
                if not any(holds(moment.heard, s.text) for s in subjects):
                    yield moment
        subject = random.choice(subjects)
        if subject.allusions and not exact and random.random() < 0.85:
            words = random.choice(subject.allusions).split()
            said = words[: random.randint(len(words) // 2 + 1, len(words))]
            yield Moment((*self.chatter(), *said)[-CONTEXT_WORDS:], random.randint(1, 3), has_cue=True)
        else:
            yield self._moment(self._as_heard(subject, exact), has_cue=True)

    def _moment(self, said: str, has_cue: bool) -> Moment:
        random = self._random
        before, after = (part.split() for part in random.choice(self._vocabulary.carriers).split("{}"))
        context = [*self.chatter(), *self.chatter(), *before][-random.choice([3, 8, *[CONTEXT_WORDS] * 6]) :]
        following = [word for word in [*after, *self.chatter()] if plain_words(word)]
        extra = following[: random.choice([0, 0, 0, 0, 1, 1, 2, 5])]
        words = (*([] if random.random() < 0.05 else context), *said.split(), *extra)
        new = len(extra) + random.choice([1, 1, 2, 2, 3, len(said.split()), 7])
        return Moment(words, min(new, len(words)), has_cue)

    def _near_miss(self, subject: Subject) -> str:
        random, words = self._random, subject.text.split()
        stranger = random.choice(self._vocabulary.topics).text.split()[-1]
        options = [" ".join(self.chatter()[: random.randint(2, 8)])]
        options += random.choices(subject.relatives, k=4) if subject.relatives else []
        if len(words) > 1:
            cut = random.randrange(1, len(words))
            longest = words.index(max(words, key=len))
            options += [" ".join(words[:-1]), " ".join(words[:cut]), " ".join(words[cut:])]
            options += [
                " ".join([*words[:-1], stranger]),
                " ".join([*words[:longest], stranger, *words[longest + 1 :]]),
            ]
            options += [" ".join(words[cut:] + words[:cut])] if len(words) > 3 else []
        elif len(subject.text) > 6:  # the recogniser has heard only the start of the word
            options.append(subject.text[: random.randint(3, len(subject.text) // 2 + 1)])
        elif other := [vowel for vowel in "aeiou" if vowel not in subject.text]:  # another short word
            options.append(re.sub("(?<=.)[aeiou]", random.choice(other), subject.text, count=1))
        return random.choice(options)

    def _as_heard(self, subject: Subject, exact: bool) -> str:
        """The cue in another form, in other words, or misheard."""
        random, text, words = self._random, subject.text, subject.text.split()
        options = [text] * 4
        options.append(text.removesuffix("s") if text.endswith("s") else text + ("'s" if exact else "s"))
        if len(words) > 1:
            options.append(random.choice(["", "-"]).join(words[:2]) + " " + " ".join(words[2:]))
        if len(text) > 6 and not subject.text.isdigit():
            pattern, replacement = random.choice([r for r in _RESPELLINGS if re.search(r[0], text)] or [("$", "")])
            options += [re.sub(pattern, replacement, text, count=1)] * (2 if text[0].isupper() else 1)
        if len(words) > 4:  # a small word inside a long quotation is dropped
            small = min(range(1, len(words) - 1), key=lambda index: len(words[index]))
            options.append(" ".join(words[:small] + words[small + 1 :]))
        if not exact:
            options += random.choices(subject.synonyms, k=4) if subject.synonyms else []
            options += [text.removesuffix("ing") + "ed"] * 2 if text.endswith("ing") and len(text) > 6 else []
            options += [f"{words[0]} {random.choice(['new', 'old', 'and'])} {words[1]}"] if len(words) == 2 else []
        return random.choice(options)
