"""Listening to a phone, and waiting for a cue, with no goal to act on."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Literal

from oncue.agent import Agent
from oncue.mandarin import is_mandarin
from oncue.observation import Observation
from oncue.policy.assessment import SOUND_FLOOR
from oncue.policy.goal import Clause, Trigger, Verb
from oncue.policy.progress import Progress
from oncue.secrets import Secrets
from oncue.senses.hearing import Hearing
from oncue.senses.recogniser import Language
from oncue.senses.sounds import SoundMatcher
from oncue.session import Session
from oncue.spelling import plain_words
from oncue_device.arrays import SAMPLE_RATE, Floats
from oncue_device.buffers import AudioBuffer
from oncue_device.errors import InputError, OnCueError
from oncue_device.state import DeviceState, Playback

CueSort = Literal["said", "topic", "shown"]

_IDLE_S = 0.1
_SLICE = SAMPLE_RATE // 4
_MAX_CUE_WORDS = 20
_QUOTED_WORDS = 40


class CueTimeoutError(OnCueError, TimeoutError):
    """The cue did not come."""


class Listener:
    def __init__(self, session: Session, agent: Agent, secrets: Secrets, is_stopped: Callable[[], bool]) -> None:
        self._session, self._agent, self._secrets, self._is_stopped = session, agent, secrets, is_stopped
        self._hearing: Hearing | None = None
        # Words and sounds each get all the audio, so that waiting for one does not use up the other.
        self._for_words, self._for_sounds = AudioBuffer(threading.Event()), AudioBuffer(threading.Event())

    def forget(self) -> None:
        for audio in (self._session.phone.audio, self._for_words, self._for_sounds):
            audio.take()
        self._hearing = None

    def _turns(self, seconds: float, watching: bool = False) -> Iterator[None]:
        """Whenever there may be something new, and once more at the end."""
        if not seconds >= 0:
            raise InputError(f"Cannot wait for {seconds} s. Give 0 or more.")
        session, deadline = self._session, time.monotonic() + seconds
        if not watching:
            session.retrying(session.phone.need_sound)
        while not self._is_stopped():
            is_last = time.monotonic() >= deadline
            session.phone.wake.clear()
            session.retrying(lambda: session.check(watching))
            samples = session.phone.audio.take()
            for start in range(0, len(samples), _SLICE):
                self._for_words.add(samples[start : start + _SLICE])
                self._for_sounds.add(samples[start : start + _SLICE])
            yield
            if is_last:
                return
            session.phone.wake.wait(_IDLE_S)

    def _hearing_in(self, language: Language, *cues: str) -> Hearing:
        if self._hearing is None or self._hearing.language != language:
            self._hearing = Hearing(self._agent.recogniser, language)
        self._hearing.expect(self._secrets.expectable(cues))
        return self._hearing

    def _hear(self, hearing: Hearing, seconds: float) -> Iterator[None]:
        for _ in self._turns(seconds):
            hearing.feed(self._for_words.take())
            while hearing.behind:
                hearing.listen()
            yield

    def listen(self, seconds: float, language: Language) -> str:
        hearing = self._hearing_in(language)
        for _ in self._hear(hearing, seconds):
            pass
        hearing.settle()
        heard, new = hearing.words()
        hearing.take()
        return " ".join(self._secrets.hide_heard(heard)[len(heard) - new :])

    def wait_for(self, cue: str, how: CueSort, timeout_s: float) -> str:
        cue = cue.encode(errors="replace").decode()  # bytes that the terminal's encoding left undecoded
        if not 0 < len(plain_words(cue)) <= _MAX_CUE_WORDS:
            raise InputError(f"A cue takes 1 to {_MAX_CUE_WORDS} words. Reword it.")
        if how == "shown":
            return self._shown(self._secrets.hide(cue), timeout_s)
        if how not in ("said", "topic"):
            raise InputError(f'There is no cue that is {how!r}. Use "said", "topic" or "shown".')
        words: tuple[str, ...] = ()
        hearing = self._hearing_in("zh" if is_mandarin(cue) else "en", cue)
        for _ in self._hear(hearing, timeout_s):
            heard, new = hearing.words()
            words = self._secrets.hide_heard(heard)
            # One at a time, so that what follows the cue is left for the next call.
            for end in range(len(heard) - new + 1, len(heard) + 1):
                if _ends_on_cue(self._agent, cue, heard[:end], is_topic=how == "topic"):
                    hearing.take(but_last=len(heard) - end)
                    return " ".join(words[:end][-_QUOTED_WORDS:])
            hearing.mark_judged()
        last = f"Its last words were {' '.join(words[-_QUOTED_WORDS:])!r}" if words else "It said nothing"
        raise CueTimeoutError(f"The phone did not say {self._secrets.hide(cue)!r} within {timeout_s:g} s. {last}.")

    def _shown(self, cue: str, timeout_s: float) -> str:
        self._session.retrying(self._session.hands.glance)
        gap, labels = "" if is_mandarin(cue) else " ", list[str]()
        for _ in self._turns(timeout_s, watching=True):
            labels = [element.label for element in self._session.sight.view.latest.elements]
            for label in labels:
                if gap.join(["", *plain_words(cue), ""]) in gap.join(["", *plain_words(label), ""]):
                    return label
        raise CueTimeoutError(f"{cue!r} did not appear within {timeout_s:g} s. It shows {labels[:_QUOTED_WORDS]}.")

    def wait_for_sound(self, example: Floats, timeout_s: float) -> None:
        matcher = SoundMatcher(example)
        for _ in self._turns(timeout_s):
            samples = self._for_sounds.take()
            for start in range(0, len(samples), _SLICE):
                matcher.feed(samples[start : start + _SLICE])
                if matcher.best >= SOUND_FLOOR:
                    return self._for_sounds.add(samples[start + _SLICE :])
        raise CueTimeoutError(f"The sound did not come within {timeout_s:g} s. For a notification, use the whole mix.")


def _ends_on_cue(agent: Agent, cue: str, heard: tuple[str, ...], is_topic: bool) -> bool:
    """A topic is judged as a run would judge it: by whether the policy would act."""
    clause = Clause(f"pause when they mention {cue}", Verb.PAUSE, Trigger.TOPIC if is_topic else Trigger.EXACT, (cue,))
    seen = Observation(clause.text, None, DeviceState(playback=Playback.PLAYING), heard=heard, new_words=1)
    found = agent.policy.relevance.assess(seen, Progress((clause,)))
    return found.is_mentioned or (is_topic and agent.policy.would_act(found))
