"""What `import oncue` offers. docs/python.md shows it in use."""

from oncue.agent import Agent, Result
from oncue.cues import CueTimeoutError
from oncue.driver import Driver, ScreenError, connect
from oncue.models import Model
from oncue.observation import Decision, Observation
from oncue.secrets import Secrets
from oncue.session import RunOptions
from oncue.trajectory import Episode, Outcome, Step, find_episodes, read_episode, read_steps
from oncue_device.actions import COMPLETE, IMPOSSIBLE, WAIT, Action, Key, Kind, press, swipe
from oncue_device.errors import DeviceError, InputError, OnCueError, RefusedError
from oncue_device.feed import AudioChoice
from oncue_device.tree import Element

__all__ = [
    "COMPLETE", "IMPOSSIBLE", "WAIT", "Action", "Agent", "AudioChoice", "CueTimeoutError", "Decision", "DeviceError",
    "Driver", "Element", "Episode", "InputError", "Key", "Kind", "Model", "Observation", "OnCueError", "Outcome",
    "RefusedError", "Result", "RunOptions", "ScreenError", "Secrets", "Step", "connect", "find_episodes", "press",
    "read_episode", "read_steps", "swipe",
]  # fmt: skip
