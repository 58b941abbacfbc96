"""Carries out actions through uiautomator2."""

import time

from oncue_device.actions import Action, Key, Kind, Size, to_pixels
from oncue_device.apps import LAUNCHABLE, launchable, matching_apps
from oncue_device.automation import INPUT_DENIED, Automation
from oncue_device.errors import DeviceError, under_way
from oncue_device.keyboard import Keyboard
from oncue_device.link import Link
from oncue_device.scrcpy import Server

KEY_CODES: dict[Key | Kind, int] = {
    Kind.HOME: 3,
    Kind.BACK: 4,
    Key.VOLUME_UP: 24,
    Key.VOLUME_DOWN: 25,
    Key.ENTER: 66,
    Key.MEDIA_NEXT: 87,
    Key.MEDIA_PLAY: 126,
    Key.MEDIA_PAUSE: 127,
}
_UNKNOWN_KEY = 0
_QUICK_TAP_MS = 30
_DOUBLE_TAP_GAP_S = 0.05  # Android takes 40 to 300 ms between touches as a double tap
_LONG_PRESS_MS = 800
_SWIPE_STEPS = 40  # of 5 ms or more


class Control:
    def __init__(self, link: Link, automation: Automation, server: Server | None = None) -> None:
        self.keyboard = Keyboard(link, automation, server)
        self._link, self._call = link, automation.call

    def perform(self, action: Action, size: Size, secret: bool = False, replaces: bool = False) -> None:
        """`size` is the display's when the action was chosen. `secret` and `replaces` are of the text that it types.

        LinkLostError means that nothing happened, and NoReplyError that something may have.
        """
        kind = action.action_type
        if action.coordinate and kind is Kind.DOUBLE_TAP:
            self._double_tap(*to_pixels(action.coordinate, size))
        elif action.coordinate:
            hold = [_LONG_PRESS_MS] if kind is Kind.LONG_PRESS else []
            self._inject("click", *to_pixels(action.coordinate, size), *hold)
        elif action.start_coordinate and action.end_coordinate:
            start, end = to_pixels(action.start_coordinate, size), to_pixels(action.end_coordinate, size)
            self._inject("swipe", *start, *end, _SWIPE_STEPS)
        elif action.text is not None:
            if replaces:
                self.keyboard.clear()
            self.keyboard.type(action.text, secret)
        elif action.app is not None:
            self._open(action.app)
        elif code := KEY_CODES.get(action.key or kind):
            # By code: pressed by name, Back and Home wait up to a second for the screen to change.
            self._inject("pressKeyCode", code)

    def probe(self) -> None:
        """Raises unless the phone accepts input. The key that it sends means nothing to any app."""
        self._inject("pressKeyCode", _UNKNOWN_KEY)

    def _inject(self, method: str, *params: int) -> None:
        if self._call(method, *params) is False:
            if method == "pressKeyCode":
                raise DeviceError(INPUT_DENIED)
            with under_way():  # a touch also reports failure when its window closes under the finger
                self.probe()

    def _double_tap(self, x: int, y: int) -> None:
        self._inject("click", x, y, _QUICK_TAP_MS)
        time.sleep(_DOUBLE_TAP_GAP_S)
        with under_way():
            self._inject("click", x, y, _QUICK_TAP_MS)

    def _open(self, app: str) -> None:
        # `am start`, because `monkey` turns auto-rotate on.
        activities = launchable(self._link)
        matches = matching_apps(app, activities)
        if len(matches) != 1:
            choices = ", ".join(matches) or "no installed app"
            raise DeviceError(f"{app!r} matches {choices}. Name the app by its package.")
        with under_way():
            self._link.shell("am", "start", *LAUNCHABLE, "-n", activities[matches[0]])
