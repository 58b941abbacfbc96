"""This computer's inputs and speakers, on a private PulseAudio server's null sink."""

import ctypes.util
import shutil
import subprocess

import numpy as np
import pytest

from oncue_device.link import poll

pytestmark = pytest.mark.skipif(
    not (shutil.which("pulseaudio") and shutil.which("paplay") and ctypes.util.find_library("portaudio")),
    reason="needs PulseAudio, its tools and PortAudio",
)
GOAL = "pause when they mention a glacier"
TALK = "At last we saw the glacier above the trees."


@pytest.fixture
def pulse(tmp_path_factory, rig):
    home = tmp_path_factory.mktemp("pa")
    (home / "asound.conf").write_text("pcm.pulse { type pulse }\npcm.default { type pulse }\n")
    settings = {"PULSE_SERVER": f"unix:{home}/socket", "ALSA_CONFIG_PATH": str(home / "asound.conf")}
    modules = ["module-null-sink norewinds=1", f"module-native-protocol-unix auth-anonymous=1 socket={home}/socket"]
    daemon = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={m}" for m in modules)]
    own = {"PATH": rig.environment["PATH"], "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    with subprocess.Popen(daemon, env=own, stderr=subprocess.DEVNULL) as server:
        assert poll(lambda: (home / "socket").exists() or None, 10)
        yield {**rig.environment, **settings}
        server.kill()


def test_android_10_is_heard_through_a_host_input(stage, speech, command, pulse):
    stage = stage("--play", speech("The phone's own sound is not captured."), "--android", "10")
    arguments = ["run", GOAL, "--audio-input", "pulse", "--timeout", 30]
    with command(*arguments, start=subprocess.Popen, environment=pulse) as run:
        assert "Listening" in run.stderr.readline()
        subprocess.run(["paplay", speech(TALK, after_s=3)], env=pulse, check=True)
        _, errors = run.communicate()
    assert (run.returncode, stage.inputs()) == (0, [127]), errors


def test_a_muted_phone_plays_here_and_no_input_is_opened_unasked(stage, speech, command, pulse, tmp_path):
    stage("--play", speech(TALK, after_s=1), "--android", "12")
    with (tmp_path / "played").open("wb") as played:
        recorder = subprocess.Popen(["parec", "--format=s16le", "--latency-msec=50"], env=pulse, stdout=played)
    recorders = set()
    with recorder, command("run", GOAL, "--timeout", 30, start=subprocess.Popen, environment=pulse) as run:
        while run.poll() is None:
            listing = subprocess.check_output(["pactl", "list", "source-outputs"], env=pulse, text=True)
            if "Source Output" in listing and (tmp_path / "played").read_bytes().strip(b"\0"):
                recorders.add(listing.count("Source Output #"))
            poll(run.poll, 0.3)
        recorder.terminate()
        assert run.returncode == 0 and "plays on this computer" in run.stderr.read()
    assert np.abs(np.fromfile(tmp_path / "played", np.int16)).max() > 3000
    assert recorders == {1}  # the test's own


def test_an_unknown_input_is_refused_with_the_choices(command, pulse):
    done = command("run", GOAL, "--audio-input", "studio", environment=pulse)
    assert done.returncode == 2 and "'pulse, ALSA'" in done.stderr
