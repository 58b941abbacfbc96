"""scrcpy's server: finding it, keeping it on the phone, and starting it."""

import hashlib
import os
import re
import secrets
import shutil
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from oncue_device.errors import DeviceError, InputError
from oncue_device.folders import cache_folder
from oncue_device.link import Helper, Link, hang_up, poll

VERSION = "4.1"
SHA256 = "deacb991ed2509715160ffdc7907e47b4160eb30d1566217e9047fd5b8850cae"
RELEASE_URL = f"https://github.com/Genymobile/scrcpy/releases/download/v{VERSION}/scrcpy-server-v{VERSION}"
MAX_SIDE = 960  # of a frame; some encoders reject a display's own size
_MAX_FPS = 15
_MAIN = "com.genymobile.scrcpy.Server"
_LAUNCH_S = 10.0
_SUPPORTED = ("3", "4")  # 5 duplicates calls along with media, and every run would keep them


class UnavailableError(DeviceError):
    """scrcpy cannot run, though the phone may otherwise be fine."""


@dataclass(frozen=True)
class Server:
    path: str  # on the phone
    version: str

    @property
    def major(self) -> int:
        return int(self.version[0])


def _installed_jars() -> list[Path]:
    program = shutil.which("scrcpy")
    folder = [Path(program).resolve().parent] if program else []
    prefixes = [*(path.parent for path in folder), *map(Path, ("/usr/local", "/usr", "/opt/homebrew", "/opt/local"))]
    places = [*folder, *(prefix / "share" / "scrcpy" for prefix in prefixes)]
    return [path for place in places if (path := place / "scrcpy-server").is_file()]


def install(link: Link) -> Server:
    """The server named by SCRCPY_SERVER_PATH, an installed scrcpy's, or the pinned release, on the phone."""
    if chosen := os.environ.get("SCRCPY_SERVER_PATH"):
        if not Path(chosen).is_file():
            raise InputError(f"SCRCPY_SERVER_PATH names {chosen}, which is not a file. Correct or unset it.")
        server = _install_local(link, Path(chosen))
        if server is None:
            raise InputError(f"{chosen} is not a scrcpy 3.x or 4.x server. Correct or unset SCRCPY_SERVER_PATH.")
        return server
    for jar in _installed_jars()[:1]:
        if server := _install_local(link, jar):
            return server
    release = Server(f"/data/local/tmp/oncue-scrcpy-{VERSION}.jar", VERSION)
    if not link.holds(release.path, SHA256):
        link.keep(_download().read_bytes(), release.path)
    return release


def _install_local(link: Link, jar: Path) -> Server | None:
    digest = hashlib.sha256(content := jar.read_bytes()).hexdigest()
    link.keep(content, path := f"/data/local/tmp/oncue-scrcpy-{digest[:12]}.jar")
    if digest == SHA256:
        return Server(path, VERSION)
    # A server refuses any version but its own, and names its own in the refusal.
    helper = link.launch(path, _MAIN, "0")
    poll(lambda: None if helper.running else True, _LAUNCH_S)
    helper.close()
    found = re.search(r"The server version \((\S+)\)", helper.output)
    return Server(path, found[1]) if found and found[1].partition(".")[0] in _SUPPORTED else None


def _download() -> Path:
    import pooch  # slow to import, and needed once

    pooch.get_logger().setLevel("WARNING")
    try:
        downloader = pooch.HTTPDownloader(timeout=10)
        return Path(pooch.retrieve(RELEASE_URL, SHA256, None, cache_folder(), None, downloader))
    except (OSError, ValueError) as error:
        cause = "had the wrong checksum" if type(error) is ValueError else "could not be downloaded"
        raise UnavailableError(f"scrcpy's server {cause}. Install scrcpy 3 or 4, or set SCRCPY_SERVER_PATH.") from error


@dataclass(frozen=True)
class Streams:
    helper: Helper
    first: socket.socket  # video, or control
    audio: socket.socket | None

    def close(self) -> None:
        for stream in filter(None, (self.first, self.audio)):
            hang_up(stream)
        self.helper.close()


def start_capture(link: Link, server: Server, audio_options: list[str]) -> Streams:
    """Streams that open with their codec ids. With no `audio_options`, there is no audio."""
    video = ["video_codec=h264", f"max_size={MAX_SIDE}", f"max_fps={_MAX_FPS}", "video_bit_rate=4000000"]
    audio = ["audio_codec=raw", *audio_options] if audio_options else ["audio=false"]
    return _start(link, server, ["control=false", *video, *audio])


def start_control(link: Link, server: Server) -> Streams:
    return _start(link, server, ["video=false", "audio=false", "power_on=false", "clipboard_autosync=false"])


def _start(link: Link, server: Server, options: list[str]) -> Streams:
    scid = f"{secrets.randbits(31):08x}"
    service = f"localabstract:scrcpy_{scid}"
    common = [
        *(f"scid={scid}", "tunnel_forward=true", "cleanup=false", "log_level=warn"),
        *("send_device_meta=false", "send_dummy_byte=false"),  # a direct stream fails at once if nobody listens
    ]
    helper = link.launch(server.path, _MAIN, server.version, *common, *options)
    with ExitStack() as undo:
        undo.callback(helper.close)
        if (first := helper.connect(link, service, _LAUNCH_S)) is None:
            raise UnavailableError(f"scrcpy did not start ({helper.complaint}). Restart the phone.")
        undo.callback(first.close)
        streams = Streams(helper, first, None if "audio=false" in options else link.open(service))
        undo.pop_all()
    return streams
