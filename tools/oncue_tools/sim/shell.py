"""The phone's shell commands and file transfer."""

import asyncio
import hashlib
import io
import json
import re
import shlex
import struct
from collections.abc import Awaitable, Callable
from posixpath import basename, dirname

from PIL import Image as Pillow

from oncue_tools.sim.adbd import Stream
from oncue_tools.sim.device import Device
from oncue_tools.sim.dumpsys import dumpsys
from oncue_tools.sim.faults import Fault
from oncue_tools.sim.scrcpy_server import ScrcpyServer
from oncue_tools.sim.touchscreen import LISTING
from oncue_tools.sim.u2_server import U2Server
from oncue_tools.sim.world import KeyCode

Print = Callable[[str | bytes], Awaitable[None]]

# The phone comes with scrcpy's 4.1 release in place, so that a demo needs no download.
_RELEASE_PATH = "/data/local/tmp/oncue-scrcpy-4.1.jar"
_RELEASE_SHA256 = "deacb991ed2509715160ffdc7907e47b4160eb30d1566217e9047fd5b8850cae"
_SCRCPY, _U2 = "com.genymobile.scrcpy.Server", "com.wetest.uia2.Main"
_START_S = 0.15
_FINGER_MS = 70


async def serve_shell(device: Device, service: str, stream: Stream) -> None:
    """`shell:`, `exec:` and `shell,v2,...:`; the last frames its output and reports the exit status."""
    options, _, line = service.partition(":")
    framed = "v2" in options.split(",")

    async def emit(text: str | bytes) -> None:
        data = text.encode() if isinstance(text, str) else text
        await stream.send(struct.pack("<BI", 1, len(data)) + data if framed else data)

    line, marker, _ = line.partition("; echo X4EXIT:$?")  # how adbutils learns the status
    try:
        status = await _run(device, shlex.split(line), emit)
    except ValueError as error:
        await emit(f"/system/bin/sh: {error}\n")
        status = 1
    if marker:
        await emit(f"X4EXIT:{status}\n")
    if framed:
        await stream.send(struct.pack("<BIB", 3, 1, status))


async def _run(device: Device, words: list[str], emit: Print) -> int:
    world = device.world
    match words:
        case [classpath, "app_process", "/", main, *arguments]:
            return await _app_process(device, classpath.removeprefix("CLASSPATH="), main, arguments, emit)
        case ["dumpsys", service, *section]:
            await emit(dumpsys(device, service, *section[:1]))
        case ["getprop", name]:
            values = {"ro.build.version.sdk": device.sdk, "ro.build.version.release": device.android}
            await emit(f"{values.get(name, '')}\n")
        case ["toybox", "sha256sum", path] if path == _RELEASE_PATH and path not in device.files:
            await emit(f"{_RELEASE_SHA256}  {path}\n")
        case ["toybox", "md5sum" | "sha256sum" as tool, path]:
            if path not in device.files:
                await emit(f"{tool}: {path}: No such file or directory\n")
                return 1
            await emit(f"{hashlib.new(tool.removesuffix('sum'), device.files[path]).hexdigest()}  {path}\n")
        case ["ls", folder]:
            await emit("".join(f"{basename(path)}\n" for path in sorted(device.files) if dirname(path) == folder))
        case ["wm", "size"]:
            sizes = {"Physical": device.physical, "Override": device.override}
            await emit("".join(f"{name} size: {size[0]}x{size[1]}\n" for name, size in sizes.items() if size))
        case ["wm", "size", size]:
            sides = re.fullmatch(r"([1-9]\d{2,3})x([1-9]\d{2,3})", size)
            device.resize((int(sides[1]), int(sides[2])) if sides else None)
        case ["screencap", "-p"]:
            file = io.BytesIO()
            await asyncio.to_thread(Pillow.fromarray(device.picture(world.size)).save, file, "PNG", compress_level=1)
            warning = b"[Warning] Multiple displays were found, but no display id was specified!\n"
            await emit(warning * (Fault.FOLD in device.faults) + file.getvalue())
        case ["cmd", "package", "query-activities", *_]:
            await emit(
                "".join(f"  Activity #{n}:\n    {app.package}/.MainActivity\n" for n, app in enumerate(world.apps))
            )
        case ["am", "start", *_, "-n", component]:
            for app in (app for app in world.apps if app.package == component.partition("/")[0]):
                world.log("open", package=app.package)
                world.launch(app)
        case ["am", "start", "-a", "android.intent.action.VIEW", "-d", url]:
            if not device.browser.open(url):
                await emit("Error: Activity not started, unable to resolve Intent\n")
        case ["input", "tap", x, y]:
            await device.tap(int(x), int(y), 0)
        case ["input", "keyevent", code]:
            world.key(int(code))
        case ["getevent", "-p"]:
            await emit(LISTING)
        case ["getevent", "-t"]:
            await device.touchscreen.stream(emit)
        case ["settings", "get", "secure", "navigation_mode"]:
            await emit("2\n")
        case ["finger", "tap", *place] if len(place) in (2, 3):
            touch = int(place[0]), int(place[1]), int(place[2]) if place[2:] else _FINGER_MS
            await device.tap(*touch, device.touchscreen.touch(world, *touch))
        case ["finger", "swipe", x1, y1, x2, y2]:
            await device.touchscreen.swipe(world, int(x1), int(y1), int(x2), int(y2))
        case ["finger", "type", text] if world.has_keyboard:
            await device.touchscreen.type(world, text)
        case ["finger", "press", "back" | "home" | "volume_up" | "volume_down" as key]:
            device.touchscreen.press(world, KeyCode[key.upper()])
        case [name, *arguments] if name in device.programs:
            await emit(json.dumps(await device.programs[name](device, arguments)) + "\n")
        case ["logcat", "-d"]:
            await emit("".join(device.logcat))
        case ["ps", *_]:
            await emit("".join(f"app_process {main}\n" for main in device.helpers))
        case ["echo", *text]:
            await emit(" ".join(text) + "\n")
        case ["fault", name]:
            device.inflict(Fault(name))
        case ["mend", name]:
            device.mend(Fault(name))
        case ["true"] | ["ime", "list", *_]:
            pass
        case _:
            world.log("unknown_command", command=shlex.join(words))
            await emit(f"/system/bin/sh: {' '.join(words[:1])}: inaccessible or not found\n")
            return 127
    return 0


