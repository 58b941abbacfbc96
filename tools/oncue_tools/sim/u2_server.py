"""uiautomator2's JSON-RPC server, with its real delays."""

import asyncio
import io
import json
import re
from typing import Any
from zipfile import ZipFile

from oncue_tools.sim import ui
from oncue_tools.sim.adbd import Stream
from oncue_tools.sim.apps import cell
from oncue_tools.sim.device import Device
from oncue_tools.sim.faults import Fault
from oncue_tools.sim.world import KeyCode

CLICK_MS = 100
_DUMP_S = 0.2
_INPUTS = ("click", "swipe", "pressKey", "pressKeyCode", "injectInputEvent", "pasteClipboard", "clearInputText")


class _JavaError(Exception):
    """Its arguments are an exception's class and message."""


def _route(jar: bytes) -> str:
    """Of JSON-RPC: the string in the main class's dex file that starts as the stock one does."""
    with ZipFile(io.BytesIO(jar)) as files:
        codes = map(files.read, sorted(files.namelist(), key=lambda name: files.getinfo(name).file_size))
        main = next(code for code in codes if b"[UiAutomator2Server] Starting Server" in code)
    return str(re.findall(rb"\n(/j.{8})\0", main)[0].decode())


class U2Server:
    def __init__(self, device: Device, jar: bytes) -> None:
        self._device, self._route = device, _route(jar)

    async def serve(self, stream: Stream) -> None:
        head = (await stream.reader.readuntil(b"\r\n\r\n")).decode(errors="replace")
        length = re.search(r"content-length: (\d+)", head, re.IGNORECASE)
        status, body = (b"200 OK", b"pong") if head.startswith("GET /ping ") else (b"404 Not Found", b"Not Found!!!")
        if length and head.startswith(f"POST {self._route} "):
            request = json.loads(await stream.reader.readexactly(int(length[1])))
            self._device.logcat[:] = [
                *self._device.logcat[-500:],
                f"D UIAutomatorStub: {request}\n",
            ]  # as the real one does
            try:
                # An input that has begun is finished even if the caller hangs up.
                reply = {"result": await asyncio.shield(self._call(request["method"], list(request["params"])))}
            except _JavaError as error:
                reply = {"error": {"code": -32001, "message": error.args[0], "data": ": ".join(error.args)}}
            if request["method"] in _INPUTS and self._device.happens_once(Fault.LOST_REPLY):
                return
            status, body = b"200 OK", json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode()
        await stream.send(
            b"HTTP/1.1 %b\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)
        )

    async def _call(self, method: str, params: list[Any]) -> Any:
        device, world = self._device, self._device.world
        if method in _INPUTS and Fault.INPUT_DENIED in device.faults:
            raise _JavaError("java.lang.SecurityException", "Injecting input events requires INJECT_EVENTS permission")
        field = next((widget for widget in world.widgets() if widget.focused), None)
        match method, params:
            case "click", [x, y, *hold]:
                await device.tap(x, y, hold[0] if hold else CLICK_MS)
            case "injectInputEvent", [action, x, y, _]:
                if action == 1:
                    await device.tap(round(x), round(y), 0)
            case "swipe", [x1, y1, x2, y2, steps]:
                await asyncio.sleep(steps * 0.005)
                world.swipe(x1, y1, x2, y2)
            case "pressKeyCode", [code, *_]:
                world.key(code)
            case "pressKey", [name]:
                if name.upper() not in KeyCode.__members__:
                    return False
                world.key(KeyCode[name.upper()])
            case "setClipboard", [_, text]:
                device.copy(text)
            case "getClipboard", _:
                return device.clipboard
            case "pasteClipboard", _:
                # The keys are injected without waiting, so the app reads the clipboard a little later.
                asyncio.get_running_loop().call_later(0.05, lambda: world.type(device.clipboard or ""))
            case "clearInputText", _:
                asyncio.get_running_loop().call_later(0.05, world.app.clear)
            case "exist", [{"focused": True}]:
                return field is not None
            case "getText", [{"focused": True}] if field:
                return field.display_text or field.hint
            case "dumpWindowHierarchy", _:
                return await self._dump()
            case "deviceInfo", _:
                return {
                    "currentPackageName": world.package,
                    **dict(zip(("displayWidth", "displayHeight"), world.size, strict=True)),
                    "displayRotation": world.rotation,
                    "screenOn": Fault.SCREEN_OFF not in device.faults,
                    "sdkInt": device.sdk,
                }
            case _:
                raise _JavaError("java.lang.UnsupportedOperationException", method)
        return True

    async def _dump(self) -> str:
        device, world = self._device, self._device.world
        xml = world.xml()  # as it was when the dump began
        if device.covered:
            hint = ui.Widget("text", "Swipe up to unlock", (0, 0, world.size[0], world.size[1] // 10))
            xml = ui.to_xml([hint], "com.android.systemui", world.size, world.rotation)
        elif Fault.NO_TREE in device.faults:
            xml = ui.to_xml([], world.package, world.size, world.rotation)
        elif world.has_keyboard:  # its keys are in the tree too
            key = ui.Widget("icon", "Delete", cell(world.size, 0.85, 0.88, 0.15, 0.05), lambda: None)
            xml = ui.to_xml([*world.widgets(), key], world.package, world.size, world.rotation)
        await asyncio.sleep(_DUMP_S)
        while Fault.STALLED_TREE in device.faults:
            await asyncio.sleep(_DUMP_S)
        return xml
