"""A private adb server with simulated phones, for the demo, the benchmarks and the tests."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import adbutils

from oncue_device.errors import DeviceError, InputError
from oncue_device.link import TIMEOUT_S, Link, poll
from oncue_tools.sim.server import serial_of

AGENT = (sys.executable, "-P", "-m", "oncue_tools")
_START_S = 30.0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


@dataclass(frozen=True)
class RigPhone:
    serial: str
    process: subprocess.Popen[bytes]
    log: Path

    def events(self, *names: str) -> list[dict[str, Any]]:
        return _events(self.log, names)

    def stop(self) -> None:
        _stop(self.process)


def _events(log: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    whole_lines = log.read_text("utf-8").split("\n")[:-1]
    return [event for event in map(json.loads, whole_lines) if event["event"] in names]


class _PrivateClient(adbutils.AdbClient):  # type: ignore[misc]
    """A stock client whose server is down starts another: the user's own, on the default port."""

    is_served = False

    def make_connection(self, timeout: float | None = None) -> adbutils.AdbConnection:
        if not self.is_served:
            raise adbutils.AdbError("the private adb server is not running")
        return super().make_connection(timeout)


class Rig:
    """The server looks for no USB phone, emulator or network device, so it cannot touch the user's."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="oncue-")))
        self.port = free_port()
        isolated = {"ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0", "ADB_LOCAL_TRANSPORT_MAX_PORT": "5553"}
        self.environment = {**os.environ, **isolated, "ANDROID_ADB_SERVER_PORT": str(self.port)}
        for name in ("ANDROID_SERIAL", "ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_HOST"):
            self.environment.pop(name, None)
        self.client = _PrivateClient(port=self.port, socket_timeout=TIMEOUT_S)

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.push(self)
            self.start_server()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.client.is_served = False
        self._stack.close()

    def _spawn(self, command: Sequence[str], output: Path) -> subprocess.Popen[bytes]:
        with output.open("wb") as file:
            # In a session of its own, so that Ctrl-C reaches the agent first and the phone outlives it.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=self.environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
            )
        self._stack.callback(_stop, process)
        return process

    def start_server(self) -> None:
        try:
            adb = adbutils.adb_path()
        except adbutils.AdbError as error:
            raise DeviceError("adb is not installed. Install Android's platform tools.") from error
        self._server = self._spawn([adb, "-P", str(self.port), "server", "nodaemon"], self._folder / "adb.log")

        def listening() -> bool | None:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0 or None

        if not poll(listening, _START_S):
            raise DeviceError(f"{adb} did not start a server. Reinstall Android's platform tools.")
        self.client.is_served = True

    def stop_server(self) -> None:
        self.client.is_served = False
        _stop(self._server)

    def add_phone(self, *arguments: str | Path) -> RigPhone:
        """Starts `agent sim` with these arguments."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        log, output = folder / "events.jsonl", folder / "output"
        log.touch()
        command = [*AGENT, "sim", "--port", "0", "--events", log, *arguments]
        process = self._spawn([*map(str, command)], output)
        ready = poll(lambda: _events(log, ["ready"]) or (None if process.poll() is None else []), _START_S)
        if not ready:
            raise InputError(output.read_text(errors="replace").strip() or "The simulated phone did not start.")
        return RigPhone(serial_of(ready[0]["port"]), process, log)

    def link(self, phone: RigPhone) -> Link:
        return Link.find(phone.serial, _START_S, self.client)
