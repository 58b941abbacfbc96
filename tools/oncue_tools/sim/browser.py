"""`adb reverse`, and the phone's browser, which is headless Chromium on this computer."""

import asyncio
import os
import re
import shutil
import tempfile
from contextlib import suppress
from functools import partial

from oncue_tools.sim.adbd import Stream

_LOOPBACK = "127.0.0.1"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"),
    *("--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {_LOOPBACK}"),
    "--remote-debugging-pipe",  # it then ends when that pipe closes, so it cannot outlive a killed simulator
)


class Browser:
    def __init__(self) -> None:
        self.reversed: dict[int, asyncio.Server] = {}
        self._tabs: set[asyncio.Task[None]] = set()

    async def serve_reverse(self, service: str, stream: Stream) -> None:
        """The phone shares this computer's loopback, and so its free ports. Like adbd, it takes no localhost:0."""
        if forward := re.fullmatch(r"reverse:forward:(?:norebind:)?tcp:(?:localhost:(?!0))?(\d+);(tcp:\d+)", service):
            try:
                server = await asyncio.start_server(partial(stream.host.dial, forward[2]), _LOOPBACK, int(forward[1]))
            except (OSError, OverflowError):
                return await stream.send(b"FAIL0014cannot bind listener")
            port = server.sockets[0].getsockname()[1]
            self.reversed[port] = server
            await stream.send(f"OKAY{len(str(port)):04x}{port}".encode())
        elif (kill := re.fullmatch(r"reverse:killforward:tcp:(\d+)", service)) and int(kill[1]) in self.reversed:
            self.reversed.pop(int(kill[1])).close()
            for tab in self._tabs:
                tab.cancel()
            await stream.send(b"OKAY")
        elif service == "reverse:list-forward":
            listing = "".join(f"host tcp:{port} tcp:0\n" for port in self.reversed)
            await stream.send(f"{len(listing):04x}{listing}".encode())
        else:
            await stream.send(b"FAIL000bunsupported")

    def open(self, url: str) -> bool:
        """Only pages behind a reversed port, since it is this computer that would reach any other."""
        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
        if (
            program is None
            or os.name != "posix"
            or not any(url.startswith(f"http://{_LOOPBACK}:{p}/") for p in self.reversed)
        ):
            return False
        self._tabs.add(tab := asyncio.create_task(_browse(program, url)))
        tab.add_done_callback(self._tabs.discard)
        return True


async def _browse(program: str, url: str) -> None:
    flags = [*_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1', "sh", program, *flags, f"--user-data-dir={profile}", url]
        process = await asyncio.create_subprocess_exec(*command, **pipes)  # type: ignore[arg-type]
        with suppress(asyncio.CancelledError):
            await process.wait()
        await process.communicate(b"")
