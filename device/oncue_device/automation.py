"""uiautomator2's server on the phone, and calls to it.

uiautomator2's own client resends a call after an error and ignores timeouts, so an action could
happen twice or hang. This one sends each call once, in one write, with a deadline.
"""

import json
import random
import re
import socket
import threading
import zlib
from functools import lru_cache
from http.client import HTTPException, HTTPResponse
from importlib.metadata import distribution
from pathlib import Path
from string import ascii_letters, digits
from typing import Any, NamedTuple, Self

from oncue_device.confining import KEY_LENGTH, STOCK_ROUTE, confined, keyed
from oncue_device.errors import DeviceError, LinkLostError, NoReplyError
from oncue_device.link import TIMEOUT_S, Helper, Link

# Apps can open a file there but not list the folder, so the jar's name keeps its key for any computer that may use adb.
_FOLDER, _JAR = "/data/local/tmp", "oncue-u2-{}.jar"
_PORTS = range(10_000, 30_000)
_LAUNCH_S = 20.0
_MAX_REPLY_BYTES = 16 << 20
INPUT_DENIED = (
    "The phone rejected the input. If the app is running normally: in Developer options, turn on "
    '"USB debugging (Security settings)" or "Disable permission monitoring", then restart the phone.'
)


class _Server(NamedTuple):
    port: int
    route: str

    @classmethod
    def of(cls, key: str) -> Self:
        """Not on the stock port, where uiautomator2's own client would take it for a server that it can use."""
        return cls(_PORTS[zlib.crc32(key.encode()) % len(_PORTS)], keyed(STOCK_ROUTE, key))


_STOCK = _Server(9008, STOCK_ROUTE)


@lru_cache(4)
def _jar(key: str) -> bytes:
    stock = distribution("uiautomator2").locate_file("uiautomator2/assets/u2.jar")
    return confined(Path(str(stock)).read_bytes(), key)


class Automation:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._server: _Server | None = None
        self._helper: Helper | None = None
        self._starting = threading.Lock()
        self._closed = False
        self._connect()[0].close()

    def close(self) -> None:
        """Stops the server if this started it."""
        self._closed = True
        if self._helper:
            self._helper.close()

    def _open(self, *servers: _Server) -> tuple[socket.socket, _Server] | None:
        return next(((stream, one) for one in servers if (stream := self._link.open(f"tcp:{one.port}"))), None)

    def _connect(self) -> tuple[socket.socket, _Server]:
        """To whichever server is running, since a phone allows only one."""
        if self._server and (opened := self._open(self._server)):
            return opened
        with self._starting:
            keys = re.findall(_JAR.format(f"([A-Za-z0-9]{{{KEY_LENGTH}}})"), self._link.shell("ls", _FOLDER))
            stream, self._server = self._open(*map(_Server.of, keys), _STOCK) or self._launch(keys)
            return stream, self._server

    def _launch(self, keys: list[str]) -> tuple[socket.socket, _Server]:
        if self._closed:
            raise LinkLostError(f"The connection to {self._link.serial} is closed. Connect again.")
        key = keys[0] if keys else "".join(random.SystemRandom().choices(ascii_letters + digits, k=KEY_LENGTH))
        path, server = f"{_FOLDER}/{_JAR.format(key)}", _Server.of(key)
        self._link.keep(_jar(key), path)
        if self._helper:
            self._helper.close()
        helper = self._helper = self._link.launch(path, "com.wetest.uia2.Main", "-p", str(server.port))
        if stream := helper.connect(self._link, f"tcp:{server.port}", _LAUNCH_S):
            return stream, server
        helper.close()
        if "already registered" in helper.output:
            raise DeviceError(
                "Another tool holds the phone's UI automation (Appium, Maestro or a UI test). Stop it and run again."
            )
        raise DeviceError(f"uiautomator2 did not start ({helper.complaint}). Restart the phone.")

    def call(self, method: str, *params: object, timeout: float = TIMEOUT_S) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        stream, server = self._connect()
        head = f"POST {server.route} HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        with stream, self._link.watched(NoReplyError), HTTPResponse(stream) as response:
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
