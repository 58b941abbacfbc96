"""From packets to frames and samples."""

from collections.abc import Iterable, Iterator
from functools import partial

import av
import numpy as np

from oncue_device.arrays import FULL_SCALE, SAMPLE_RATE, Floats, Image
from oncue_device.buffers import Frame
from oncue_device.packets import Packet

PHONE_RATE = 48_000  # scrcpy's raw audio: s16le, stereo
_BYTES_PER_SAMPLE = 4
_GAP_US = 100_000  # less is jitter
_MAX_GAP_US = 2_000_000  # enough silence to end any utterance


def to_rgb(frame: av.VideoFrame) -> Image:
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24"), np.uint8)


def decode_video(packets: Iterable[Packet]) -> Iterator[Frame]:
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1  # frame threads would hold the last frames of a still screen back
    decoder.flags |= av.codec.context.Flags.low_delay
    config, geometry = b"", object()
    for packet in packets:
        if packet.config:
            config, geometry = packet.data, object()
        elif packet.data:  # an empty one would end the decoder
            for frame in decoder.decode(av.Packet(config + packet.data)):
                yield Frame(partial(to_rgb, frame), geometry)
            config = b""


def without_gaps(packets: Iterable[Packet]) -> Iterator[bytes]:
    """Raw audio, with silence where the timestamps skip."""
    expected: int | None = None
    for packet in packets:
        if expected is not None and (gap := packet.pts_us - expected) > _GAP_US:
            yield bytes(min(gap, _MAX_GAP_US) * PHONE_RATE // 1_000_000 * _BYTES_PER_SAMPLE)
        samples = len(packet.data) // _BYTES_PER_SAMPLE
        expected = packet.pts_us + samples * 1_000_000 // PHONE_RATE
        if samples:
            yield packet.data[: samples * _BYTES_PER_SAMPLE]


class Downmixer:
    """From interleaved 16-bit audio to the host's mono."""

    def __init__(self, rate: int, channels: int) -> None:
        self._rate, self._layout = rate, "stereo" if channels == 2 else "mono"
        self._resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)

    def __call__(self, pcm: bytes) -> Floats:
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], "s16", self._layout)
        frame.sample_rate = self._rate
        parts = [part.to_ndarray()[0] for part in self._resampler.resample(frame)]
        return np.concatenate([np.zeros(0), *parts], dtype=np.float32) / np.float32(FULL_SCALE)
