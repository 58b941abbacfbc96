"""uiautomator2's jar, changed so that only adb's user can use its server.

As released, it offers input, the screen and a shell to the phone's apps and its whole network, with no password and no
option against it. Its HTTP server's constructor passes on a null host name, and that one instruction becomes
"127.0.0.1". Apps can reach that too, so its routes get a key.
"""

import hashlib
import io
import re
import struct
import zlib
from zipfile import ZipFile

from oncue_device.errors import InputError

KEY_LENGTH = 8
STOCK_ROUTE, _PICTURE_ROUTE = "/jsonrpc/0", "/screenshot/0"
_DEX, _SERVER, _HOST = "classes.dex", b"Lfi/iki/elonen/NanoHTTPD;", b"127.0.0.1"
_STRINGS, _TYPES, _METHODS = 0x38, 0x40, 0x58  # where a dex file's header gives each table's length and place
# Five code units for `this(null, port)`, which calls the method in the group, and a sixth of padding.
_CONSTRUCTOR = re.compile(rb"\x05\0\0\0\x12\0(\x70\x30(..)\x01\x02\x0e\0)\0\0", re.DOTALL)
_CONST_STRING = 0x1A


def keyed(route: str, key: str) -> str:
    """As long as it was, and with the same start, so that it keeps its place among a dex file's sorted strings."""
    return route[:-KEY_LENGTH] + key


def confined(jar: bytes, key: str) -> bytes:
    """The same bytes each time, so that a phone's copy can be checked."""
    changed = io.BytesIO()
    with ZipFile(io.BytesIO(jar)) as source, ZipFile(changed, "w") as target:
        try:
            stock = {name: source.read(name) for name in source.namelist()}
            patched = {_DEX: _with_host(stock[_DEX])}
            for route in (STOCK_ROUTE, _PICTURE_ROUTE):
                patched |= _with_route(stock | patched, route, keyed(route, key))
        except (KeyError, ValueError) as error:
            raise InputError(
                "This uiautomator2's server cannot be closed to others. Install uiautomator2==3.7.1."
            ) from error
        files = stock | {name: _signed(dex) for name, dex in patched.items()}
        for entry in source.infolist():
            target.writestr(entry, files[entry.filename], compresslevel=1)
    return changed.getvalue()


def _entry(text: bytes) -> bytes:
    """A short string, as a dex file stores it."""
    return bytes([len(text)]) + text + b"\0"


def _with_route(files: dict[str, bytes], route: str, other: str) -> dict[str, bytes]:
    old, new = _entry(route.encode()), _entry(other.encode())
    if not (found := {name: content.replace(old, new) for name, content in files.items() if old in content}):
        raise KeyError(route)
    return found


def _with_host(dex: bytes) -> bytes:
    def table(at: int, row: str) -> list[tuple[int, ...]]:
        count, start = struct.unpack_from("<II", dex, at)
        return list(struct.iter_unpack(row, dex[start : start + count * struct.calcsize(row)]))

    strings, types, methods = table(_STRINGS, "<I"), table(_TYPES, "<I"), table(_METHODS, "<HHI")

    def string(text: bytes) -> int:
        return strings.index((dex.index(_entry(text), min(strings)[0]),))

    server, host = types.index((string(_SERVER),)), string(_HOST)
    own = {struct.pack("<H", index) for index, (owner, *_) in enumerate(methods) if owner == server}
    (found,) = (match for match in _CONSTRUCTOR.finditer(dex) if match[2] in own)
    code = struct.pack("<IHH", 6, _CONST_STRING, host) + found[1]
    return dex[: found.start()] + code + dex[found.end() :]


def _signed(dex: bytes) -> bytes:
    signed = hashlib.sha1(dex[32:]).digest() + dex[32:]
    return dex[:8] + struct.pack("<I", zlib.adler32(signed)) + signed
