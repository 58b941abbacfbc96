"""Carries out a task's scripted solution in the simulated world, on a virtual clock."""

from pathlib import Path
from random import Random

from oncue.senses.hearing import CONTEXT_WORDS
from oncue.senses.sounds import SoundMatcher
from oncue.trajectory import Episode, Split
from oncue_device.actions import COMPLETE, IMPOSSIBLE, WAIT, Action, Kind
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.tree import Element
from oncue_tools.sim.rehearsal import Rehearsal, VirtualClock
from oncue_tools.suite.show import Cue, Voice, unvoiced
from oncue_tools.suite.sounds import synthesise
from oncue_tools.suite.staging import Template
from oncue_tools.suite.task import Fill, Launch, Move, Touch

_HEARING_S = 0.25  # from a word's end to its recognition


class Expert:
    """It uses only what is on the screen, except that it knows which menu hides a setting."""

    def __init__(
        self, template: Template, seed: int, folder: Path, split: Split | None, voice: Voice = unvoiced
    ) -> None:
        self._clock, self._random = VirtualClock(), Random(seed)
        self._staged = staged = template.stage(seed, self._clock, voice)
        self._track = staged.show.soundtrack(staged.seconds) if staged.show.length else None
        self._judged, self._played = 0, 0
        self._sounds = SoundMatcher(synthesise(staged.task.example, self._random)) if staged.task.example else None
        if self._track is not None:
            staged.world.media.play()
        facts = {
            "app": staged.task.app.package,
            "kind": template.kind,
            "task": f"{template.name}-{seed}",
            "split": split,
        }
        episode = Episode.model_validate(
            {"goal": staged.task.goal, "device": "simulated", "model": "scripted expert"} | facts
        )
        self._rehearsal = Rehearsal(staged.world, self._clock, folder, episode)

    def solve(self) -> str | None:
        """The checker's complaint, if it has one. The episode gets its verdict."""
        done = all(map(self._make, self._staged.task.solution))
        self._step(COMPLETE if done else IMPOSSIBLE)
        fault = self._staged.task.complaint(self._staged.world, done, not done)
        self._rehearsal.end(done, success=fault is None)
        return fault

    def _step(self, action: Action) -> None:
        position, rehearsal = self._staged.world.media.position, self._rehearsal
        words = [word for end, word in self._staged.show.words if end + _HEARING_S <= position]
        heard, new_words = tuple(words[max(0, self._judged - CONTEXT_WORDS) :]), len(words) - self._judged
        played, self._played, self._judged = self._played, round(position * SAMPLE_RATE), len(words)
        audio = None if self._track is None else self._track[played : self._played]
        if self._sounds and audio is not None:
            self._sounds.reset()
            self._sounds.feed(audio)
            rehearsal.sound_match = self._sounds.best
        rehearsal.step(action, heard, new_words, audio)

    def _make(self, move: Move) -> bool:
        """False if it cannot be made."""
        match move:
            case Cue():
                self._await(move)
            case Action():
                self._step(move)
            case Launch(app):
                icon = next((e for e in self._rehearsal.elements if e.interactive and e.label == app), None)
                self._step(_tap(icon) if icon else Action(action_type=Kind.OPEN_APP, app=app))
            case Touch() | Fill():
                touch = move if isinstance(move, Touch) else Touch(move.hint)
                element = self._rehearsal.scroll_until(lambda: self._find(touch), self._step)
                if element is None:
                    return False
                if not element.focused:
                    self._step(_tap(element, touch.kind))
                if isinstance(move, Fill):
                    self._step(Action(action_type=Kind.INPUT, text=move.text))
        return True

    def _await(self, cue: Cue) -> None:
        media = self._staged.world.media
        while media.position < cue.start:
            self._step(WAIT)
            self._pass(min(self._random.uniform(0.3, 1.5), max(0, cue.end - media.position)))
        self._pass(max(0, cue.end + _HEARING_S + 0.01 - media.position))

    def _pass(self, seconds: float) -> None:
        self._clock.now += seconds
        self._rehearsal.look(if_changed=True)

    def _find(self, touch: Touch) -> Element | None:
        controls = [element for element in self._rehearsal.elements if element.interactive]
        rows = [element.centre[1] for element in controls if element.label == touch.beside]
        return next((e for e in controls if e.label == touch.label and (not touch.beside or e.centre[1] in rows)), None)


def _tap(element: Element, kind: Kind = Kind.TAP) -> Action:
    return Action(action_type=kind, coordinate=element.centre)
