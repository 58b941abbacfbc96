"""scrcpy's stream framing. Each packet has a 12-byte header: u64 flags and time, then u32 length."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from oncue_device.errors import DeviceError

MAX_PACKET_BYTES = 8 << 20
_HEADER = struct.Struct(">QI")


@dataclass(frozen=True, slots=True)
class Packet:
    data: bytes
    pts_us: int
    config: bool  # codec settings, sent again whenever the display's size or rotation changes


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError("its capture stream ended")
    return data


def read_packets(stream: BinaryIO, major_version: int, video: bool) -> Iterator[Packet]:
    """The packets after a stream's codec id, until EOFError.

    3.x: video opens with its size; bit 63 is config, and 62 key frame.
    4.x: bit 63 marks a session header that holds the size and has no payload; 62 is config, and 61 key frame.
    The decoder finds the size in the config packet, so neither form of it is needed.
    """
    config_bit = 62 if major_version >= 4 else 63
    if video and major_version < 4:
        read_exactly(stream, 8)
    while True:
        stamp, length = _HEADER.unpack(read_exactly(stream, _HEADER.size))
        if stamp >> (config_bit + 1):
            continue
        if length > MAX_PACKET_BYTES:
            raise DeviceError(
                f"scrcpy sent a packet of {length} bytes, over the limit of {MAX_PACKET_BYTES}. "
                "Point SCRCPY_SERVER_PATH at a 3.x or 4.x server."
            )
        yield Packet(read_exactly(stream, length), stamp % (1 << (config_bit - 1)), bool(stamp >> config_bit))
