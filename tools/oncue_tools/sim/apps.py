"""The simulated phone's apps. A seed fixes each one's layout and wording."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from oncue_device.actions import Size
from oncue_tools.sim.media import Media
from oncue_tools.sim.ui import Look, Rect, Widget

CONTROLS_FADE_S = 3.0
KEYBOARD_TOP = 0.78  # of the display's height
SETTINGS = (
    *("Wi-Fi", "Bluetooth", "Airplane mode", "Battery", "Display", "Sound & vibration", "Notifications"),
    *("Storage", "Privacy", "Location", "Accessibility", "Wallpaper", "Language", "Dark theme"),
    *("Do Not Disturb", "Date & time", "About phone"),
)


def cell(size: Size, left: float, top: float, width: float, height: float) -> Rect:
    """A rectangle given as shares of the display."""
    x, y = size
    return round(left * x), round(top * y), round((left + width) * x), round((top + height) * y)


def strip(size: Size, count: int, top: float, height: float) -> list[Rect]:
    """`count` cells side by side."""
    width = 0.96 / count
    return [cell(size, 0.03 + index * width, top, width - 0.02, height) for index in range(count)]


class App(ABC):
    name: str
    package: str

    @abstractmethod
    def widgets(self, size: Size) -> list[Widget]:
        """Back to front."""

    def back(self) -> bool:
        """Whether the app used the key; if not, it closes."""
        return False

    def scroll(self, share: float) -> None:  # noqa: B027 - most apps do not scroll
        """Moves the content up by a share of the display's height."""

    def type(self, text: str) -> None:  # noqa: B027 - nor take text
        """Into the focused field."""

    def clear(self) -> None:  # noqa: B027
        """The focused field."""

    def enter(self) -> None:  # noqa: B027
        """The keyboard's Enter key."""


class Launcher(App):
    name, package = "Launcher", "com.android.launcher3"

    def __init__(self, random: Random, apps: Sequence[App], launch: Callable[[App], None]) -> None:
        self._apps, self._launch = apps, launch
        self._columns = random.choice([3, 4])
        self._slots = random.sample(range(self._columns * 5), len(apps))

    def widgets(self, size: Size) -> list[Widget]:
        cells = [rect for row in range(5) for rect in strip(size, self._columns, 0.15 + 0.15 * row, 0.1)]
        placed = zip(self._apps, self._slots, strict=True)
        return [Widget("button", app.name, cells[slot], partial(self._launch, app)) for app, slot in placed]


class Player(App):
    name, package = "Player", "org.example.player"

    def __init__(self, random: Random, media: Media, toggle: Callable[[], None]) -> None:
        self._media, self._toggle = media, toggle
        self._top, self._height = random.uniform(0.04, 0.12), random.uniform(0.26, 0.4)
        self._surface = random.choice(["Video player", "Video player", "Player view", "Video", "Media player"])
        self._suffix = random.choice(["", "", " video"])
        others = ["Save", "Comments", "Download", "Remix", "Clip"]
        self._buttons = random.sample(["Subscribe", "Like", "Share", *random.sample(others, 1)], 4)
        self._related = random.sample(["Up next", "Part two", "Highlights", "Live now", "Behind the scenes"], 3)
        self._pressed: set[str] = set()
        self._touched = media.clock()

    def show_controls(self) -> None:
        self._touched = self._media.clock()

    def _press(self, label: str) -> None:
        self._pressed ^= {label}

    def widgets(self, size: Size) -> list[Widget]:
        media, below = self._media, self._top + self._height
        widgets = [
            Widget("video", self._surface, cell(size, 0, self._top, 1, self._height), self.show_controls),
            Widget("text", media.title, cell(size, 0, below + 0.01, 1, 0.05)),
        ]
        for label, rect in zip(self._buttons, strip(size, 4, below + 0.08, 0.05), strict=True):
            shown = f"{label.removesuffix('e')}ed" if label in self._pressed else label
            widgets.append(Widget("button", shown, rect, partial(self._press, label)))
        for row, label in enumerate(self._related):
            rect = cell(size, 0.03, below + 0.17 + 0.09 * row, 0.94, 0.08)
            widgets.append(Widget("row", label, rect, self.show_controls))
        if not media.playing or media.clock() - self._touched < CONTROLS_FADE_S:
            label = ("Pause" if media.playing else "Play") + self._suffix
            # Clear of the picture's centre, so that a tap meant to show the controls never presses one.
            widgets.append(Widget("icon", label, cell(size, 0.03, below - 0.05, 0.24, 0.04), self._toggle))
            clock = "{}:{:02}".format(*divmod(int(media.position), 60))
            widgets.append(Widget("text", clock, cell(size, 0.8, below - 0.05, 0.2, 0.04)))
        return widgets


