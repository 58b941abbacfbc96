"""An episode played out in the simulated world itself, with no phone in between, and written as a run would be."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oncue.compact import CLIP_FRAMES
from oncue.observation import Decision, Observation, Picture, remembered
from oncue.senses.pixels import clip_frame
from oncue.trajectory import Episode, Outcome, TrajectoryWriter, Verdict
from oncue_device.actions import Action, Kind, swipe, to_pixels
from oncue_device.arrays import Floats
from oncue_device.control import KEY_CODES
from oncue_device.state import DeviceState, Playback
from oncue_device.tree import Element, is_scrollable, parse_elements
from oncue_tools.sim.world import World

_SCREEN_HEIGHT = 480
_STEP_S = 0.3


@dataclass
class VirtualClock:
    now: float = 0.0

    def __call__(self) -> float:
        return self.now


class Rehearsal:
    def __init__(self, world: World, clock: VirtualClock, folder: Path, episode: Episode) -> None:
        self._world, self._clock = world, clock
        self._writer = TrajectoryWriter(folder, episode, durable=False)
        self._began = clock.now
        self.history: tuple[Action, ...] = ()
        self.changed = False
        self.screen: Picture | None = None
        self.clip: tuple[Picture, ...] = ()
        self.elements: tuple[Element, ...] = ()
        self.scrollable = False
        self.sound_match: float | None = None
        self.texts: tuple[str, ...] = ()  # on screen beside the elements
        self.look()

    def frame(self) -> Picture:
        width, height = self._world.size
        return Picture.of(self._world.frame((_SCREEN_HEIGHT * width // height, _SCREEN_HEIGHT)))

    def look(self, if_changed: bool = False) -> None:
        """With `if_changed`, the screen stays pinned while only its video moves, as in a run."""
        xml = self._world.xml()
        elements, self.scrollable = parse_elements(xml, self._world.size), is_scrollable(xml)
        if if_changed and self._world.media.playing:
            self.clip = (*self.clip, clip_frame(self.frame().pixels))[-CLIP_FRAMES:]
        if not if_changed or elements != self.elements:
            self.screen, self.elements = self.frame(), elements

    def step(self, action: Action, heard: tuple[str, ...], new_words: int, audio: Floats | None = None) -> None:
        media = self._world.media
        playback = Playback.PLAYING if media.playing else Playback.PAUSED if media.started else Playback.IDLE
        apps = tuple(app.package for app in self._world.apps if app.name.lower() in self._writer.episode.goal.lower())
        observation = Observation(
            goal=self._writer.episode.goal,
            screen=self.screen,
            state=DeviceState(self._world.package, playback, self.elements, scrollable=self.scrollable, apps=apps),
            shown=(*(element.label for element in self.elements), *self.texts),
            clip=self.clip,
            audio=np.zeros(0, np.float32) if audio is None else audio,
            heard=heard,
            new_words=new_words,
            history=self.history,
            changed=self.changed,
            sound_match=self.sound_match,
        )
        self._writer.intend(self._clock.now - self._began, observation, Decision(action))
        self._clock.now += _STEP_S
        if action.reaches_phone:
            self.carry_out(action)
        self.history = remembered(self.history, action)
        self._writer.conclude(self.screen)

    def carry_out(self, action: Action) -> None:
        before = self.elements
        self.send(action)
        self.look()
        self.changed = self.elements != before

    def send(self, action: Action) -> None:
        world = self._world
        if action.coordinate:
            world.tap(*to_pixels(action.coordinate, world.size), action.action_type.name.lower())
        elif action.start_coordinate and action.end_coordinate:
            world.swipe(*to_pixels(action.start_coordinate, world.size), *to_pixels(action.end_coordinate, world.size))
        elif action.text:
            world.type(action.text)
        elif action.action_type is Kind.OPEN_APP:
            world.launch(next(app for app in world.apps if app.name.lower() == str(action.app).lower()))
        else:
            world.key(KEY_CODES[action.key or action.action_type])

    def scroll_until(self, find: Callable[[], Element | None], step: Callable[[Action], None]) -> Element | None:
        """Down to the end of the list, then back up to its top."""
        for direction in (Kind.SWIPE_UP, Kind.SWIPE_DOWN):
            while find() is None and self.scrollable:
                step(swipe(direction))
                if not self.changed:
                    break
        return find()

    def end(self, done: bool, success: bool = True) -> None:
        """Giving up on what cannot be done is a success too."""
        verdict = Verdict(success=success, by="checker")
        self._writer.update(outcome=Outcome.DONE if done else Outcome.GAVE_UP, verdict=verdict)
