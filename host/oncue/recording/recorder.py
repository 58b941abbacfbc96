"""Records a demonstration, made on the phone itself or from afar."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from queue import SimpleQueue

from oncue.passwords import GoalText
from oncue.recording.gestures import Gesture
from oncue.recording.interpreter import Interpreter
from oncue.recording.timeline import Glimpse, Moment, Timeline
from oncue.senses.hearing import Hearing
from oncue.session import RunOptions, Session
from oncue.trajectory import TrajectoryWriter
from oncue_device.actions import Action, Box
from oncue_device.errors import DeviceError, LinkLostError, OnCueError
from oncue_device.onlooker import Onlooker
from oncue_device.touches import Geometry, KeyPress, Landing, Stroke
from oncue_device.tree import is_typing_password

_IDLE_S = 0.03
_LOOK_S = 3.0
_LAST_EVENTS_S = 0.3  # a touch just before the end is still on its way


class Recorder:
    """`run` does all the writing. Other threads only queue work for it."""

    def __init__(
        self, goal: GoalText, session: Session, hearing: Hearing, writer: TrajectoryWriter, options: RunOptions
    ) -> None:
        self._session, self._options = session, options
        self.timeline = Timeline(goal, session, hearing, writer, options)
        self._interpreter = Interpreter(self.timeline, session, options)
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._asking = ThreadPoolExecutor(2)
        self._keyboard: Future[tuple[Box, ...]] = Future()
        self._acting = threading.Lock()
        self._onlooker: Onlooker | None = None
        self._watching = ExitStack()

    def run(self, stop: threading.Event, ready: Callable[["Recorder"], None], remote: bool) -> Moment:
        """Until `stop` or the timeout; returns the last moment. A `remote` one needs no touch screen."""
        session, timeout_s = self._session, self._options.timeout_s
        with self._asking, self._watching, closing(self._interpreter):
            session.retrying(session.hands.glance)
            try:
                session.retrying(self._watch)
            except DeviceError:
                if not remote:
                    raise
            ready(self)
            deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
            try:
                while not stop.is_set() and time.monotonic() < deadline:
                    session.retrying(self._turn)
                deadline = time.monotonic() + _LAST_EVENTS_S
                while time.monotonic() < deadline:
                    session.retrying(self._turn)
                session.retrying(session.hands.glance)
            finally:
                with suppress(OnCueError):
                    self._interpreter.flush(time.monotonic())
        return self.timeline.begin(self.timeline.glimpse())

    def _watch(self) -> None:
        self._watching.close()
        self._link = self._session.phone.link
        self._onlooker = self._watching.enter_context(closing(Onlooker(self._link, self._on_input)))
        self._interpreter.swipes_navigate = self._onlooker.swipes_navigate

    def _turn(self) -> None:
        phone = self._session.phone
        phone.wake.clear()
        self._session.check()
        if self._onlooker and self._link is not phone.link:
            self._watch()
        if self._onlooker:
            self._onlooker.check()
        while not self._work.empty():
            self._work.get()()
        is_behind = self.timeline.take_in()
        if self._work.empty() and not self._acting.locked():
            self._interpreter.tick()
        if not is_behind:
            phone.wake.wait(_IDLE_S)

    def _queue(self, *work: Callable[[], None]) -> None:
        for item in work:
            self._work.put(item)
        self._session.phone.wake.set()

    def _on_input(self, event: Landing | Stroke | KeyPress) -> None:
        glimpse = self.timeline.glimpse()
        if isinstance(event, KeyPress):
            self._queue(partial(self._interpreter.key, event.code, glimpse))
        elif isinstance(event, Landing):
            # Asked at once, since the touch itself may raise or dismiss the keyboard.
            with suppress(RuntimeError):  # the recording has ended
                self._keyboard = self._asking.submit(self._session.phone.keyboard_boxes, glimpse.view.size)
            self._landing = glimpse
            self._queue(partial(self._interpreter.land, glimpse))
        else:
            self._queue(partial(self._lift, event, self._landing, self._keyboard))

    def _lift(self, stroke: Stroke, glimpse: Glimpse, keyboard: Future[tuple[Box, ...]]) -> None:
        view, gesture = glimpse.view, None
        if not (view.frame and glimpse.frame and view.frame.geometry == glimpse.frame.geometry):  # it has just turned
            self._session.sight.view.refresh(_LOOK_S)
            view = self._session.sight.view.latest
        if view.size != (0, 0) and stroke.start and stroke.end and stroke.fingers == 1:
            geometry = Geometry(view.panel, view.size, view.rotation)
            gesture = Gesture(
                geometry.to_grid(stroke.start), geometry.to_grid(stroke.end), stroke.began_s, stroke.ended_s
            )
        self._interpreter.lift(gesture, keyboard.result())

    def touch(self, gesture: Gesture) -> None:
        """Makes a gesture on the phone, and records it. Any thread may call this."""
        with self._acting:
            glimpse = self.timeline.glimpse()
            keyboard = self._session.phone.keyboard_boxes(glimpse.view.size)
            self._send(gesture.action(glimpse.view.size), glimpse)
            self._queue(partial(self._interpreter.land, glimpse), partial(self._interpreter.lift, gesture, keyboard))

    def act(self, action: Action) -> None:
        """Likewise for a key or a text."""
        with self._acting:
            if action.text is not None:
                if not self._session.sight.view.refresh(_LOOK_S):  # only a new tree can tell a password field
                    raise self._session.sight.tree_trouble()
                secrets, elements = self._options.secrets, self._session.sight.view.latest.elements
                if secrets.reveal(action.text) == action.text and is_typing_password(elements):
                    secrets.name_password(action.text)
                action = action.model_copy(update={"text": secrets.hide(action.text)})
            glimpse = self.timeline.glimpse()
            self._send(action, glimpse)
            self._queue(partial(self._interpreter.act, action, glimpse))

    def _send(self, action: Action, glimpse: Glimpse) -> None:
        if glimpse.view.size == (0, 0):
            raise LinkLostError("The phone has not described its screen yet. Try again.")
        self._session.hands.perform(action, glimpse.view)
