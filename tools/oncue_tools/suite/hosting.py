"""`adb shell task`: puts one of the suite's tasks on the simulated phone, and judges the attempt."""

import asyncio
import time
from functools import partial
from typing import Any

from oncue.media import to_pcm
from oncue.trajectory import Outcome
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import OnCueError
from oncue_tools.sim.device import Device
from oncue_tools.sim.scrcpy_server import AUDIO_RATE


async def serve_task(device: Device, words: list[str]) -> dict[str, Any]:
    try:
        match words:
            case ["hello"]:
                return {}
            case ["stage", name, seed] if seed.isdecimal():
                return await _stage(device, name, int(seed))
            case ["check", outcome] if device.judge:
                return {"fault": device.judge(outcome == Outcome.DONE, outcome == Outcome.GAVE_UP)}
    except OnCueError as error:
        return {"error": str(error)}
    except Exception as error:  # with no answer, it would be taken for a real phone
        return {"error": f"The simulated phone failed at its task ({error!r}). Run again."}
    return {"error": "Use `task stage NAME SEED`, then `task check OUTCOME`."}


async def _stage(device: Device, name: str, seed: int) -> dict[str, Any]:
    from oncue_tools.suite.catalogue import choose_templates  # slow to import, and few phones need it
    from oncue_tools.voices import VOICES, speak

    voice = partial(speak, voice=VOICES[seed % len(VOICES)])
    staged = await asyncio.to_thread(choose_templates(name)[0].stage, seed, time.monotonic, voice, device.world.log)
    track = to_pcm(staged.show.soundtrack(staged.seconds)).repeat(AUDIO_RATE // SAMPLE_RATE)
    device.replace_world(staged.world, [track] if staged.show.length else [])
    device.judge = partial(staged.task.complaint, staged.world)
    return {"goal": staged.task.goal, "seconds": round(staged.seconds, 1), "sound": staged.task.example}
