"""The phone's browser as an engine. A page there runs the graphs, and reaches this computer through `adb reverse`."""

import json
import secrets
import shutil
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray

from oncue.backends.onnx import Loader
from oncue.bundle import GRAPH_FILE, Manifest
from oncue_device.errors import DeviceError
from oncue_device.link import Link
from oncue_export.runtime import FILES

_LOOPBACK = "127.0.0.1"
_OPENING_S, _ANSWER_S = 60.0, 600.0  # a large graph takes minutes over Wi-Fi
_TYPES = {".html": "text/html", ".mjs": "text/javascript", ".wasm": "application/wasm"}
# The last two let the page use threads.
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}


class _Server(ThreadingHTTPServer):
    """Any app on the phone can reach it, so it serves only its own files, and only under a secret path."""

    def __init__(self, files: dict[str, Path]) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.files, self.token = files, secrets.token_urlsafe(24)
        self.orders, self.answers = SimpleQueue[bytes | None](), SimpleQueue[bytes]()

    def answer(self, seconds: float, problem: str) -> bytes:
        try:
            return self.answers.get(timeout=seconds)
        except Empty:
            raise DeviceError(problem) from None


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _name(self) -> str | None:
        token, _, name = self.path.removeprefix("/").partition("/")
        return name if secrets.compare_digest(token.encode(), self.server.token.encode()) else None

    def _send(self, content: BinaryIO, size: int, suffix: str = "") -> None:
        with content, suppress(OSError):  # the page was closed
            self.send_response(HTTPStatus.OK)
            kind = _TYPES.get(suffix, "application/octet-stream")
            for header, value in {"Content-Type": kind, "Content-Length": str(size), **_HEADERS}.items():
                self.send_header(header, value)
            self.end_headers()
            shutil.copyfileobj(content, self.wfile)

    def do_GET(self) -> None:
        name = self._name()
        if name is None or not (path := self.server.files.get(name)) or not path.is_file():
            return self.send_error(HTTPStatus.NOT_FOUND)
        self._send(path.open("rb"), path.stat().st_size, path.suffix)

    def do_POST(self) -> None:
        """The page's last answer comes in, and its next order goes out."""
        if self._name() != "next":
            return self.send_error(HTTPStatus.NOT_FOUND)
        self.server.answers.put(self.rfile.read(int(self.headers["Content-Length"] or 0)))
        if (order := self.server.orders.get()) is not None:
            self._send(BytesIO(order), len(order))

    def log_message(self, *_: object) -> None:
        """Its lines would hold the token."""


class _RemoteGraph:
    def __init__(self, server: _Server, path: Path) -> None:
        weights = list(path.parent.glob(f"{GRAPH_FILE}*"))
        self._server, self._path, self.last_ms = server, path, 0.0
        self._graph = {
            "graph": path.parent.name,
            "data": [file.name for file in weights if file != path],
            "bytes": sum(file.stat().st_size for file in weights),
        }

    @property
    def input_shapes(self) -> list[Sequence[Any]]:
        declared = onnx.load(self._path, load_external_data=False).graph.input
        return [[axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in declared]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        header = json.dumps(
            self._graph | {"tensors": [{"type": a.dtype.name, "dims": a.shape} for a in inputs]}
        ).encode()
        self._server.orders.put(b"".join([struct.pack("<I", len(header)), header, *(a.tobytes() for a in inputs)]))
        problem = f"The phone's browser stopped at {self._path.parent.name}. Keep it in front, and close other apps."
        message = self._server.answer(_ANSWER_S, problem)
        if not message:  # the page has started again
            raise DeviceError(problem)
        at = 4 + struct.unpack_from("<I", message)[0]
        answer, outputs = json.loads(message[4:at]), []
        if "error" in answer:
            raise RuntimeError(answer["error"])
        for tensor in answer["tensors"]:
            outputs.append(np.frombuffer(message, tensor["type"], np.prod(tensor["dims"]), at).reshape(tensor["dims"]))
            at += outputs[-1].nbytes
        self.last_ms = answer["ms"]
        return outputs


@contextmanager
def phone_browser(link: Link, bundle: Path, runtime: Path) -> Iterator[Loader]:
    files = {"": Path(__file__).parent / "assets" / "runner.html", **{f"runtime/{n}": runtime / n for n in FILES}}
    files |= {f"bundle/{name}": bundle / name for name in Manifest.read(bundle).files}
    with ExitStack() as stack:
        server = stack.enter_context(_Server(files))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        port = stack.enter_context(link.reversed(server.server_port))
        stack.callback(server.orders.put, None)
        said = link.shell(
            "am", "start", "-a", "android.intent.action.VIEW", "-d", f"http://{_LOOPBACK}:{port}/{server.token}/"
        )
        if "Error" in said:
            raise DeviceError(f"{link.serial} has no browser that opens web pages. Install or enable Chrome.")
        server.answer(
            _OPENING_S, "The phone's browser did not open the page. Unlock the phone, and finish any set-up there."
        )
        yield lambda path: _RemoteGraph(server, path)
