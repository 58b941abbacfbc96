"""A phone's apps, player and inputs, on any clock. Data generation drives it directly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from random import Random

import numpy as np
from lxml import etree
from PIL import Image as Pillow

from oncue_device.actions import Size
from oncue_device.arrays import Image
from oncue_device.errors import InputError
from oncue_tools.sim import ui
from oncue_tools.sim.apps import SETTINGS, App, Launcher, Notes, Player, Settings
from oncue_tools.sim.media import Clock, Media, Sign, moving_picture

DISPLAYS = ((1080, 2400), (1080, 2340), (720, 1600), (1440, 3120), (1080, 1920), (1200, 2670))
MAX_VOLUME = 15


class KeyCode(IntEnum):
    HOME = 3
    BACK = 4
    VOLUME_UP = 24
    VOLUME_DOWN = 25
    ENTER = 66
    MEDIA_PLAY_PAUSE = 85
    MEDIA_NEXT = 87
    MEDIA_PLAY = 126
    MEDIA_PAUSE = 127


@dataclass(frozen=True)
class RealScreen:
    """A real app's screen, which the phone shows and which never responds."""

    xml: str
    package: str
    picture: Pillow.Image

    @classmethod
    def load(cls, path: Path) -> "RealScreen":
        try:
            tree = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False))
            picture = Pillow.open(path.with_suffix(".png")).convert("RGB")
        except (OSError, etree.XMLSyntaxError) as error:
            raise InputError(
                f"Cannot show {path}: {error}. Give a uiautomator dump, NAME.xml, with NAME.png beside it."
            ) from error
        package = next((node.get("package") for node in tree.iter("node")), None) or "org.example.capture"
        return cls(etree.tostring(tree, encoding="unicode"), package, picture)


class World:
    def __init__(
        self,
        seed: int,
        clock: Clock,
        title: str | None = None,
        settings: Sequence[str] = SETTINGS,
        capture: RealScreen | None = None,
        log: Callable[..., None] | None = None,
    ) -> None:
        """With a `title`, the phone starts in the player. `log` is told of every input."""
        random = Random(seed)
        self._seed, self._capture, self.log = seed, capture, log or (lambda event, **details: None)
        self.size: Size = capture.picture.size if capture else random.choice(DISPLAYS)
        self.rotation = 0
        self.theme = ui.Theme.random(random)
        self.media = Media(clock, title or "Untitled")
        self.player = Player(random, self.media, lambda: self._set_playing(not self.media.playing))
        self.settings, self.notes = Settings(random, settings), Notes(random)
        self.apps: list[App] = [self.player, self.settings, self.notes]
        self.launcher = Launcher(random, self.apps, self.launch)
        self.app: App = self.player if title else self.launcher
        self.media_owner: App = self.player
        self.volume = 9
        self.effects: list[tuple[str, float]] = []  # what has been done to the phone, and when on the media clock
        self._sign_at: Callable[[float], Sign | None] = lambda time: None
        self._backdrop = lru_cache(2)(self._draw)

    def install(self, apps: list[App], random: Random, sign_at: Callable[[float], Sign | None]) -> None:
        """In place of the usual ones."""
        self.apps, self._sign_at = apps, sign_at
        self.app = self.launcher = Launcher(random, apps, self.launch)

    def note(self, effect: str) -> None:
        self.effects.append((effect, self.media.position))

    @property
    def has_keyboard(self) -> bool:
        return any(widget.focused for widget in self.widgets())

    @property
    def package(self) -> str:
        return self._capture.package if self._capture else self.app.package

    def widgets(self) -> list[ui.Widget]:
        return [] if self._capture else self.app.widgets(self.size)

    def xml(self) -> str:
        if self._capture:
            return self._capture.xml
        return ui.to_xml(self.widgets(), self.package, self.size, self.rotation)

    def _draw(self, widgets: tuple[ui.Widget, ...], size: Size, to: Size) -> Image:
        if self._capture:
            return np.array(self._capture.picture.resize(to, Pillow.Resampling.BILINEAR))
        return ui.draw(widgets, self.theme, size, to)

    def frame(self, to: Size) -> Image:
        widgets = self.widgets()
        backdrop = self._backdrop(tuple(widgets), self.size, to)
        if not widgets or widgets[0].look != "video":
            return backdrop
        pixels = backdrop.copy()
        left, top, right, bottom = ui.scaled(widgets[0].rect, self.size, to)
        picture = moving_picture(right - left, bottom - top, self.media.position, self._seed)
        sign = self._sign_at(self.media.position)
        pixels[top:bottom, left:right] = sign.drawn_on(picture) if sign else picture
        for overlay in widgets[1:]:
            left, top, right, bottom = ui.scaled(overlay.rect, self.size, to)
            pixels[top:bottom, left:right] = backdrop[top:bottom, left:right]
        return pixels

    def launch(self, app: App) -> None:
        self.app = app

    def widget_at(self, x: int, y: int) -> ui.Widget | None:
        return next((w for w in reversed(self.widgets()) if w.on_tap and w.contains(x, y)), None)

    def tap(self, x: int, y: int, event: str = "tap", is_ignored: bool = False) -> None:
        widget = None if is_ignored else self.widget_at(x, y)
        self.log(event, x=x, y=y, target=widget and widget.label, media_s=round(self.media.position, 3))
        if widget and (respond := (widget.on_hold if event == "long_press" else None) or widget.on_tap):
            respond()

    def swipe(self, x1: int, y1: int, x2: int, y2: int) -> None:
        self.log("swipe", x1=x1, y1=y1, x2=x2, y2=y2)
        self.app.scroll((y1 - y2) / self.size[1])

    def type(self, text: str) -> None:
        self.log("text", text=text)
        self.app.type(text)

    def key(self, code: int) -> None:
        self.log("key", code=code, media_s=round(self.media.position, 3))
        match code:
            case KeyCode.HOME:
                self.app = self.launcher
            case KeyCode.BACK if not self.app.back():
                self.app = self.launcher
            case KeyCode.ENTER:
                self.app.enter()
            case KeyCode.MEDIA_NEXT:
                self.note("media_next")
            case KeyCode.VOLUME_UP | KeyCode.VOLUME_DOWN:
                self.note(KeyCode(code).name.lower())
                self.volume = max(0, min(self.volume + (1 if code == KeyCode.VOLUME_UP else -1), MAX_VOLUME))
            case KeyCode.MEDIA_PLAY | KeyCode.MEDIA_PAUSE if self.media.started and self.media.obeys_keys:
                self._set_playing(code == KeyCode.MEDIA_PLAY)
            case KeyCode.MEDIA_PLAY_PAUSE if self.media.started and self.media.obeys_keys:
                self._set_playing(not self.media.playing)

    def start_playing(self) -> None:
        self.media.play()
        self.player.show_controls()

    def _set_playing(self, playing: bool) -> None:
        if playing != self.media.playing:
            (self.start_playing if playing else self.media.pause)()
            self.note(effect := "playing" if playing else "paused")
            self.log(effect, media_s=round(self.media.position, 3))
