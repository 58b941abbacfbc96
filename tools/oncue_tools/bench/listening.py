"""What the loops that ours is compared with share: the same sound, and a plain test for the cue."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from oncue.agent import Agent
from oncue.observation import Observation
from oncue.policy.assessment import Assessment
from oncue.policy.goal import Trigger, spoken_cues
from oncue.policy.progress import Progress
from oncue.senses.hearing import Hearing
from oncue_device.actions import Key, press
from oncue_device.arrays import SAMPLE_RATE, Floats
from oncue_device.automation import Automation
from oncue_device.buffers import AudioBuffer
from oncue_device.control import Control
from oncue_device.feed import AudioChoice, Feed
from oncue_device.link import Link
from oncue_device.state import DeviceState, Playback

PAUSE = press(Key.MEDIA_PAUSE)
_SIMILAR = 0.85  # cosine
_FIRST_WINDOW_S = 0.5


def arriving_sound(link: Link, timeout_s: float) -> Iterator[Floats]:
    audio = AudioBuffer(wake := threading.Event())
    with closing(Feed(link, AudioChoice(needed=True), audio, lambda message: None)):
        deadline = time.monotonic() + timeout_s
        while wake.wait(deadline - time.monotonic()) and time.monotonic() < deadline:
            wake.clear()
            yield audio.take()


def rolling_windows(link: Link, seconds: float, timeout_s: float) -> Iterator[Floats]:
    """The latest sound, whenever it is asked for."""
    window = np.zeros(0, np.float32)
    for samples in arriving_sound(link, timeout_s):
        window = np.concatenate([window, samples])[-round(seconds * SAMPLE_RATE) :]
        if len(window) >= _FIRST_WINDOW_S * SAMPLE_RATE:
            yield window


def assess_words(agent: Agent, goal: str, heard: tuple[str, ...], new_words: int) -> Assessment:
    seen = Observation(goal, None, DeviceState(playback=Playback.PLAYING), heard=heard, new_words=new_words)
    # As exact cues, so that they do not pay for judging paraphrases, which `is_cue` ignores.
    plan = tuple(replace(clause, trigger=Trigger.EXACT) for clause in agent.policy.relevance.read(goal))
    return agent.policy.relevance.assess(seen, Progress(plan))


def is_cue(assessment: Assessment) -> bool:
    return assessment.is_mentioned or assessment.match.meaning >= _SIMILAR


class Rule:
    """Our hearing, a threshold and a media key. It shows what the policy and the trajectory cost."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def run(self, goal: str, link: Link, timeout_s: float) -> None:
        hearing = Hearing(self._agent.recogniser, cues=spoken_cues(self._agent.policy.relevance.read(goal)))
        assess_words(self._agent, goal, ("warm",), 1)
        with closing(Automation(link)) as automation:
            for samples in arriving_sound(link, timeout_s):
                hearing.feed(samples)
                if hearing.listen() and is_cue(assess_words(self._agent, goal, *hearing.words())):
                    return Control(link, automation).perform(PAUSE, (0, 0))
                hearing.mark_judged()
