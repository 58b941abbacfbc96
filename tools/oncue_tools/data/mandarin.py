"""Goals in Mandarin, with each character's role known."""

from random import Random

from oncue.mandarin import WORD
from oncue.policy.goal import Role, Trigger, Verb
from oncue_recipes.dataset import TaggedGoal
from oncue_tools.corpus.vocabulary import phrasing, read_corpus

_Parts = list[tuple[str, Role]]
_TRIGGER_SHARES = {"exact": 10, "now": 6, "shown": 2, "delay": 1.5, "other": 1}
_ENGLISH = ("pause when they [say|mention] {X}", "[when|once] you hear {X} pause", "stop [when|if] he says {X}")
_LATIN = ("Wi-Fi", "hello", "iPhone", "Python", "OK", "Skip", "thank you", "2024")
# The 3,755 commonest characters, so that only its place marks a cue.
_COMMON = bytes(b for n in range(3755) for b in (0xB0 + n // 94, 0xA1 + n % 94)).decode("gb2312")


class MandarinWriter:
    def __init__(self, random: Random) -> None:
        self._random, self._corpus = random, read_corpus("mandarin")

    def tagged_goal(self) -> TaggedGoal:
        random, corpus = self._random, self._corpus
        parts, verb, trigger = self._clause()
        if random.random() < 0.06:
            parts = _filled(phrasing(_ENGLISH, random), Role.CONDITION, "{X}", self._name(Role.CUE, latin=False))
            parts = [(w, Role.ACTION if w.strip() in ("pause", "stop") else r) for t, r in parts for w in _pieces(t)]
            return _tagged(parts, Verb.PAUSE, Trigger.EXACT)
        opening = phrasing([corpus["polite"]] * 6 + [random.choice(corpus["then"]).lstrip("，。")], random)
        parts = [(opening, Role.CONDITION), *parts]
        if random.random() < 0.8:
            return _tagged([*parts, (random.choice(["", "", "", "。", "，", "吧"]), Role.CONDITION)], verb, trigger)
        link = random.choice(corpus["then"])
        parts.append((link.removesuffix(link.lstrip("，。")), Role.CONDITION))
        start = len(_tagged(parts, None, None).roles)
        return _tagged([*parts, (link.lstrip("，。"), Role.CONDITION), *self._clause()[0]], None, None, start)

    def _name(self, role: Role, latin: bool = True) -> _Parts:
        random = self._random
        invented = "".join(random.choices(_COMMON, k=random.choice([1, 2, 2, 2, 3, 4, 6])))
        words = "".join(random.choices(self._corpus["words"].split(), k=random.choice([1, 1, 1, 2])))
        text = random.choices([invented, words, random.choice(_LATIN)], [5, 4, latin])[0]
        left, right = random.choice([("", "")] * 5 + [("“", "”"), ("「", "」"), ('"', '"')])
        return [(left + text + right, role)]

    def _clause(self) -> tuple[_Parts, Verb, Trigger]:
        random, corpus = self._random, self._corpus
        trigger = random.choices(list(_TRIGGER_SHARES), list(_TRIGGER_SHARES.values()))[0]
        verb = random.choice([*corpus["verbs"], *["tap"] * 3, *["pause"] * (1 if trigger == "now" else 14)])
        action = _filled(phrasing(corpus["verbs"][verb], random), Role.ACTION, "{X}", self._name(Role.TARGET))
        delay = [(f"{random.randrange(1, 90)}{random.choice(['秒', '秒', '秒钟', '分钟'])}", Role.CUE)]
        cue = delay if trigger == "delay" else self._name(Role.CUE)
        parts = _filled(phrasing(corpus["triggers"][trigger], random), Role.CONDITION, "{A}", action)
        parts = [part for text, role in parts for part in _filled(text, role, "{X}", cue)]
        return parts, Verb[verb.upper()], Trigger[trigger.upper()]


def _pieces(text: str) -> list[str]:
    return [piece for word in text.split(" ") for piece in (word, " ")][:-1]


def _filled(template: str, role: Role, slot: str, parts: _Parts) -> _Parts:
    before, found, after = template.partition(slot)
    return [(before, role), *(parts if found else []), (after, role)]


def _tagged(parts: _Parts, verb: Verb | None, trigger: Trigger | None, *starts: int) -> TaggedGoal:
    text, roles = "".join(text for text, _ in parts), [role for text, role in parts for _ in text]
    # A mark beside a name may join it in one word, which then counts as the name.
    owners = [set(roles[slice(*word.span())]) for word in WORD.finditer(text)]
    tags = [min(found - {Role.CONDITION, Role.ACTION} or found) for found in owners]
    return TaggedGoal(text=text, roles=tags, verb=verb, trigger=trigger, starts=list(starts))
