"""The ADB link to one phone. Every call has a deadline."""

import hashlib
import os
import random
import re
import shlex
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import adbutils

from oncue_device.errors import DeviceError, InputError, LinkLostError

_T = TypeVar("_T")
TIMEOUT_S = 10.0
_POLL_S = 0.05
_KEPT_OUTPUT = 8192
_REVERSE_PORTS = range(20_000, 30_000)  # browsers block none of these
_STATE_FIXES = {
    "unauthorized": "has not authorised this computer. Unlock it and accept the USB debugging prompt.",
    "offline": "is offline. Replug its cable, or turn USB debugging off and on.",
    "no": "cannot be opened by this user. Add a udev rule for it, then replug it.",  # "no permissions"
}


def poll(attempt: Callable[[], _T | None], seconds: float) -> _T | None:
    """The first result of `attempt` that is not None, within a deadline."""
    deadline = time.monotonic() + seconds
    while (result := attempt()) is None and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return result


@dataclass(frozen=True)
class Listing:
    serial: str
    state: str
    model: str | None

    @property
    def problem(self) -> str | None:
        fix = _STATE_FIXES.get(self.state, f"is in the state '{self.state}'. Restart it into Android.")
        return None if self.state == "device" else f"{self.serial} {fix}"


def adb_client() -> adbutils.AdbClient:
    return adbutils.AdbClient(socket_timeout=TIMEOUT_S)


def list_phones(client: adbutils.AdbClient) -> list[Listing]:
    try:
        with client.make_connection() as connection:
            connection.send_command("host:devices-l")
            connection.check_okay()
            return read_listing(connection.read_string_block())
    except (adbutils.AdbError, OSError, ValueError, subprocess.SubprocessError) as error:
        raise LinkLostError(
            f"No adb server answers on port {client.port} ({error}). "
            "Install adb, or set ANDROID_ADB_SERVER_PORT to a free port."
        ) from error


def read_listing(text: str) -> list[Listing]:
    """adbutils would cut a serial at its space. A phone on Wi-Fi can have one: `adb-ID (2)._adb-tls-connect._tcp`."""
    rows = re.finditer(r"^(\S+(?: \(\d+\)\S*)?)\s+(\w+)(?:.* model:(\S+))?", text, re.MULTILINE)
    return [Listing(*row.groups()) for row in rows]


def _choose(phones: list[Listing], serial: str | None) -> Listing:
    names = ", ".join(phone.serial for phone in phones)
    if serial is None and len(phones) > 1:
        raise InputError(f"Several phones are connected ({names}). Choose one with --serial.")
    phone = next((phone for phone in phones if serial in (None, phone.serial)), None)
    if phone is None and phones:
        raise DeviceError(f"{serial} is not connected. Plug it in, or pass one of these to --serial: {names}.")
    if phone is None:
        missing = f"{serial} is not connected" if serial else "No phone is connected"
        raise DeviceError(f"{missing}. Plug a phone in with USB debugging on, or start `agent sim`.")
    if phone.problem:
        raise DeviceError(phone.problem)
    return phone


