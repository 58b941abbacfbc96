"""The phone's end of ADB: a 24-byte little-endian header, then a payload."""

import asyncio
import itertools
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress

_HEADER = struct.Struct("<4s5I")  # command, two arguments, length, checksum, magic
_VERSION, _MAX_PAYLOAD = 0x01000001, 1 << 20
_BANNER = b"device::ro.product.name=oncue_sim;ro.product.model=OnCue_Sim;ro.product.device=sim;features=shell_v2,cmd"

Service = Callable[["Stream"], Awaitable[None]]


class Stream:
    def __init__(self, host: "Host", own_id: int, their_id: int) -> None:
        self.host, self.ids = host, (own_id, their_id)
        self.reader = asyncio.StreamReader()
        self.sink: asyncio.StreamWriter | None = None  # takes what comes, in place of the reader
        self.acknowledged = asyncio.Event()

    async def send(self, data: bytes) -> None:
        """Only one write may be in flight on a stream."""
        for start in range(0, len(data), _MAX_PAYLOAD):
            self.acknowledged.clear()
            self.host.send(b"WRTE", *self.ids, data[start : start + _MAX_PAYLOAD])
            await self.acknowledged.wait()


class Host:
    """One adb server's connection. Closing a stream hangs its service up, as on a phone."""

    def __init__(self, writer: asyncio.StreamWriter, find_service: Callable[[str], Service | None]) -> None:
        self._writer, self._find_service = writer, find_service
        self._streams: dict[int, tuple[Stream, asyncio.Task[None]]] = {}
        self._ids = itertools.count(1)

    def send(self, command: bytes, first: int, second: int, payload: bytes = b"") -> None:
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        if not self._writer.is_closing():
            self._writer.write(_HEADER.pack(command, first, second, len(payload), 0, magic) + payload)

    def drop(self) -> None:
        self._writer.transport.abort()

    async def serve(self, reader: asyncio.StreamReader, authorised: bool, responsive: bool) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    command, first, second, length, _, _ = _HEADER.unpack(await reader.readexactly(_HEADER.size))
                    if length > _MAX_PAYLOAD:
                        return
                    payload = await reader.readexactly(length)
                    if responsive and authorised:
                        self._receive(command, first, second, payload)
                    elif responsive and (command == b"CNXN" or first == 2):  # a challenge that no signature meets
                        self.send(b"AUTH", 1, 0, bytes(20))
        finally:
            self._writer.close()
            for _, task in self._streams.values():
                task.cancel()

    def _receive(self, command: bytes, theirs: int, own: int, payload: bytes) -> None:
        if command == b"CNXN":
            self.send(b"CNXN", _VERSION, _MAX_PAYLOAD, _BANNER)
        elif command == b"OPEN":
            self._open(theirs, payload.rstrip(b"\0").decode(errors="replace"))
        elif own in self._streams:
            stream, task = self._streams[own]
            if command == b"WRTE":
                (stream.sink.write if stream.sink else stream.reader.feed_data)(payload)
                self.send(b"OKAY", own, theirs)
            elif command == b"OKAY":
                stream.ids = own, theirs  # news to a stream that the phone opened
                stream.acknowledged.set()
            elif command == b"CLSE":
                task.cancel()

    def _open(self, theirs: int, name: str) -> None:
        service = self._find_service(name)
        if service is None:
            self.send(b"CLSE", 0, theirs)
            return
        stream = Stream(self, next(self._ids), theirs)
        self.send(b"OKAY", *stream.ids)
        self._serve(stream, service)

    def dial(self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Joins a connection made on the phone to `address` on the host, as for `adb reverse`."""

        async def relay(stream: Stream) -> None:
            stream.sink = writer
            try:
                await stream.acknowledged.wait()
                while data := await reader.read(_MAX_PAYLOAD):
                    await stream.send(data)
            finally:
                writer.close()

        stream = Stream(self, next(self._ids), 0)
        self.send(b"OPEN", *stream.ids, address.encode() + b"\0")
        self._serve(stream, relay)

    def _serve(self, stream: Stream, service: Service) -> None:
        own = stream.ids[0]

        async def run() -> None:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                await service(stream)

        def finish(_: object) -> None:
            del self._streams[own]
            self.send(b"CLSE", *stream.ids)

        self._streams[own] = stream, asyncio.create_task(run())
        self._streams[own][1].add_done_callback(finish)
