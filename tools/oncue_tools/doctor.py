"""Tries each link in the chain, the way that a run uses it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import adbutils
import numpy as np

from oncue.adapter import Adapter
from oncue.exporting import ExportCache
from oncue.models import Model
from oncue.observation import Observation
from oncue.policy.policy import Policy
from oncue_device.automation import Automation
from oncue_device.buffers import AudioBuffer, Frame
from oncue_device.capture import Sound
from oncue_device.control import Control
from oncue_device.errors import DeviceError, OnCueError
from oncue_device.feed import FOR_SILENT_MIX, AudioChoice, Feed
from oncue_device.folders import cache_folder, runs_folder
from oncue_device.link import Link, adb_client, list_phones, poll
from oncue_device.state import DeviceState, read_state

_LISTEN_S = 1.5
_FRAME_S = 5.0


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    exit_status: int = 0


class _Caution(Exception):
    """Nothing is known to be broken, but the user should look."""


def _check(name: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", attempt())
    except _Caution as caution:
        return Check(name, "warn", str(caution))
    except OnCueError as error:
        return Check(name, "fail", str(error), error.exit_status)


def examine(serial: str | None, audio_input: str | None) -> Iterator[Check]:
    """A phone's checks are skipped when the phone cannot be reached."""
    client = adb_client()
    yield (adb := _check("adb", partial(_adb, client)))
    if adb.status == "ok":
        yield (reached := _check("authorisation", lambda: f"{Link.find(serial, 2, client).serial} is ready"))
        if reached.status == "ok":
            link = Link.find(serial, 2, client)
            yield _check("android", partial(_android, link))
            yield _check("scrcpy", partial(_picture, link))
            yield _check("audio", partial(_sound, link, audio_input))
            yield _check("input", partial(_input, link))
    yield _check("models", _models)
    yield Check("folders", "ok", f"cache in {cache_folder()}, runs in {runs_folder()}")


def _adb(client: adbutils.AdbClient) -> str:
    seen = f"a server on port {client.port} sees {len(list_phones(client))} phone(s)"
    with suppress(adbutils.AdbError):  # the server may be another computer's
        seen += f"; the program is {adbutils.adb_path()}"
    return seen


def _android(link: Link) -> str:
    state = read_state(partial(link.shell, "dumpsys"))
    version = f"Android {link.shell('getprop', 'ro.build.version.release').strip()}"
    if state.locked or state.screen_on is False:
        raise _Caution(f"{version}, locked. Media keys work; unlock it for anything else.")
    return f"{version}, showing {state.app}"


def _picture(link: Link) -> str:
    notices: list[str] = []
    with closing(Feed(link, AudioChoice(), AudioBuffer(threading.Event()), notices.append)) as feed:

        def arrived() -> Frame | None:
            feed.check(DeviceState())
            return feed.frame()

        frame = poll(arrived, _FRAME_S)
        if not feed.streaming:
            raise DeviceError(notices[-1])
        if frame is None:
            raise _Caution(f"{feed.description} runs, but sent no picture. Turn the screen on.")
        return f"{feed.description} streams {frame.pixels.shape[1]}x{frame.pixels.shape[0]}"


def _sound(link: Link, audio_input: str | None) -> str:
    audio = AudioBuffer(threading.Event())
    with closing(Feed(link, AudioChoice(True, host_input=audio_input), audio, lambda message: None)) as feed:
        time.sleep(_LISTEN_S)
        feed.check(DeviceState())
        source = audio_input or f"the phone ({feed.sound.name.lower()})"
        advice = {Sound.DUPLICATE: " Some apps need --whole-mix.", Sound.MIX: f" {FOR_SILENT_MIX}"}.get(feed.sound, "")
    samples = audio.take()
    if not samples.any():
        raise _Caution(f"Only silence from {source}. Play something and check again.{advice}")
    return f"{20 * np.log10(np.sqrt(np.mean(samples**2))):.0f} dBFS from {source}"


def _input(link: Link) -> str:
    with closing(Automation(link)) as automation:
        Control(link, automation).probe()
    return "uiautomator2 runs, and the phone accepts its input"


def _models() -> str:
    if not all(part.is_dir() for part in ExportCache.of(None, Adapter.open()).parts):
        raise _Caution("Not exported yet. The first `agent demo` or `agent run` does it, in a few minutes.")
    Policy(Model.choose().load(lambda message: None)).decide(Observation("pause", None, DeviceState()))
    return "compact loads and decides on ONNX Runtime"
