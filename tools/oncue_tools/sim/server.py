"""Runs a simulated phone on a loopback port."""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from oncue.media import read_audio, to_pcm
from oncue_device.errors import InputError
from oncue_tools.sim.adbd import Host, Service
from oncue_tools.sim.device import SDK_LEVELS, Device, Programs
from oncue_tools.sim.faults import Fault
from oncue_tools.sim.scrcpy_server import AUDIO_RATE
from oncue_tools.sim.shell import serve_shell, serve_sync
from oncue_tools.sim.world import RealScreen, World

_LOOPBACK = "127.0.0.1"
_ANNOUNCE_S = 0.25
_UNPLUGGED_S = 1.5


@dataclass(frozen=True)
class SimOptions:
    port: int = 5555  # 0 takes any free one
    play: tuple[Path, ...] = ()
    screen: Path | None = None
    events: Path | None = None
    seed: int = 0
    android: int = 14
    scrcpy_version: str = "4.1"
    faults: tuple[Fault, ...] = ()


def serial_of(port: int) -> str:
    return f"emulator-{port - 1}"


class SimulatedPhone:
    def __init__(self, options: SimOptions, programs: Programs) -> None:
        if options.android not in SDK_LEVELS:
            raise InputError(f"There is no simulated Android {options.android}. Choose 9 to 16.")
        self._options = options
        track = cache(lambda path: to_pcm(read_audio(path, AUDIO_RATE)))
        title = " ".join(re.findall(r"[^\W_]+", options.play[0].stem)).capitalize() if options.play else None
        capture = RealScreen.load(options.screen) if options.screen else None
        world = World(options.seed, time.monotonic, title, capture=capture, log=self._log)
        world.settings.make_switch("Dark theme")  # as on a phone, whatever the seed
        playlist = [*map(track, options.play)]
        self._device = Device(world, playlist, options.android, options.scrcpy_version, self._unplug, programs)
        self._hosts: set[Host] = set()
        self._plugged_in_at = 0.0
        for fault in options.faults:
            self._device.inflict(fault)

    def _log(self, event: str, **details: object) -> None:
        if self._options.events:
            with self._options.events.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"event": event, "t": time.monotonic(), **details}) + "\n")

    def _unplug(self) -> None:
        self._plugged_in_at = time.monotonic() + _UNPLUGGED_S
        for host in self._hosts:
            host.drop()

    def _find_service(self, name: str) -> Service | None:
        if name.startswith(("shell:", "shell,", "exec:")):
            return partial(serve_shell, self._device, name)
        if name.startswith("reverse:"):
            return partial(self._device.browser.serve_reverse, name)
        return partial(serve_sync, self._device) if name == "sync:" else self._device.listeners.get(name)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host, faults = Host(writer, self._find_service), self._device.faults
        if time.monotonic() < self._plugged_in_at:
            host.drop()
        self._hosts.add(host)
        try:
            with suppress(asyncio.CancelledError):  # the phone is being switched off
                await host.serve(reader, Fault.UNAUTHORISED not in faults, Fault.OFFLINE not in faults)
        finally:
            self._hosts.discard(host)

    async def serve(self, on_ready: Callable[[int], None]) -> None:
        try:
            server = await asyncio.start_server(self._accept, _LOOPBACK, self._options.port)
        except OSError as error:
            raise InputError(f"Port {self._options.port} is in use or not allowed. Pass another --port.") from error
        port = server.sockets[0].getsockname()[1]
        try:
            self._log("ready", port=port)
        except OSError as error:
            raise InputError(
                f"Cannot write {self._options.events} ({error.strerror}). Pass another --events."
            ) from error
        on_ready(port)
        while True:
            if not self._hosts and time.monotonic() >= self._plugged_in_at:
                await _announce(port)
            await asyncio.sleep(_ANNOUNCE_S)


async def _announce(port: int) -> None:
    """As an emulator does; an adb server looks for phones by itself only when it starts."""
    message = f"host:emulator:{port}"
    with suppress(OSError):
        _, writer = await asyncio.open_connection(_LOOPBACK, int(os.environ.get("ANDROID_ADB_SERVER_PORT", 5037)))
        writer.write(f"{len(message):04x}{message}".encode())
        writer.close()
        await writer.wait_closed()
