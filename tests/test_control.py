"""The device layer, through a real adb server."""

import hashlib
import subprocess
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import adbutils
import pytest
import uiautomator2

from oncue_device import scrcpy
from oncue_device.actions import SWIPES, Action, Key, Kind, press, swipe
from oncue_device.automation import Automation
from oncue_device.errors import DeviceError, InputError, NoReplyError
from oncue_device.feed import AudioChoice
from oncue_device.link import Link, poll
from oncue_device.phone import Phone


@pytest.fixture
def connect(rig):
    phones = []

    def connect(*arguments):
        sim = rig.add_phone(*arguments)
        phones.append(Phone(rig.link(sim), AudioChoice(), lambda message: None))
        return sim, phones[-1]

    yield connect
    for phone in phones:
        phone.close()


def do(phone, action=None, **arguments):
    phone.control.perform(action or Action(**arguments), phone.snapshot().size)


def focus_note(phone):
    do(phone, action_type=Kind.OPEN_APP, app="Notes")
    field = next(element for element in phone.snapshot().elements if element.editable)
    do(phone, action_type=Kind.TAP, coordinate=field.centre)


def test_every_action_reaches_the_phone(connect):
    sim, phone = connect()
    width, height = size = phone.snapshot().size
    actions = [
        *(Action(action_type=kind, coordinate=(0, 1000)) for kind in (Kind.DOUBLE_TAP, Kind.LONG_PRESS)),
        *map(swipe, SWIPES),
        Action(action_type=Kind.TAP, coordinate=(500, 10)),
        *(Action(action_type=kind) for kind in (-1, 8, 9, 10, 11)),
        *map(press, Key),
        Action(action_type=Kind.OPEN_APP, app="settings"),
    ]
    for action in actions:
        phone.control.perform(action, size)
    touches = [(event["event"], event["x"], event["y"]) for event in sim.events("tap", "double_tap", "long_press")]
    corner = [(name, 0, height - 1) for name in ("tap", "double_tap", "long_press")]
    assert touches == [*corner, ("tap", width // 2, round(height / 100))]
    assert [event["y1"] > event["y2"] for event in sim.events("swipe")] == [True, False, False, False]
    assert [event["code"] for event in sim.events("key")] == [4, 3, 127, 126, 87, 24, 25, 66]
    state = phone.read_state()
    assert (state.app, state.battery, state.locked) == ("com.android.settings", 81, False)


def test_any_text_arrives_exactly_and_the_clipboard_is_put_back(connect):
    sim, phone = connect()
    (other := Automation(phone.link)).call("setClipboard", None, "mine")
    focus_note(phone)
    texts = ["Grüße", "你好 世界", "שלום", "👩‍🚀🎉", "one\ntwo", 'it\'s $(id); "x"']
    for text in texts:
        do(phone, action_type=Kind.INPUT, text=text)
    assert [event["text"] for event in sim.events("text")] == texts
    assert other.call("getClipboard") == "mine"
    assert phone.snapshot().keyboard
    assert not sim.events("unknown_command")  # so nothing was installed, and no setting changed


def test_typing_that_cannot_work_says_why(connect):
    sim, phone = connect()
    with pytest.raises(DeviceError, match="No text field"):
        do(phone, action_type=Kind.INPUT, text="x")
    focus_note(phone)
    with pytest.raises(DeviceError, match="does not show the text"):
        phone.link.shell("fault", "password")  # the field now shows other text than was typed
        do(phone, action_type=Kind.INPUT, text="x")
    phone.link.shell("fault", "clipboard-denied")
    with pytest.raises(DeviceError, match="clipboard"):
        do(phone, action_type=Kind.INPUT, text="y")
    assert [event["text"] for event in sim.events("text")] == ["x"]


def test_the_clipboard_is_put_back_when_a_paste_shows_other_text(connect):
    _, phone = connect("--fault", "password")
    (other := Automation(phone.link)).call("setClipboard", None, "mine")
    focus_note(phone)
    with pytest.raises(DeviceError, match="does not show the text"):
        do(phone, action_type=Kind.INPUT, text="x")
    assert other.call("getClipboard") == "mine"


def test_an_app_name_is_never_shell_syntax(connect):
    sim, phone = connect()
    with pytest.raises(DeviceError, match="no installed app"):
        do(phone, action_type=Kind.OPEN_APP, app="x; input keyevent 3")
    assert not sim.events("key", "open", "unknown_command")


def test_an_action_whose_reply_is_lost_is_not_sent_again(connect):
    sim, phone = connect("--fault", "lost-reply")
    with pytest.raises(NoReplyError):
        do(phone, action_type=Kind.TAP, coordinate=(5, 5))
    assert len(sim.events("tap", "double_tap")) == 1


def test_a_phone_on_the_network_is_found_again_by_a_restarted_server(rig):
    address = f"127.0.0.1:{rig.add_phone().events('ready')[0]['port']}"
    rig.client.connect(address)
    link = Link.find(address, 10, rig.client)
    rig.stop_server()
    rig.start_server()
    assert link.find_again(10).shell("echo", "hi") == "hi\n"


def test_helpers_stop_with_the_connection(connect):
    _, phone = connect()
    assert phone.link.shell("ps").count("app_process") == 2
    phone.close()
    assert poll(lambda: phone.link.shell("ps") == "" or None, 10)


@pytest.mark.parametrize("version", ["3.3.4", "4.0"])
def test_the_version_comes_from_the_server_and_it_is_pushed_once(rig, connect, tmp_path, monkeypatch, version):
    (tmp_path / "scrcpy-server").write_bytes(b"a jar")
    monkeypatch.setenv("SCRCPY_SERVER_PATH", str(tmp_path / "scrcpy-server"))
    sim, phone = connect("--scrcpy-version", version)
    assert phone.feed.description == f"scrcpy {version}"
    height, width, _ = poll(phone.feed.frame, 10).pixels.shape
    phone.link.shell("fault", "rotate")
    assert poll(lambda: phone.feed.frame().pixels.shape == (width, height, 3) or None, 10)
    assert poll(lambda: len(phone.audio.take()) or None, 10)
    scrcpy.install(rig.link(sim))
    assert sum("scrcpy" in event["path"] for event in sim.events("push")) == 1


def test_a_server_that_is_missing_or_too_old_is_named(rig, tmp_path, monkeypatch):
    link = rig.link(rig.add_phone("--scrcpy-version", "2.4"))
    monkeypatch.setenv("SCRCPY_SERVER_PATH", str(tmp_path / "jar"))
    with pytest.raises(InputError, match="not a file"):
        scrcpy.install(link)
    (tmp_path / "jar").write_bytes(b"old")
    with pytest.raises(InputError, match=r"not a scrcpy 3\.x or 4\.x"):
        scrcpy.install(link)


def test_the_download_is_checked(rig, tmp_path, monkeypatch):
    sim = rig.add_phone()
    (tmp_path / "server").write_bytes(b"tampered")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("ONCUE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(scrcpy, "RELEASE_URL", f"http://127.0.0.1:{server.server_port}/server")
    monkeypatch.setattr(scrcpy, "SHA256", hashlib.sha256(b"genuine").hexdigest())
    with closing(server.socket):
        with pytest.raises(scrcpy.UnavailableError, match="wrong checksum"):
            scrcpy.install(rig.link(sim))
        assert not sim.events("push")
        (tmp_path / "server").write_bytes(b"genuine")
        installed = scrcpy.install(rig.link(sim))
        server.shutdown()
    assert rig.link(sim).holds(installed.path, scrcpy.SHA256)


def test_stock_tools_talk_to_the_simulated_phone(rig):
    sim = rig.add_phone()
    rig.link(sim)
    adb = [adbutils.adb_path(), "-s", sim.serial, "shell"]
    assert subprocess.run([*adb, "echo", "hi"], env=rig.environment, capture_output=True).stdout == b"hi\n"
    assert subprocess.run([*adb, "nonsense"], env=rig.environment, capture_output=True).returncode == 127
    stock = uiautomator2.connect(rig.client.device(sim.serial))
    stock.xpath('//*[@text="Settings"]').click()
    assert stock.info["currentPackageName"] == "com.android.settings"
    stock.stop_uiautomator()
