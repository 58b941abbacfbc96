"""What scrcpy's server sends: H.264 and raw audio in its 3.x or 4.x framing."""

import asyncio
import re
import struct
import time
from fractions import Fraction

import av
import numpy as np

from oncue_device.actions import Size
from oncue_device.arrays import Image
from oncue_tools.sim.adbd import Stream
from oncue_tools.sim.device import Device
from oncue_tools.sim.faults import Fault

AUDIO_RATE = 48_000
PACKET_SAMPLES = 1024
_REPEATS, _REPEAT_S = 10, 0.1  # of the last frame, after which a still screen sends nothing
_FIRST_SLICE = re.compile(rb"\x00?\x00\x00\x01[\x65\x25]")


class ScrcpyServer:
    def __init__(self, device: Device, version: str, options: dict[str, str]) -> None:
        self._device, self._options = device, options
        self._modern = int(version.partition(".")[0]) >= 4
        self._finished = asyncio.Event()
        self._connected = asyncio.Event()
        self._waiting = [name for name in ("video", "audio", "control") if self._enabled(name)]
        self._socket = "localabstract:scrcpy" + (f"_{int(options['scid'], 16):08x}" if "scid" in options else "")

    def _enabled(self, option: str) -> bool:
        return self._options.get(option, "true") == "true"

    async def run(self) -> None:
        """Until its first stream ends or the process is hung up."""
        first = self._waiting[0]

        async def accept(stream: Stream) -> None:
            name = self._waiting.pop(0)
            if not self._waiting:
                del self._device.listeners[self._socket]
                self._connected.set()
            work = asyncio.create_task(self._serve(stream, name, name == first))
            if name == first:
                work.add_done_callback(lambda _: self._finished.set())
            ending = asyncio.create_task(self._finished.wait())
            try:
                await asyncio.wait([work, ending], return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
                ending.cancel()

        self._device.listeners[self._socket] = accept
        try:
            await self._finished.wait()
        finally:
            self._finished.set()
            self._device.listeners.pop(self._socket, None)

    async def _serve(self, stream: Stream, name: str, is_first: bool) -> None:
        if is_first and self._enabled("send_dummy_byte"):
            await stream.send(b"\0")
        await self._connected.wait()
        if is_first and self._enabled("send_device_meta"):
            await stream.send(b"OnCue Sim".ljust(64, b"\0"))
        if name == "video" and self._device.playlist and not self._device.world.media.started:
            self._device.world.start_playing()
        await {"video": self._send_video, "audio": self._send_audio, "control": self._take_text}[name](stream)

    async def _take_text(self, stream: Stream) -> None:
        """The two control messages that carry text: 1 types it, and 9 puts it on the clipboard."""
        while (kind := (await stream.reader.readexactly(1))[0]) in (1, 9):
            sequence = (await stream.reader.readexactly(9))[:8] if kind == 9 else b""
            text = (await stream.reader.readexactly(int.from_bytes(await stream.reader.readexactly(4)))).decode()
            (self._device.world.type if kind == 1 else self._device.copy)(text)
            if any(sequence):
                await stream.send(b"\1" + sequence)

    def _packet(self, data: bytes, at: float, config: bool = False, key: bool = False) -> bytes:
        config_flag = 1 << (62 if self._modern else 63)
        stamp = config_flag if config else round(at * 1e6) | (config_flag >> 1 if key else 0)
        return struct.pack(">QI", stamp, len(data)) + data

    def _video_size(self) -> Size:
        display = self._device.world.size
        scale = min(1, (int(self._options.get("max_size", 0)) or max(display)) / max(display))
        width, height = (max(8, round(side * scale / 8) * 8) for side in display)
        return width, height

    async def _send_video(self, stream: Stream) -> None:
        await stream.send(b"h264" + (b"" if self._modern else struct.pack(">II", *self._video_size())))
        while Fault.SCRCPY_CRASH not in self._device.faults and await self._send_session(stream):
            pass

    async def _send_session(self, stream: Stream) -> bool:
        """Until the display changes, which restarts the encoder. False ends the stream."""
        device, world, size = self._device, self._device.world, self._video_size()
        display = (world.size, world.rotation)
        if self._modern:
            await stream.send(struct.pack(">III", 1 << 31, *size))
        fps = int(float(self._options.get("max_fps", 0))) or 30
        encoder = av.CodecContext.create("libx264", "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.width, encoder.height, encoder.pix_fmt = *size, "yuv420p"
        encoder.time_base, encoder.gop_size, encoder.thread_count = Fraction(1, fps), 10 * fps, 1
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "20"}
        last: Image | None = None
        sent_at, repeats, index = 0.0, 0, 0
        while display == (world.size, world.rotation):
            now, picture = time.monotonic(), device.picture(size)
            moved = last is None or not np.array_equal(picture, last)
            if moved or (repeats < _REPEATS and now - sent_at >= _REPEAT_S):
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts = index
                for packet in await asyncio.to_thread(encoder.encode, frame):
                    data = bytes(packet)
                    if last is None and (found := _FIRST_SLICE.search(data)):
                        await stream.send(self._packet(data[: found.start()], now, config=True))
                        data = data[found.start() :]
                    await stream.send(self._packet(data, now, key=packet.is_keyframe))
                last, sent_at, repeats, index = picture, now, 0 if moved else repeats + 1, index + 1
            if device.happens_once(Fault.CUT_STREAM):
                await stream.send(self._packet(bytes(900), now)[:400])
                return False
            if device.happens_once(Fault.HUGE_PACKET):
                await stream.send(struct.pack(">QI", 1, 0xFFFFFFF0))
            await asyncio.sleep(now + 1 / fps - time.monotonic())
        return True

    async def _send_audio(self, stream: Stream) -> None:
        device, media = self._device, self._device.world.media
        apps_only = self._options.get("audio_source") == "playback"
        if device.android < (13 if apps_only else 11) or Fault.NO_AUDIO in device.faults:
            await stream.send(bytes(4))
            return
        await stream.send(b"\0raw")
        device.world.log("audio", source=self._options.get("audio_source", "output"))
        start, cursor = time.monotonic(), None
        while True:
            # A packet leaves once its last sample has been played.
            await asyncio.sleep(start + PACKET_SAMPLES / AUDIO_RATE - time.monotonic())
            samples = np.zeros(PACKET_SAMPLES, np.int16)
            if media.playing:
                if cursor is None:
                    cursor = round((media.position - (time.monotonic() - start)) * AUDIO_RATE)
                if (Fault.UNCAPTURED if apps_only else Fault.HEADSET) not in device.faults:
                    self._fill(samples, cursor)
                cursor += PACKET_SAMPLES
            else:
                cursor = None
            if Fault.STALLED_AUDIO not in device.faults:
                await stream.send(self._packet(samples.repeat(2).astype("<i2").tobytes(), start))
            start += PACKET_SAMPLES / AUDIO_RATE

    def _fill(self, samples: np.typing.NDArray[np.int16], cursor: int) -> None:
        for track in self._device.playlist:
            part = track[max(cursor, 0) : max(cursor + len(samples), 0)]
            samples[max(-cursor, 0) :][: len(part)] = part
            cursor -= len(track)
            if cursor <= -len(samples):
                return