class Settings(App):
    """A scrolling list of switches and pages, over a bar of tabs."""

    name, package = "Settings", "com.android.settings"

    def __init__(self, random: Random, labels: Sequence[str]) -> None:
        labels = random.sample(labels, len(labels))
        tabs = random.choice([0, 0, 2, 3]) if len(labels) > 6 else 0
        self._tabs, self._rows = labels[:tabs], labels[tabs:]
        looks: list[Look] = ["row", "row", "switch", "button"]
        self._looks = [random.choice(looks) for _ in self._rows]
        self._top, self._pitch = random.uniform(0.1, 0.2), random.uniform(0.06, 0.09)
        self._inset = random.uniform(0.01, 0.12), random.uniform(0.01, 0.12)
        self._offset = 0.0
        self._page: str | None = None
        self.switched_on: set[str] = set()

    def make_switch(self, label: str) -> None:
        if label in self._rows:
            self._looks[self._rows.index(label)] = "switch"

    def _flip(self, label: str) -> None:
        self.switched_on ^= {label}

    def _open(self, page: str | None) -> None:
        self._page = page

    def back(self) -> bool:
        was_open, self._page = self._page, None
        return was_open is not None

    def scroll(self, share: float) -> None:
        hidden = self._top + len(self._rows) * self._pitch - 0.9
        self._offset = max(0, min(self._offset + share, hidden))

    def widgets(self, size: Size) -> list[Widget]:
        title = Widget("text", self._page or self.name, cell(size, 0.3, 0.04, 0.6, 0.05))
        if self._page:
            return [title, Widget("icon", "Navigate up", cell(size, 0.02, 0.04, 0.26, 0.05), partial(self._open, None))]
        widgets = [title]
        if self._top + len(self._rows) * self._pitch > 0.9:
            widgets.append(Widget("list", "", cell(size, 0, 0.1, 1, 0.8)))
        for index, (label, look) in enumerate(zip(self._rows, self._looks, strict=True)):
            top = self._top + index * self._pitch - self._offset
            if 0.1 <= top <= 0.901 - self._pitch:
                rect = cell(size, self._inset[0], top, 1 - sum(self._inset), self._pitch - 0.008)
                respond = partial(self._flip if look == "switch" else self._open, label)
                widgets.append(Widget(look, label, rect, respond, checked=label in self.switched_on))
        for label, rect in zip(self._tabs, strip(size, len(self._tabs) or 1, 0.92, 0.06), strict=False):
            widgets.append(Widget("icon", label, rect, partial(self._open, label)))
        return widgets


class Notes(App):
    name, package = "Notes", "org.example.notes"

    def __init__(self, random: Random) -> None:
        self.hint = random.choice(["Write a note", "Note", "Type here", "What's on your mind?"])
        self._top = random.uniform(0.12, 0.5)
        self.private = False  # its field is then a password field
        self.text, self.focused = "", False

    def type(self, text: str) -> None:
        self.text += text * self.focused

    def clear(self) -> None:
        self.text = ""

    def back(self) -> bool:
        was_focused, self.focused = self.focused, False
        return was_focused

    def widgets(self, size: Size) -> list[Widget]:
        focus = partial(setattr, self, "focused", True)
        look: Look = "password" if self.private else "field"
        field = cell(size, 0.04, self._top, 0.92, 0.2)
        return [
            Widget("text", self.name, cell(size, 0.02, 0.04, 0.6, 0.05)),
            Widget(look, self.text, field, focus, focused=self.focused, hint=self.hint),
            Widget("button", "Delete", cell(size, 0.66, self._top + 0.23, 0.3, 0.05), self.clear),
        ]
