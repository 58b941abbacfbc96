"""`agent export`, `agent verify` and running a bundle."""

import json
import shutil
import sys
from xml.etree import ElementTree

import onnx
import pytest

from oncue.bundle import MANIFEST_FILE
from oncue.models import Model
from oncue_device.errors import InputError, OnCueError
from oncue_export.precision import read_choices
from oncue_tools.cli.main import app


@pytest.fixture(scope="module")
def bundles(agent, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    for name, option in {"whole": "--min-agreement=0", "adapter": "--adapter-only"}.items():
        app(["export", "--out", str(folder / name), option], standalone_mode=False)
    return folder


@pytest.fixture
def adapter(bundles, tmp_path):
    return shutil.copytree(bundles / "adapter", tmp_path / "adapter")


def test_a_moved_bundle_runs_with_no_cache_network_or_torch(bundles, rig, command, tmp_path):
    phone, moved = rig.add_phone(), (bundles / "whole").rename(bundles / "moved")
    script = "import sys; sys.modules['torch'] = None; from oncue_tools.cli.main import main; main()"
    bare = {"ONCUE_CACHE": str(tmp_path / "none"), "HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    arguments = ["run", "volume up", "--model", moved, "--adapter", bundles / "adapter"]
    done = command(*arguments, prefix=[sys.executable, "-c", script], environment=bare)
    moved.rename(bundles / "whole")
    assert done.returncode == 0 and [event["code"] for event in phone.events("key")] == [24], done.stderr


def test_the_golden_cases_pass_here(bundles, cli):
    figures, _ = cli("verify", bundles / "whole", "--json")
    assert figures["passed"] and sum(check["error"] is not None for check in figures["checks"]) == 10


def test_truncated_mismatched_and_newer_bundles_are_refused_by_name(bundles, adapter, cli):
    manifest = json.loads((adapter / MANIFEST_FILE).read_text())
    with pytest.raises(InputError, match="only an adapter"):
        Model.choose(str(adapter))
    for change, named in [({"sources": {}}, "not exported for"), ({"format_version": 4}, "bundle format 4")]:
        (adapter / MANIFEST_FILE).write_text(json.dumps(manifest | change))
        with pytest.raises(InputError, match=named):
            Model.choose(str(bundles / "whole"), adapter)
    (adapter / MANIFEST_FILE).write_text(json.dumps(manifest))
    (adapter / "tagger/model.onnx").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"tagger.model\.onnx is missing, cut short"):
        Model.choose(str(bundles / "whole"), adapter)
    with pytest.raises(InputError, match="not empty"):
        cli("export", "--out", adapter)


@pytest.mark.slow
@pytest.mark.usefixtures("agent")
def test_a_bundle_that_misreads_goals_is_refused(cli, tmp_path):
    with pytest.raises(OnCueError, match=r"\d+/100 goals"):
        cli("export", "--precision", "sentence=int4", "--steps", 20, "--out", tmp_path / "bundle")
    assert not any(tmp_path.iterdir())


def test_precisions_are_chosen_for_each_graph():
    graphs = ["vision", "decoder", "focus"]
    assert read_choices(["INT8", "vision = int4"], graphs) == {"vision": "int4", "decoder": "int8"}
    for choice, named in {"int2": "int2", "focus=int8": "focus", "decodr=int8": "decodr"}.items():
        with pytest.raises(InputError, match=named):
            read_choices([choice], graphs)


@pytest.mark.usefixtures("browser")
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_one_changed_weight_fails_on_the_phone(adapter, rig, command, tmp_path):
    model = onnx.load(adapter / "focus/model.onnx")
    bias = next(tensor for tensor in model.graph.initializer if tensor.name.endswith("to_residual.bias"))
    bias.raw_data = b"\x00\x00\x80\x3f" + bias.raw_data[4:]
    onnx.save(model, adapter / "focus/model.onnx")
    phone = rig.add_phone()
    done = command("verify", adapter, "--serial", phone.serial, "--junit", tmp_path / "results.xml")
    assert done.returncode == 1 and "WebAssembly" in done.stdout, done.stderr
    results = {case.get("name"): len(case) for case in ElementTree.parse(tmp_path / "results.xml").getroot()}
    assert results == {"checksums": 1, "focus": 1, "tagger": 0} and "its error is over" in done.stdout
    assert not rig.client.device(phone.serial).reverse_list() and not phone.events("push")
