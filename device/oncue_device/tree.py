"""From uiautomator's XML to the labelled things on a screen."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lxml import etree

from oncue_device.actions import GRID, Box, Point, Size, to_grid
from oncue_device.errors import DeviceError

UNNAMED_FIELD = "text field"
SYSTEM_BARS = "com.android.systemui"
MAX_LABEL = 200
MAX_NODES = 20_000
MAX_DEPTH = 200
_BOUNDS = re.compile(r"\[(-?\d{1,10}),(-?\d{1,10})\]\[(-?\d{1,10}),(-?\d{1,10})\]")
# Rows of these take clicks through their parent, so the tree does not mark them clickable.
_ADAPTER_VIEWS = ("ListView", "GridView")
_SEARCH_BOX = re.compile(r"(?<![a-z])(search|find\b|query|url bar)|搜索", re.IGNORECASE)
# On tablets, and on phones from Android 15, the launcher draws the navigation bar.
_TASKBAR_BUTTON = re.compile(r"launcher\w*:id/(back|home|recent_apps)$")


@dataclass(frozen=True, slots=True)
class Element:
    label: str
    box: Box
    interactive: bool = False
    editable: bool = False
    focused: bool = False
    checked: bool = False
    password: bool = False
    package: str = ""
    checkable: bool = False
    hint: str = ""  # of a field, whose label is its text once it has any
    searches: bool = False  # a field that its app calls a search box

    @property
    def centre(self) -> Point:
        left, top, right, bottom = self.box
        return (left + right) // 2, (top + bottom) // 2

    @property
    def may_be_video(self) -> bool:
        """Whether it is as large as a player's picture."""
        return self.area > 0.15 * GRID**2

    @property
    def area(self) -> int:
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top)

    @property
    def summary(self) -> list[object]:
        """For a model that reads JSON."""
        states = ("interactive", "editable", "focused", "checkable", "checked")
        return [self.label, self.centre, *(state for state in states if getattr(self, state))]

    def contains(self, point: Point) -> bool:
        left, top, right, bottom = self.box
        return left <= point[0] <= right and top <= point[1] <= bottom


def control_at(elements: Iterable[Element], point: Point) -> Element | None:
    """The innermost one, which takes a touch there."""
    return min((e for e in elements if e.interactive and e.contains(point)), key=lambda e: e.area, default=None)


def clear_of(keyboard: Sequence[Box], elements: Iterable[Element]) -> tuple[Element, ...]:
    """Less its keys, whose Delete and Search are not the app's, and less what it covers: a tap there would type."""
    areas = [Element("", box) for box in keyboard]
    return tuple(
        e for e in elements if e.focused or e.package == SYSTEM_BARS or not any(a.contains(e.centre) for a in areas)
    )


def is_typing_password(elements: Iterable[Element]) -> bool:
    return any(element.focused and element.password for element in elements)


def rotation(xml: str) -> int:
    """Quarter turns from the display's natural orientation."""
    found = re.search(r'<hierarchy[^>]* rotation="(\d)"', xml)
    return int(found[1]) if found else 0


def is_scrollable(xml: str) -> bool:
    return ' scrollable="true"' in xml


def parse_elements(xml: str, size: Size) -> tuple[Element, ...]:
    """The visible elements. A control with no label of its own takes its first child's."""
    if xml.count("<node") > MAX_NODES:
        raise DeviceError(f"The screen's UI tree has over {MAX_NODES} nodes. Use a simpler screen.")
    try:
        root = etree.fromstring(xml.encode(errors="replace"), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise DeviceError(f"The screen's UI tree cannot be read ({error.msg}). Use another screen.") from error
    if root.xpath("node/" * MAX_DEPTH + "node"):
        raise DeviceError(f"The screen's UI tree is over {MAX_DEPTH} levels deep. Use a simpler screen.")
    return tuple(dict.fromkeys(_elements(root, size, lent=None)))


def _elements(parent: etree._Element, size: Size, lent: list[Element] | None) -> Iterator[Element]:
    is_list = parent.get("class", "").endswith(_ADAPTER_VIEWS)
    for node in parent.iterchildren("node"):
        box = _box(node, size)
        if node.get("display-id", "0") != "0":  # inputs go to the main display only
            continue
        if box is None:
            yield from _elements(node, size, lent)
        elif is_list or _is_control(node):
            yield from _control(node, box, size)
        else:
            if label := _label(node):
                text = Element(label, box, checked=_flag(node, "checked"), package=node.get("package", ""))
                if lent is None:
                    yield text
                else:
                    lent.append(text)
            yield from _elements(node, size, lent)


def _control(node: etree._Element, box: Box, size: Size) -> Iterator[Element]:
    texts: list[Element] = []
    inner = list(_elements(node, size, texts))
    label = _label(node) or (texts.pop(0).label if texts else _name_from_id(node))
    editable = "EditText" in node.get("class", "") or "AutoComplete" in node.get("class", "")
    # A settings row shows its state on a switch inside it.
    switches = [node] if _is_switch(node) else [*filter(_is_switch, node.iterdescendants("node"))]
    hint = _tidy(node.get("hint")) if editable else ""
    if label or editable:
        yield Element(
            label or UNNAMED_FIELD,
            box,
            interactive=node.get("enabled") != "false",
            editable=editable,
            focused=editable and _flag(node, "focused"),
            checked=_flag(switches[0] if len(switches) == 1 else node, "checked"),
            checkable=len(switches) == 1,
            password=_flag(node, "password"),
            package=SYSTEM_BARS if _TASKBAR_BUTTON.search(node.get("resource-id", "")) else node.get("package", ""),
            hint=hint,
            searches=editable and bool(_SEARCH_BOX.search(f"{hint} {_name_from_id(node)}")),
        )
    # A row's subtitle stays an element of its own: a goal may name it, and a tap on it reaches the row.
    yield from texts
    yield from inner


def _is_control(node: etree._Element) -> bool:
    return any(_flag(node, name) for name in ("clickable", "long-clickable", "checkable"))


def _is_switch(node: etree._Element) -> bool:
    """vivo's have a state, and do not say that they are checkable."""
    return _flag(node, "checkable") or (node.get("class", "").endswith(".Switch") and _flag(node, "clickable"))


def _flag(node: etree._Element, name: str) -> bool:
    return node.get(name) == "true"


def _label(node: etree._Element) -> str:
    text = "" if _flag(node, "password") else node.get("text")
    return _tidy(text or node.get("content-desc") or node.get("hint"))


def _tidy(text: str | None) -> str:
    return " ".join((text or "").split())[:MAX_LABEL]


def _name_from_id(node: etree._Element) -> str:
    """An unlabelled icon is often named by its id: `app:id/shareButton` reads "share button"."""
    name = node.get("resource-id", "").rpartition("/")[2]
    return " ".join(re.findall(r"[A-Z]?[a-z]+", name)).lower()[:MAX_LABEL]


def _box(node: etree._Element, size: Size) -> Box | None:
    bounds = _BOUNDS.fullmatch(node.get("bounds", ""))
    if bounds is None or node.get("visible-to-user") == "false":
        return None
    x1, y1, x2, y2 = map(int, bounds.groups())
    (left, top), (right, bottom) = to_grid((x1, y1), size), to_grid((x2, y2), size)
    return (left, top, right, bottom) if left < right and top < bottom else None
