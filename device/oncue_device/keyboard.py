"""Typing, with no keyboard app installed.

Text is pasted, since the clipboard carries any of it. uiautomator2's server writes every request to the
phone's log, so text travels over scrcpy's control socket instead whenever scrcpy runs.
"""

import socket
import struct
from contextlib import ExitStack, closing, suppress

from oncue_device import scrcpy
from oncue_device.automation import Automation
from oncue_device.errors import DeviceError, LinkLostError, under_way
from oncue_device.link import Link, poll
from oncue_device.packets import read_exactly

_READ_BACK_S = 3.0
_CLEAR_S = 1.0  # a hint reads like text, and never goes
_INJECT_TEXT, _SET_CLIPBOARD = 1, 9  # scrcpy's control messages
_ACK_BYTES = 9
_FOCUSED_FIELD = {
    "mask": 0x20020,
    "focused": True,
    "classNameMatches": ".*(EditText|AutoComplete).*",
    "childOrSibling": [],
    "childOrSiblingSelector": [],
}


class Keyboard:
    def __init__(self, link: Link, automation: Automation, server: scrcpy.Server | None) -> None:
        self._link, self._call, self._server = link, automation.call, server

    def read_field(self) -> str | None:
        """The focused field's text or hint; None if there is none, or it is being laid out again."""
        if not self._call("exist", _FOCUSED_FIELD):  # without it, getText would wait for a field
            return None
        try:
            return str(self._call("getText", _FOCUSED_FIELD) or "")
        except LinkLostError:
            raise
        except DeviceError:
            return None

    def clear(self) -> None:
        if before := self.read_field():
            self._call("clearInputText")  # its keys are not waited for
            poll(lambda: self.read_field() != before or None, _CLEAR_S)

    def type(self, text: str, secret: bool) -> None:
        """Types and reads back. A `secret` field may hide or regroup its text, so it need only change."""
        if (before := self.read_field()) is None:
            raise DeviceError("No text field has the focus. Tap one first.")
        if secret and self._server is None:
            raise DeviceError("Without scrcpy, a secret would land in the phone's log. Run `agent doctor`.")

        def arrived() -> bool | None:
            now = self.read_field()
            return (now is not None and now != before and (secret or text in now)) or None

        def is_pending() -> bool:
            with suppress(DeviceError):
                return self.read_field() == before
            return True

        with ExitStack() as stack:
            server = self._server
            control = stack.enter_context(closing(scrcpy.start_control(self._link, server))).first if server else None
            if control and secret and text.isascii() and text.isprintable():
                with under_way(), self._link.watched():  # as key presses, which leave no clipboard history
                    control.sendall(struct.pack(">BI", _INJECT_TEXT, len(text)) + text.encode())
                    typed = poll(arrived, _READ_BACK_S)
            else:
                typed, earlier = None, self._call("getClipboard") or ""
                # Until the paste is seen, the app may still read the clipboard, and must not get the user's.
                stack.callback(lambda: self._restore(control, earlier if typed or not is_pending() else ""))
                self._set_clipboard(control, text)
                if self._call("getClipboard") != text:
                    raise DeviceError("The phone blocks the clipboard, which typing needs. Allow it for the Shell app.")
                with under_way():
                    self._call("pasteClipboard")
                    typed = poll(arrived, _READ_BACK_S)
        if not typed:
            raise DeviceError("The field does not show the text exactly. Check that it accepts such text, pasted.")

    def _restore(self, control: socket.socket | None, text: str) -> None:
        with suppress(DeviceError):
            self._set_clipboard(control, text)

    def _set_clipboard(self, control: socket.socket | None, text: str) -> None:
        if control is None:
            self._call("setClipboard", None, text)
            return
        data = text.encode(errors="replace")
        with self._link.watched(), control.makefile("rb") as replies:
            control.sendall(struct.pack(">BQ?I", _SET_CLIPBOARD, 1, False, len(data)) + data)  # 1 asks for an ack
            read_exactly(replies, _ACK_BYTES)