class Link:
    def __init__(self, client: adbutils.AdbClient, phone: Listing) -> None:
        self.client, self.serial = client, phone.serial

    @classmethod
    def find(cls, serial: str | None = None, wait_s: float = 0, client: adbutils.AdbClient | None = None) -> "Link":
        """The phone named by `serial` or ANDROID_SERIAL, or the only one, once it is ready."""
        client, serial = client or adb_client(), serial or os.environ.get("ANDROID_SERIAL") or None

        def ready() -> Listing | None:
            with suppress(DeviceError):
                return _choose(list_phones(client), serial)
            return None

        return cls(client, poll(ready, wait_s) or _choose(list_phones(client), serial))

    @contextmanager
    def watched(self, failure: type[LinkLostError] = LinkLostError) -> Iterator[None]:
        try:
            yield
        except (adbutils.AdbError, OSError, EOFError, subprocess.SubprocessError) as error:
            raise failure(f"Lost {self.serial} ({error}). Check its cable or Wi-Fi.") from error

    def open(self, service: str, timeout: float = TIMEOUT_S) -> socket.socket | None:
        """A stream to one of the phone's services, or None if nothing listens there."""
        with self.watched():
            connection = self.client.make_connection(timeout)
            stream: socket.socket = connection.conn
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                # adbutils' own way asks for the server's version first, which costs 10 ms a stream.
                for request in (f"host:transport:{self.serial}", service):
                    connection.send_command(request)
                    connection.check_okay()
            except adbutils.AdbError as error:
                stream.close()
                if str(error) != "closed":
                    raise
                return None
        return stream

    def _start(self, service: str, timeout: float = TIMEOUT_S) -> socket.socket:
        if (stream := self.open(service, timeout)) is None:
            raise LinkLostError(f"{self.serial} would not open a shell. Replug it.")
        return stream

    def output(self, *command: str, timeout: float = TIMEOUT_S) -> bytes:
        """What a command prints. Its arguments are quoted, so none is ever shell syntax."""
        return self._read(f"exec:{shlex.join(command)}", timeout)

    def _read(self, service: str, timeout: float = TIMEOUT_S) -> bytes:
        stream = self._start(service, timeout)
        with stream, self.watched(), stream.makefile("rb") as file:
            return file.read()

    def shell(self, *command: str) -> str:
        return self.output(*command).decode(errors="replace")

    def follow(self, *command: str) -> socket.socket:
        """A command's output as it comes. It runs on a terminal, so it holds no line back and ends with the stream."""
        stream = self._start(f"shell:{shlex.join(command)}")
        stream.settimeout(None)
        return stream

    @contextmanager
    def reversed(self, port: int) -> Iterator[int]:
        """A port on the phone's loopback that leads to this one on the computer's."""
        # Without "localhost" adbd would listen on the phone's network too, and with it, it takes no port 0.
        for own in random.SystemRandom().sample(_REVERSE_PORTS, 3):
            answer = self._read(f"reverse:forward:norebind:tcp:localhost:{own};tcp:{port}").decode(errors="replace")
            if answer.startswith("OKAY"):
                break
        else:
            raise DeviceError(f"{self.serial} refused `adb reverse` ({answer[8:]}). Connect it by USB.")
        try:
            yield own
        finally:
            with suppress(DeviceError):  # a lost phone has dropped it already
                for name in (f"tcp:{own}", f"tcp:localhost:{own}"):  # adbd's versions name it differently
                    self._read(f"reverse:killforward:{name}")

    def holds(self, path: str, sha256: str) -> bool:
        return self.shell("toybox", "sha256sum", path).startswith(sha256)

    def keep(self, content: bytes, path: str) -> None:
        """Pushes it unless the phone has it."""
        if self.holds(path, hashlib.sha256(content).hexdigest()):
            return
        with self.watched():
            try:
                self.client.device(self.serial).sync.push(content, path, 0o644, check=True)
            except (AssertionError, struct.error) as error:  # how adbutils meets a stream that has ended
                raise EOFError("a push was cut off") from error

    def find_again(self, wait_s: float) -> "Link":
        def back() -> Link | None:
            with suppress(DeviceError), self.watched():
                if ":" in self.serial:  # a restarted adb server forgets phones on Wi-Fi
                    self.client.connect(self.serial, timeout=2)
                return Link.find(self.serial, 0, self.client)
            return None

        return poll(back, wait_s) or Link.find(self.serial, 0, self.client)

    def launch(self, jar: str, *arguments: str) -> "Helper":
        return Helper(self._start(f"shell:CLASSPATH={shlex.quote(jar)} app_process / {shlex.join(arguments)}"))


def hang_up(stream: socket.socket) -> None:
    """Closes a stream that another thread may be reading."""
    with suppress(OSError):
        stream.shutdown(socket.SHUT_RDWR)
    stream.close()


class Helper:
    """A process on the phone. It ends when its stream closes, so it cannot outlive this one, even a killed one."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream, self._output = stream, b""
        stream.settimeout(None)
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def _drain(self) -> None:
        with suppress(OSError):
            while chunk := self._stream.recv(4096):
                self._output = (self._output + chunk)[-_KEPT_OUTPUT:]

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def connect(self, link: Link, service: str, seconds: float) -> socket.socket | None:
        """A stream to the service that this process offers, unless it ends or takes too long."""
        stream = poll(lambda: link.open(service) or (None if self.running else False), seconds)
        return stream if isinstance(stream, socket.socket) else None

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    @property
    def complaint(self) -> str:
        lines = self.output.splitlines() or ["no output"]
        return next((line for line in lines if "ERROR" in line or "Exception" in line), lines[-1]).strip()

    def close(self) -> None:
        hang_up(self._stream)
