"""Text that is typed into the phone but never shown to the model, the terminal or the trajectory."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from oncue_device.errors import InputError
from oncue_device.tree import MAX_LABEL


class Secrets:
    """A goal names a secret as {NAME}, and only the phone receives its value."""

    def __init__(self, values: dict[str, str] | None = None) -> None:
        self._values = {f"{{{name}}}": value for name, value in (values or {}).items()}
        # Once one has been typed, the field or the keyboard's clipboard preview may show it.
        self.on_screen = False
        self._passwords = 0

    @classmethod
    def from_environment(cls, names: Iterable[str]) -> "Secrets":
        values = {name: os.environ.get(name, "") for name in names}
        if not all(value.strip() for value in values.values()):
            # The name is not repeated: it may be the secret itself, passed by mistake.
            raise InputError("A --secret names no environment variable. Export one, and pass its name.")
        return cls(values)

    def name_password(self, value: str | None = None) -> str:
        """The next of {password}, {password2} and so on, which hides `value` from now on if that is known."""
        self._passwords += 1
        name = f"password{self._passwords}" if self._passwords > 1 else "password"
        if value is not None:
            self._values = {**self._values, f"{{{name}}}": value}
        return f"{{{name}}}"

    def knows(self, name: str) -> bool:
        return f"{{{name}}}" in self._values

    def hide(self, text: str) -> str:
        # Labels come with their spaces collapsed and their ends cut off.
        forms = {form: name for name, v in self._values.items() for form in (v, " ".join(v.split())[: MAX_LABEL // 2])}
        return _replaced(text, {name: name for name in self._values} | forms)

    def hide_heard(self, words: Sequence[str]) -> tuple[str, ...]:
        """A secret may be heard as several words. Each becomes its name, so that their number stays."""
        hidden = [*map(self.hide, words)]
        for name, value in self._values.items():
            wanted = "".join(value.split())
            for start, stop in combinations(range(len(words) + 1), 2):
                if stop - start > 1 and "".join(words[start:stop]).rstrip(".,?!") == wanted:
                    hidden[start:stop] = [name] * (stop - start)
        return tuple(hidden)

    def reveal(self, text: str) -> str:
        return _replaced(text, self._values)


def _replaced(text: str, table: dict[str, str]) -> str:
    """In one pass, so that no replacement is itself replaced."""
    if not table:
        return text
    return re.sub("|".join(map(re.escape, sorted(table, key=len, reverse=True))), lambda found: table[found[0]], text)