async def _app_process(device: Device, jar: str, main: str, arguments: list[str], emit: Print) -> int:
    if main not in (_SCRCPY, _U2) or (jar not in device.files and jar != _RELEASE_PATH):
        await emit("Aborted\n")
        return 134
    device.helpers.append(main)
    try:
        await asyncio.sleep(_START_S)
        if main == _U2:
            await _run_u2(device, jar, f"tcp:{arguments[-1] if arguments else 9008}", emit)
        else:
            await _run_scrcpy(device, "4.1" if jar == _RELEASE_PATH else device.scrcpy_version, arguments, emit)
    finally:
        device.helpers.remove(main)
    return 1


async def _run_u2(device: Device, jar: str, service: str, emit: Print) -> None:
    await emit("[server] INFO: [UiAutomator2Server] Starting Server\n")
    if Fault.AUTOMATION_HELD in device.faults or device.has_automation:
        await emit("java.lang.IllegalStateException: UiAutomationService Proxy@5deffd5already registered!\n")
        return
    device.listeners[service], device.has_automation = U2Server(device, device.files[jar]).serve, True
    try:
        await asyncio.Event().wait()
    finally:
        device.has_automation = False
        del device.listeners[service]


async def _run_scrcpy(device: Device, version: str, arguments: list[str], emit: Print) -> None:
    if arguments[:1] != [version]:
        client = " ".join(arguments[:1])
        await emit(f"[server] ERROR: The server version ({version}) does not match the client ({client})\n")
        return
    if Fault.SCRCPY_CRASH in device.faults:
        await emit("[server] ERROR: Capture/encoding error: android.media.MediaCodec$CodecException\n")
    await ScrcpyServer(device, version, dict(option.partition("=")[::2] for option in arguments[1:])).run()


async def serve_sync(device: Device, stream: Stream) -> None:
    """STAT and SEND, which are what a push needs."""

    async def request() -> tuple[bytes, bytes]:
        name, length = struct.unpack("<4sI", await stream.reader.readexactly(8))
        return name, b"" if name == b"DONE" else await stream.reader.readexactly(length)

    while True:
        name, argument = await request()
        if name == b"STAT":
            content = device.files.get(argument.decode())
            await stream.send(
                b"STAT" + (bytes(12) if content is None else struct.pack("<3I", 0o100644, len(content), 1))
            )
        elif name == b"SEND":
            chunks = []
            while (chunk := await request())[0] == b"DATA":
                chunks.append(chunk[1])
            path = argument.decode().rpartition(",")[0]
            device.files[path] = b"".join(chunks)
            device.world.log("push", path=path)
            await stream.send(b"OKAY" + bytes(4))
        else:
            return
