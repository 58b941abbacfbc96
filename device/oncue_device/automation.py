"""uiautomator2's server on the phone, and calls to it.

uiautomator2's own client resends a call after an error and ignores timeouts, so an action could
happen twice or hang. This one sends each call once, in one write, with a deadline.
"""

import json
import socket
import threading
from functools import cache
from http.client import HTTPException, HTTPResponse
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from oncue_device.errors import DeviceError, LinkLostError, NoReplyError
from oncue_device.link import TIMEOUT_S, Helper, Link
from oncue_device.loopback import confined

_JAR = "/data/local/tmp/oncue-u2.jar"
_SERVICE = "tcp:9008"
_LAUNCH_S = 20.0
_MAX_REPLY_BYTES = 16 << 20
INPUT_DENIED = (
    "The phone rejected the input. If the app is running normally: in Developer options, turn on "
    '"USB debugging (Security settings)" or "Disable permission monitoring", then restart the phone.'
)


@cache
def _jar() -> bytes:
    return confined(Path(str(distribution("uiautomator2").locate_file("uiautomator2/assets/u2.jar"))).read_bytes())


class Automation:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._helper: Helper | None = None
        self._starting = threading.Lock()
        self._closed = False
        self._connect().close()

    def close(self) -> None:
        """Stops the server if this started it. Any app on the phone can reach it."""
        self._closed = True
        if self._helper:
            self._helper.close()

    def _connect(self) -> socket.socket:
        if stream := self._link.open(_SERVICE):
            return stream
        with self._starting:
            return self._link.open(_SERVICE) or self._launch()

    def _launch(self) -> socket.socket:
        if self._closed:
            raise LinkLostError(f"The connection to {self._link.serial} is closed. Connect again.")
        self._link.keep(_jar(), _JAR)
        if self._helper:
            self._helper.close()
        helper = self._helper = self._link.launch(_JAR, "com.wetest.uia2.Main", "-p", "9008")
        if stream := helper.connect(self._link, _SERVICE, _LAUNCH_S):
            return stream
        helper.close()
        if "already registered" in helper.output:
            raise DeviceError(
                "Another tool holds the phone's UI automation (Appium, Maestro or a UI test). Stop it and run again."
            )
        raise DeviceError(f"uiautomator2 did not start ({helper.complaint}). Restart the phone.")

    def call(self, method: str, *params: object, timeout: float = TIMEOUT_S) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        head = f"POST /jsonrpc/0 HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        with self._connect() as stream, self._link.watched(NoReplyError), HTTPResponse(stream) as response:
            stream.settimeout(timeout)
            stream.sendall(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
            try:
                response.begin()
                if (response.length or 0) > _MAX_REPLY_BYTES:
                    raise DeviceError(
                        f"The reply to {method} is over {_MAX_REPLY_BYTES >> 20} MB. Use a simpler screen."
                    )
                reply = json.loads(response.read(_MAX_REPLY_BYTES))
            except (HTTPException, ValueError) as error:
                raise ConnectionError(f"no whole reply to {method}") from error
        if "error" not in reply:
            return reply.get("result")
        if "INJECT_EVENTS" in str(reply["error"]):
            raise DeviceError(INPUT_DENIED)
        # Only the exception's class: its text may quote what was being typed.
        raise DeviceError(f"The phone failed to {method} ({reply['error'].get('message')}). Run `agent doctor`.")
