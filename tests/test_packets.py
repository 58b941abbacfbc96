import io
import struct
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncue_device.arrays import SAMPLE_RATE
from oncue_device.buffers import AudioBuffer
from oncue_device.decoding import without_gaps
from oncue_device.errors import DeviceError
from oncue_device.packets import MAX_PACKET_BYTES, Packet, read_packets

# Worked out from scrcpy's Streamer.java: a size, a config packet, a key frame at 1 s, a frame, then a rotation.
VIDEO_3 = """
    000001b0 000003c0
    8000000000000000 00000002 6742
    40000000000f4240 00000001 65
    00000000000f4241 00000001 41
    8000000000000000 00000001 67
"""
VIDEO_4 = """
    80000000 000001b0 000003c0
    4000000000000000 00000002 6742
    20000000000f4240 00000001 65
    00000000000f4241 00000001 41
    80000001 000003c0 000001b0
    4000000000000000 00000001 67
"""


def read_all(data, version, video=True):
    packets = []
    with pytest.raises(EOFError):
        packets.extend(read_packets(io.BytesIO(data), version, video))
    return packets


@pytest.mark.parametrize(("version", "stream"), [(3, VIDEO_3), (4, VIDEO_4)])
def test_literal_video_streams(version, stream):
    assert read_all(bytes.fromhex(stream), version) == [
        Packet(b"\x67\x42", 0, True),
        Packet(b"\x65", 1_000_000, False),
        Packet(b"\x41", 1_000_001, False),
        Packet(b"\x67", 0, True),
    ]


@pytest.mark.parametrize("version", [3, 4])
def test_literal_audio_stream(version):
    data = bytes.fromhex("0000000000005355 00000004 0100ffff")
    assert read_all(data, version, video=False) == [Packet(b"\x01\x00\xff\xff", 21333, False)]


@given(st.lists(st.tuples(st.binary(max_size=40), st.integers(0, 2**61 - 1))), st.sampled_from([3, 4]), st.data())
def test_a_stream_cut_anywhere_gives_only_whole_packets(sent, version, data):
    chunks = [struct.pack(">QI", pts, len(payload)) + payload for payload, pts in sent]
    cut = data.draw(st.integers(0, sum(map(len, chunks))))
    whole = int((np.cumsum([len(chunk) for chunk in chunks]) <= cut).sum())
    assert read_all(b"".join(chunks)[:cut], version, video=False) == [Packet(*pair, False) for pair in sent[:whole]]


def test_an_oversized_packet_is_refused_unread():
    stream = io.BytesIO(struct.pack(">QI", 1, MAX_PACKET_BYTES + 1) + b"payload")
    with pytest.raises(DeviceError, match="over the limit"):
        next(read_packets(stream, 4, video=False))
    assert stream.read() == b"payload"


def test_audio_gaps_become_silence_and_jitter_does_not():
    tenth = b"\1" * 4 * 4800
    parts = list(without_gaps(Packet(tenth, pts, False) for pts in (0, 130_000, 730_000)))
    assert parts == [tenth, tenth, bytes(4 * 24_000), tenth]


def test_the_audio_buffer_keeps_only_the_latest():
    buffer = AudioBuffer(threading.Event())
    for second in range(100):
        buffer.add(np.full(SAMPLE_RATE, second, np.float32))
    assert np.unique(buffer.take()).tolist() == list(range(70, 100))
    assert len(buffer.take()) == 0
