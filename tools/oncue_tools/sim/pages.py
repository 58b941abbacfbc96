"""An app made of pages: scrolling lists of rows, switches, buttons and fields, under a bar and over tabs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import inf
from random import Random

from oncue_device.actions import Size
from oncue_tools.sim.apps import KEYBOARD_TOP, App, cell, strip
from oncue_tools.sim.media import Media
from oncue_tools.sim.ui import Look, Rect, Widget

_LIST_BOTTOM = 0.9


@dataclass
class Item:
    label: str
    look: Look = "row"
    page: "Page | None" = None  # that it opens; a row without one opens a plain page of its name
    button: str = ""  # at the row's end
    on: bool = False
    text: str = ""  # in a field
    saved: str = ""  # its text when a button on its page was last pressed
    submit: Callable[[str], "Page"] | None = None  # what Enter does in a field
    shown: tuple[float, float] = (-inf, inf)  # on the media clock


@dataclass
class Page:
    title: str
    items: list[Item] = field(default_factory=list)
    bar: list[Item] = field(default_factory=list)  # buttons in a row that does not scroll
    tabs: list[Item] = field(default_factory=list)
    video: bool = False
    offset: float = 0

    @property
    def rows(self) -> list[str]:
        return [item.label for item in self.items if item.look == "row"]

    def __getitem__(self, label: str) -> Item:
        return next(item for item in (*self.items, *self.bar, *self.tabs) if item.label == label)


class PagedApp(App):
    def __init__(self, name: str, root: Page, random: Random, media: Media, note: Callable[[str], None]) -> None:
        """`note` is told of each thing done that outlasts the visit, such as a press or a flipped switch."""
        self.name, self.package = name, f"org.example.{name.lower()}"
        self.root, self._stack = root, [root]
        self._media, self._note = media, note
        self._pitch, self._inset = random.uniform(0.065, 0.085), random.uniform(0.02, 0.07)
        self._focus: Item | None = None
        self._status = ""
        self._scrollable = 0.0
        self.opened: set[str] = set()  # the pages' titles
        self.reached_end = False  # of a list, by scrolling

    @property
    def page(self) -> Page:
        return self._stack[-1]

    def open(self, page: Page) -> None:
        self._stack.append(page)
        self.opened.add(page.title)
        self._focus, self._status = None, ""

    def back(self) -> bool:
        if self._focus is None and len(self._stack) == 1:
            return False
        if self._focus is None:
            self._stack.pop()
        self._focus, self._status = None, ""
        return True

    def scroll(self, share: float) -> None:
        self.page.offset = max(0, min(self.page.offset + share, self._scrollable))
        self.reached_end |= self.page.offset == self._scrollable

    def type(self, text: str) -> None:
        if self._focus:
            self._focus.text += text

    def clear(self) -> None:
        if self._focus:
            self._focus.text = ""

    def enter(self) -> None:
        if self._focus and self._focus.submit:
            self.open(self._focus.submit(self._focus.text))

    def _leave(self) -> None:
        self._focus = None
        self.back()

    def _do(self, effect: str) -> None:
        self._note(effect)
        for item in self.page.items:
            item.saved = item.text
        self._status = "Done" if self._status != "Done" else "Done again"

    def _tap(self, item: Item) -> None:
        if item.look == "field":
            self._focus = item
        elif item.page or item.look == "row":
            self.open(item.page or Page(item.label, [Item("Nothing more to show", "text")]))
        elif item.look == "switch":
            item.on = not item.on
            self._note(item.label)
        else:
            self._do(item.label)

    def _widget(self, item: Item, rect: Rect) -> Widget:
        if item.look == "text":
            return Widget("text", item.label, rect)
        tap, hold = partial(self._tap, item), partial(self._do, f"hold {item.label}")
        if item.look == "field":
            return Widget("field", item.text, rect, tap, focused=item is self._focus, hint=item.label)
        return Widget(item.look, item.label, rect, tap, hold, checked=item.on)

    def _present(self, items: list[Item]) -> list[Item]:
        return [item for item in items if item.shown[0] <= self._media.position < item.shown[1]]

    def widgets(self, size: Size) -> list[Widget]:
        page, top = self.page, 0.1
        widgets = []
        if page.video:
            widgets.append(Widget("video", "Video player", cell(size, 0, top, 1, 0.28), lambda: None))
            top += 0.29
        if len(self._stack) > 1:
            widgets.append(Widget("icon", "Navigate up", cell(size, 0.02, 0.04, 0.24, 0.05), self._leave))
        widgets.append(Widget("text", page.title, cell(size, 0.27, 0.04, 0.5, 0.05)))
        if self._status:
            widgets.append(Widget("text", self._status, cell(size, 0.76, 0.04, 0.24, 0.05)))
        if page.bar:
            placed = zip(page.bar, strip(size, len(page.bar), top, 0.05), strict=True)
            widgets += [self._widget(item, rect) for item, rect in placed if self._present([item])]
            top += 0.065
        widgets += self._list(size, top, KEYBOARD_TOP if self._focus else _LIST_BOTTOM)
        if page.tabs and not self._focus:
            widgets += map(self._widget, page.tabs, strip(size, len(page.tabs), 0.915, 0.055))
        return widgets

    def _list(self, size: Size, start: float, end: float) -> Iterator[Widget]:
        items, width, height = self._present(self.page.items), 1 - 2 * self._inset, self._pitch - 0.008
        self._scrollable = max(0, start + len(items) * self._pitch - end)
        if self._scrollable:
            yield Widget("list", "", cell(size, 0, start, 1, end - start))
        for index, item in enumerate(items):
            top = start + index * self._pitch - self.page.offset
            if start - 0.001 <= top <= end + 0.001 - self._pitch:
                yield self._widget(item, cell(size, self._inset, top, width - 0.24 * bool(item.button), height))
                if item.button:
                    rect = cell(size, 0.78 - self._inset, top, 0.22, height)
                    yield Widget("button", item.button, rect, partial(self._do, f"{item.button} {item.label}"))
