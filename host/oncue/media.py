"""Audio and clips in standard containers. What is written reads back exactly."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from oncue_device.arrays import FULL_SCALE, SAMPLE_RATE, Floats, Image
from oncue_device.decoding import to_rgb
from oncue_device.errors import InputError


def read_audio(path: Path, rate: int = SAMPLE_RATE) -> Floats:
    """The sound of an audio or video file, as mono."""
    resampler = av.AudioResampler("s16", "mono", rate)

    def frames() -> Iterator[av.AudioFrame]:
        with path.open("rb") as file, av.open(file, "r") as container:
            for stream in container.streams.audio[:1]:
                for frame in container.decode(stream):
                    yield from resampler.resample(frame)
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


@contextmanager
def _container(path: Path, kind: str, options: dict[str, str] | None = None) -> Iterator[av.container.OutputContainer]:
    """Built in memory, because PyAV prints a traceback when a file fails under it."""
    file = io.BytesIO()
    with av.open(file, "w", kind, options) as container:
        yield container
    path.write_bytes(file.getvalue())


def write_audio(path: Path, samples: Floats) -> None:
    frame = av.AudioFrame.from_ndarray(to_pcm(samples)[None], "s16", "mono")
    frame.sample_rate = SAMPLE_RATE
    with _container(path, "flac", {"metadata_header_padding": "0"}) as container:
        stream = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])


def write_clip(path: Path, frames: Sequence[Image]) -> None:
    with _container(path, "mp4") as container:
        stream = container.add_stream("libx264rgb", 1, {"qp": "0", "preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "rgb24"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))


def read_clip(path: Path) -> list[Image]:
    with av.open(path) as container:
        return [to_rgb(frame) for frame in container.decode(video=0)]
