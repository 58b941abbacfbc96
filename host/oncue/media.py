"""Pictures, audio and clips in standard containers. What is written reads back exactly."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import av
import numpy as np
from PIL import Image as Pillow

from oncue_device.arrays import FULL_SCALE, SAMPLE_RATE, Floats, Image
from oncue_device.decoding import to_rgb
from oncue_device.errors import InputError

_T = TypeVar("_T")
DAMAGE = (OSError, ValueError, IndexError, SyntaxError, av.FFmpegError, InputError)  # what reading a bad file raises


def read_image(source: Path | BinaryIO) -> Image:
    with Pillow.open(source) as image:
        return np.asarray(image.convert("RGB"))


def to_png(pixels: Image) -> bytes:
    Pillow.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def to_jpeg(pixels: Image) -> bytes:
    Pillow.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=75)
    return file.getvalue()


def shrunk(pixels: Image, side: int) -> Image:
    """With neither side longer than `side`."""
    image = Pillow.fromarray(pixels)
    image.thumbnail((side, side), Pillow.Resampling.BOX)
    return np.asarray(image)


def spread(items: Sequence[_T], count: int) -> list[_T]:
    """At most `count` of them, evenly spaced, the last included."""
    places = np.linspace(len(items) - 1, 0, min(count, len(items))).round().astype(int)
    return [items[place] for place in places[::-1]]


def read_audio(path: Path, rate: int = SAMPLE_RATE, strict: bool = False) -> Floats:
    """The sound of an audio or video file, as mono. Like a player, it skips bad packets, unless it is `strict`."""
    resampler = av.AudioResampler("s16", "mono", rate)

    def frames() -> Iterator[av.AudioFrame]:
        with path.open("rb") as file, av.open(file, "r") as container:
            for stream in container.streams.audio[:1]:
                for packet in container.demux(stream):
                    with nullcontext() if strict else suppress(av.InvalidDataError):
                        yield from (part for frame in packet.decode() for part in resampler.resample(frame))
        yield from resampler.resample(None)

    try:
        parts = [frame.to_ndarray()[0] for frame in frames()]
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give an audio or video file.") from error
    if not parts:
        raise InputError(f"{path} has no sound. Give a file with an audio track.")
    return np.concatenate(parts).astype(np.float32) / np.float32(FULL_SCALE)


def to_pcm(samples: Floats) -> np.typing.NDArray[np.int16]:
    return np.clip(np.round(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def _muxed(kind: str, fill: Callable[[av.container.OutputContainer], None]) -> bytes:
    """Built in memory, because PyAV prints a traceback when a file fails under it."""
    file = io.BytesIO()
    with av.open(file, "w", kind, {"metadata_header_padding": "0"}) as container:
        fill(container)
    return file.getvalue()


def encode_audio(samples: Floats, kind: str) -> bytes:
    """As "flac", "wav", or a small "mp3"."""

    def fill(container: av.container.OutputContainer) -> None:
        frame = av.AudioFrame.from_ndarray(to_pcm(samples)[None], "s16", "mono")
        frame.sample_rate = SAMPLE_RATE
        stream = container.add_stream("pcm_s16le" if kind == "wav" else kind, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = 32_000
        container.mux([*stream.encode(frame), *stream.encode(None)])

    return _muxed(kind, fill)


def write_audio(path: Path, samples: Floats) -> None:
    path.write_bytes(encode_audio(samples, "flac"))


def encode_clip(frames: Sequence[Image], for_browsers: bool = False) -> bytes:
    """Lossless RGB H.264, or the common lossy kind that every browser plays."""
    codec, layout, quality = ("libx264", "yuv420p", "26") if for_browsers else ("libx264rgb", "rgb24", "0")

    def fill(container: av.container.OutputContainer) -> None:
        stream = container.add_stream(codec, 4, {"qp": quality, "preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        coder = stream.codec_context
        coder.height, coder.width = (side + side % 2 * for_browsers for side in frames[0].shape[:2])
        coder.pix_fmt = layout
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))

    return _muxed("mp4", fill)


def write_clip(path: Path, frames: Sequence[Image]) -> None:
    path.write_bytes(encode_clip(frames))


def read_clip(path: Path, count: int | None = None) -> list[Image]:
    """Its frames, or at most `count` spread over it."""
    with path.open("rb") as file, av.open(file, "r") as container:
        length = sum(packet.size > 0 for packet in container.demux(video=0)) if count else 0
    wanted = set(spread(range(length), count)) if count else None
    with path.open("rb") as file, av.open(file, "r") as container:
        return [to_rgb(frame) for n, frame in enumerate(container.decode(video=0)) if wanted is None or n in wanted]
