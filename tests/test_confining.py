"""Who can use the uiautomator2 server that OnCue starts."""

import hashlib
import io
import re
import shutil
import subprocess
from contextlib import closing
from importlib.resources import files
from zipfile import ZipFile

import pytest
import uiautomator2

from oncue_device.automation import Automation
from oncue_device.confining import confined
from oncue_device.errors import InputError
from oncue_device.link import poll

STOCK = (files(uiautomator2) / "assets" / "u2.jar").read_bytes()


def key_of(sim):
    (pushed,) = sim.events("push")
    return pushed["path"].removesuffix(".jar")[-8:]


@pytest.mark.skipif(not shutil.which("dexdump"), reason="needs dexdump")
@pytest.mark.parametrize("key", ["00000000", "zzzzzzzz"])
def test_android_reads_the_changed_jar(key, tmp_path):
    """Its reader refuses a wrong checksum, a broken layout, and strings that are out of order."""
    (tmp_path / "u2.jar").write_bytes(confined(STOCK, key))
    code = subprocess.run(["dexdump", "-d", tmp_path / "u2.jar"], capture_output=True, check=True).stdout
    assert re.search(rb'NanoHTTPD.<init>:\(I\)V\n.*const-string v0, "127.0.0.1".*\n.*\{v1, v0, v2\}.*\n.*return', code)
    assert re.search(rb'"/j%b".*\n.*AutomatorHttpServer;.route' % key.encode(), code)
    assert b'"/jsonrpc/0"' not in code and b'"/screenshot/0"' not in code


@pytest.mark.parametrize("known", [b"elonen/NanoHTTPD;", b"/jsonrpc/0", b"/screenshot/0"])
def test_a_server_that_cannot_be_confined_is_refused(known):
    with ZipFile(io.BytesIO(STOCK)) as stock, ZipFile(jar := io.BytesIO(), "w") as other:
        for name in stock.namelist():
            other.writestr(name, stock.read(name).replace(known, known.upper()))
    with pytest.raises(InputError, match="Install uiautomator2=="):
        confined(jar.getvalue(), "12345678")


def test_each_phone_keeps_a_key_of_its_own(rig):
    sims = rig.add_phone(), rig.add_phone()
    for sim in sims * 2:
        link = rig.link(sim)
        with closing(Automation(link)) as automation:
            automation.call("pressKeyCode", 24)
        assert poll(lambda link=link: link.shell("ps") == "" or None, 10)
        assert link.holds(sim.events("push")[0]["path"], hashlib.sha256(confined(STOCK, key_of(sim))).hexdigest())
    assert key_of(sims[0]) != key_of(sims[1]) and [len(sim.events("key")) for sim in sims] == [2, 2]


def test_the_stock_clients_server_is_shared_until_it_stops(rig):
    sim = rig.add_phone()
    link, stock = rig.link(sim), uiautomator2.connect(rig.client.device(sim.serial))
    with closing(Automation(link)) as automation:
        automation.call("setClipboard", None, "ours")
        assert stock.clipboard == "ours" and len(sim.events("push")) == 1
        stock.stop_uiautomator()
        assert automation.call("getClipboard") == "ours" and link.open("tcp:9008") is None
