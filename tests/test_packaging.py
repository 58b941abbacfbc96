"""The wheel, away from the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.usefixtures("agent")
def test_the_wheel_holds_every_asset_and_runs_the_demo_on_an_ascii_console(command, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("oncue-*.whl")
    sources = [path for path in ROOT.glob("*/oncue*/**/*") if path.is_file() and "__pycache__" not in path.parts]
    assert {"/".join(path.relative_to(ROOT).parts[1:]) for path in sources} <= set(zipfile.ZipFile(wheel).namelist())

    # It borrows this environment's libraries, but not the link that makes the checkout importable.
    venv.create(home := tmp_path / "venv")
    folders = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    python = Path(folders["scripts"], "python")
    subprocess.run([*pip, "--python", python, "install", "--no-deps", "--ignore-installed", wheel], check=True)
    Path(folders["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (empty := tmp_path / "empty").mkdir()
    apart = {"environment": {"PYTHONPATH": "", "PYTHONIOENCODING": "ascii"}, "cwd": empty}
    assert command("-c", "import oncue; print(oncue.__file__)", prefix=[python], **apart).stdout.startswith(str(home))
    agent = [python.with_name("agent")]
    done = command("demo", "--json", "--out", tmp_path / "démo", prefix=agent, **apart)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["paused_at_s"] > 8  # past "neighborhood" and "likelihood"
    assert command("view", tmp_path / "démo", prefix=agent, **apart).returncode == 0 and not list(empty.iterdir())
