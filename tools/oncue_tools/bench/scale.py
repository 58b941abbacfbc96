"""Each command and Python entry point, on a usual input and on one ten times as large."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from lxml import etree
from PIL import Image as Pillow
from PIL import ImageDraw

import oncue
from oncue.trajectory import TrajectoryWriter, Verdict
from oncue_device.actions import Size
from oncue_device.errors import OnCueError, last_words
from oncue_tools.rig import AGENT, Rig

_Timings = Iterator[tuple[str, Callable[[], object]]]
_EPISODES, _STEPS, _NODES = 20, 20, 500
_SCREENS = {1: (720, 1600), 10: (1440, 3200)}
_WORDS = "amber brook cedar delta ember flint grove heron inlet juniper kestrel larch meadow nettle".split()  # noqa: SIM905
_TARGET = "Continue"


def _agent(*arguments: object) -> None:
    done = subprocess.run([*AGENT, *map(str, arguments)], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise OnCueError(f"`agent {arguments[0]}` failed. {last_words(done.stderr)}")


def _on_data(folder: Path, times: int) -> _Timings:
    data, long = folder / "data", folder / "long"
    commands = {
        "data generate": ["data", "generate", "--episodes", _EPISODES * times, "--seed", 77, "--out", data],
        "data stats": ["data", "stats", data],
        "data split": ["data", "split", data, "--again"],
        "data export": ["data", "export", data, "--out", folder / "packed"],
        "data import": ["data", "import", folder / "packed", "--out", folder / "back"],
        "view": ["view", data],
        "eval": ["eval", data, "--split", "all"],
        "diagnose": ["diagnose", data, "--split", "all", "--episodes", _EPISODES * times],
        "train sft, 10 steps": ["train", "sft", "--data", data, "--out", folder / "tuned", "--steps", 10],
    }
    for name, arguments in commands.items():
        yield name, partial(_agent, *arguments)
    yield "read_steps", lambda: [step.index for one in oncue.find_episodes(data) for step in oncue.read_steps(one)]
    episode = oncue.Episode(goal="pause when they mention rain", device="", model="")
    writer = TrajectoryWriter(long, episode.model_copy(update={"verdict": Verdict(success=True, by="checker")}), False)
    steps = (step for one in cycle(oncue.find_episodes(data)) for step in oncue.read_steps(one))
    for number, step in enumerate(islice(steps, _STEPS * times)):
        writer.intend(number, replace(step.observation, goal=episode.goal), step.decision)
        writer.conclude(step.next_screen)
    yield "data label, one episode", partial(_agent, "data", "label", long, "--success")
    yield "view, one episode", partial(_agent, "view", long)
    yield "eval, one episode", partial(_agent, "eval", long)


def _crowded_screen(path: Path, size: Size, nodes: int) -> Path:
    """A grid of differently named buttons over noise, under one large one."""
    (width, height), random, side = size, Random(nodes), int(nodes**0.5) + 1
    picture = Pillow.fromarray(np.random.default_rng(0).integers(200, 256, (height // 4, width // 4, 3), np.uint8))
    pen, root = ImageDraw.Draw(picture := picture.resize(size)), etree.Element("hierarchy", rotation="0")
    across, down, top = width // side, height * 9 // 10 // side, height // 10
    boxes = [(n % side * across, top + n // side * down, across, down) for n in range(nodes - 1)]
    for number, (x, y, wide, tall) in enumerate([(0, 0, width, top), *boxes]):
        label = " ".join(random.sample(_WORDS, 4)) if number else _TARGET
        fields = {"text": label, "clickable": "true", "bounds": f"[{x},{y}][{x + wide},{y + tall}]"}
        etree.SubElement(root, "node", fields | {"class": "android.widget.Button", "package": "org.example.crowd"})
        pen.text((x, y), label[:2], "black")
    picture.save(path.with_suffix(".png"))
    path.write_bytes(etree.tostring(root))
    return path


def _on_phone(folder: Path, times: int, agent: oncue.Agent) -> _Timings:
    with Rig() as rig:
        phone = rig.add_phone("--screen", _crowded_screen(folder / "screen.xml", _SCREENS[times], _NODES * times))
        driver = oncue.connect(rig.link(phone), oncue.RunOptions(folder / "runs"), agent)
        yield "connect and look", driver.look
        yield "look", driver.look
        yield "suggest", partial(driver.suggest, f"tap {_TARGET}")
        driver.close()

        def until_tapped() -> None:
            options = oncue.RunOptions(folder / "runs", 60)
            result = agent.run("tap continue", rig.link(phone), replace(options, on_step=lambda *_: options.stop.set()))
            if not options.stop.is_set():
                result.unless_interrupted()
            if not phone.events("tap"):
                raise OnCueError("The run on a crowded screen made no tap.")

        yield "run, one tap and its result", until_tapped


def measure(say: Callable[[str], None]) -> dict[str, Any]:
    """In seconds."""
    (agent := oncue.Agent(report=say)).warm_up()
    figures: dict[str, dict[str, float]] = {}
    for size, times in {"usual": 1, "tenfold": 10}.items():
        with tempfile.TemporaryDirectory() as folder:
            for timings in (_on_phone(Path(folder), times, agent), _on_data(Path(folder), times)):
                for name, work in timings:
                    began = time.perf_counter()
                    work()
                    seconds = figures.setdefault(name, {})[size] = round(time.perf_counter() - began, 2)
                    say(f"{name}, {size}: {seconds} s")
    return figures
