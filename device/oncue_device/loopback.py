"""uiautomator2's jar, changed to listen on the phone's loopback alone.

As released, it offers input and a shell to the phone's whole network, with no password and no option against it.
Its HTTP server's constructor passes on a null host name, and that one instruction becomes "127.0.0.1".
"""

import hashlib
import io
import re
import struct
import zlib
from zipfile import ZipFile

from oncue_device.errors import InputError

_DEX, _SERVER, _HOST = "classes.dex", b"Lfi/iki/elonen/NanoHTTPD;", b"127.0.0.1"
_STRINGS, _TYPES, _METHODS = 0x38, 0x40, 0x58  # where a dex file's header gives each table's length and place
# Five code units for `this(null, port)`, which calls the method in the group, and a sixth of padding.
_CONSTRUCTOR = re.compile(rb"\x05\0\0\0\x12\0(\x70\x30(..)\x01\x02\x0e\0)\0\0", re.DOTALL)
_CONST_STRING = 0x1A


def confined(jar: bytes) -> bytes:
    """The same bytes each time, so that a phone's copy can be checked."""
    changed = io.BytesIO()
    with ZipFile(io.BytesIO(jar)) as source, ZipFile(changed, "w") as target:
        try:
            dex = _with_host(source.read(_DEX))
        except (KeyError, ValueError) as error:
            raise InputError(
                "This uiautomator2's server cannot be kept off the phone's network. Install uiautomator2==3.7.1."
            ) from error
        for entry in source.infolist():
            target.writestr(entry, dex if entry.filename == _DEX else source.read(entry), compresslevel=1)
    return changed.getvalue()


def _with_host(dex: bytes) -> bytes:
    def table(at: int, row: str) -> list[tuple[int, ...]]:
        count, start = struct.unpack_from("<II", dex, at)
        return list(struct.iter_unpack(row, dex[start : start + count * struct.calcsize(row)]))

    strings, types, methods = table(_STRINGS, "<I"), table(_TYPES, "<I"), table(_METHODS, "<HHI")

    def string(text: bytes) -> int:
        return strings.index((dex.index(bytes([len(text)]) + text + b"\0", min(strings)[0]),))

    server, host = types.index((string(_SERVER),)), string(_HOST)
    own = {struct.pack("<H", index) for index, (owner, *_) in enumerate(methods) if owner == server}
    (found,) = (match for match in _CONSTRUCTOR.finditer(dex) if match[2] in own)
    code = struct.pack("<IHH", 6, _CONST_STRING, host) + found[1]
    body = dex[32 : found.start()] + code + dex[found.end() :]
    signed = hashlib.sha1(body).digest() + body
    return dex[:8] + struct.pack("<I", zlib.adler32(signed)) + signed
