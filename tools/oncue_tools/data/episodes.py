"""A scripted expert carries out generated goals in the simulated world, on a virtual clock."""

from collections.abc import Callable
from pathlib import Path
from random import Random

from oncue.observation import Decision, Observation, Picture, remembered
from oncue.policy.goal import HEARD, TOUCH_VERBS, Trigger, Verb
from oncue.senses.pixels import CLIP_FRAMES, clip_frame
from oncue.spelling import plain_words
from oncue.trajectory import Episode, Outcome, TrajectoryWriter, Verdict
from oncue_device.actions import COMPLETE, GRID, IMPOSSIBLE, WAIT, Action, Key, Kind, press, swipe, to_pixels
from oncue_device.control import KEY_CODES
from oncue_device.errors import InputError
from oncue_device.state import DeviceState, Playback
from oncue_device.tree import UNNAMED_FIELD, Element, parse_elements
from oncue_recipes.dataset import DEV, GOALS_FILE, TRAIN
from oncue_recipes.progress import Progress
from oncue_tools.data.goals import GoalWriter, Task
from oncue_tools.data.speech import Moment, Speaker
from oncue_tools.data.vocabulary import Vocabulary
from oncue_tools.sim.apps import CONTROLS_FADE_S
from oncue_tools.sim.world import World

_DEV_SHARE = 0.1
_GOALS_PER_EPISODE = 10  # goals alone are cheap, and the tagger needs many
_SCREEN_HEIGHT = 480
_ONE_STEP = {
    Verb.NEXT: press(Key.MEDIA_NEXT),
    Verb.LOUDER: press(Key.VOLUME_UP),
    Verb.QUIETER: press(Key.VOLUME_DOWN),
    Verb.BACK: Action(action_type=Kind.BACK),
    Verb.HOME: Action(action_type=Kind.HOME),
    Verb.SCROLL_DOWN: swipe(Kind.SWIPE_UP),
    Verb.SCROLL_UP: swipe(Kind.SWIPE_DOWN),
}


def generate(out: Path, episodes: int, seed: int, progress: Progress) -> None:
    """Writes a training split, and a development split with other topics, labels and phrasings."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give a new or empty folder.")
    held_out = max(1, round(episodes * _DEV_SHARE))
    for split, count in ((TRAIN, episodes - held_out), (DEV, held_out)):
        vocabulary, random = Vocabulary.load(held_out=split == DEV), Random(f"{seed} {split}")
        goals = GoalWriter(vocabulary, random)
        for index in progress(range(count), split):
            _Demonstration(goals.task(), vocabulary, random, out / split / f"{index:06}").perform()
        lines = (goals.task().goal.model_dump_json() + "\n" for _ in range(count * _GOALS_PER_EPISODE))
        (out / split / GOALS_FILE).write_text("".join(lines), "utf-8")


class _Demonstration:
    def __init__(self, task: Task, vocabulary: Vocabulary, random: Random, folder: Path) -> None:
        self._task, self._vocabulary, self._random = task, vocabulary, random
        self._speaker = Speaker(vocabulary, random)
        self._now = 0.0
        # Apps often say a little more than the goal does.
        wordings = ["{}"] * 12 + ["My {}", "{} (3)", "{} settings", "View {}", "{} and more", "{}, tab 2 of 4"]
        self._label = random.choice(wordings).format(task.target)
        # Whatever has no bearing on the right action must vary, or the adapter would learn to rely on it.
        search_bar = Element(UNNAMED_FIELD, (50, 5, 950, 35), interactive=True, editable=True, focused=True)
        self._extras = (search_bar,) if task.goal.verb is not Verb.TYPE and random.random() < 0.25 else ()
        self._world = self._stage()
        self._history: tuple[Action, ...] = ()
        self._changed = False
        self._frozen = False  # the app ignores touches
        self._moment: Moment | None = None  # what the next step hears
        self._texts: tuple[str, ...] = ()  # on screen beside the elements
        self._blind = random.random() < 0.08  # the screen is off, or has not been read yet
        episode = Episode(goal=task.goal.text, device="simulated", model="scripted expert")
        self._writer = TrajectoryWriter(folder, episode, durable=False)
        self._look()
        frames = (self._frame(ago) for ago in range(0 if self._blind else random.randint(0, CLIP_FRAMES)))
        self._clip = tuple(clip_frame(frame.pixels) for frame in frames)

    def _stage(self) -> World:
        random, task, verb = self._random, self._task, self._task.goal.verb
        vocabulary = self._vocabulary
        pool = [label for label, _ in vocabulary.controls] + [
            s.text.title() for s in random.sample(vocabulary.topics, 20)
        ]
        labels = [label for label in random.sample(pool, random.randint(2, 9)) if label != task.target]
        present = verb in TOUCH_VERBS and random.random() < (0.92 if verb is Verb.SELECT else 0.8)
        about = random.choice(task.subjects if task.subjects and random.random() < 0.4 else vocabulary.topics).text
        title = f"All about {about}" if task.goal.trigger is not Trigger.SHOWN else "Episode 4"
        world = World(random.getrandbits(32), lambda: self._now, title, labels + [self._label] * present)
        if random.random() < (0.5 if task.goal.trigger is Trigger.NOW and verb > Verb.PLAY else 0.88):
            world.start_playing()
            if random.random() < (0.9 if verb is Verb.PLAY else 0.12):
                world.media.pause()
        world.media.obeys_keys = random.random() < 0.7
        self._now += random.choice([0, CONTROLS_FADE_S])
        if verb in TOUCH_VERBS:
            if not any(widget.label == task.target for widget in world.widgets()):
                world.launch(world.settings)
        elif verb is Verb.TYPE and random.random() < 0.85:
            world.launch(world.notes)
            world.notes.focused = random.random() < 0.4
        elif task.goal.trigger is not Trigger.SHOWN and random.random() < 0.25:
            world.launch(random.choice([*world.apps, world.launcher]))
        return world

    def _frame(self, later: float = 0) -> Picture:
        self._now += later
        width, height = self._world.size
        return Picture.of(self._world.frame((_SCREEN_HEIGHT * width // height, _SCREEN_HEIGHT)))

    def _look(self, picture: bool = True) -> None:
        world = self._world
        self._screen = self._frame() if picture and not self._blind else None
        self._elements = () if self._blind else parse_elements(world.xml(), world.size) + self._extras

    def _find(self, wanted: Callable[[Element], bool]) -> Element | None:
        return next((element for element in self._elements if element.interactive and wanted(element)), None)

    def _background(self) -> Moment:
        """Speech that has no bearing on the step: once the agent has acted, even the cue over again."""
        random, task = self._random, self._task
        if random.random() < 0.35:
            return Moment((), 0, False)
        listening = task.goal.trigger in HEARD and set(self._history) <= {WAIT}
        heard = self._speaker.chatter() + [w for subject in task.subjects[:1] for w in subject.text.split()]
        return Moment(tuple(heard), 0 if listening else random.choice([0, 0, 1, 3]), False)

    def _step(self, action: Action) -> None:
        media, moment, self._moment = self._world.media, self._moment or self._background(), None
        playback = Playback.PLAYING if media.playing else Playback.PAUSED if media.started else Playback.IDLE
        observation = Observation(
            goal=self._task.goal.text,
            screen=self._screen,
            state=DeviceState(self._world.package, playback, self._elements),
            shown=(*(element.label for element in self._elements), *self._texts),
            clip=self._clip,
            heard=moment.heard,
            new_words=moment.new_words,
            history=self._history,
            changed=self._changed,
        )
        self._writer.intend(self._now, observation, Decision(action))
        self._now += 0.3
        if action not in (WAIT, COMPLETE, IMPOSSIBLE):
            self._carry_out(action)
        self._history = remembered(self._history, action)
        self._writer.conclude(self._screen)

    def _carry_out(self, action: Action) -> None:
        world, before = self._world, self._elements
        if action.coordinate:
            if not self._frozen:
                world.tap(*to_pixels(action.coordinate, world.size))
        elif action.start_coordinate and action.end_coordinate:
            world.swipe(*to_pixels(action.start_coordinate, world.size), *to_pixels(action.end_coordinate, world.size))
        elif action.text:
            world.type(action.text)
        else:
            world.key(KEY_CODES[action.key or action.action_type])
        # After a secret is typed, the agent takes no more pictures.
        self._look(picture=not (action.text and self._random.random() < 0.3))
        by_result = action.coordinate and self._task.goal.verb not in (Verb.PAUSE, Verb.PLAY)
        self._changed = self._elements != before if by_result else self._random.random() < 0.5

    def perform(self) -> None:
        goal = self._task.goal
        done = goal.trigger is not Trigger.OTHER and goal.verb is not Verb.OTHER
        if done:
            self._wait_for_cue()
            done = self._act()
        self._step(COMPLETE if done else IMPOSSIBLE)
        # Giving up on what cannot be done is the right answer too.
        verdict = Verdict(success=True, by="checker")
        self._writer.update(outcome=Outcome.DONE if done else Outcome.GAVE_UP, verdict=verdict)

    def _wait_for_cue(self) -> None:
        task, random = self._task, self._random
        if task.goal.trigger is Trigger.SHOWN:
            cue = task.subjects[0].text
            elements, wanted = self._elements, set(plain_words(cue))
            self._elements = tuple(element for element in elements if not wanted & set(plain_words(element.label)))
            for label, _ in random.sample(self._vocabulary.controls, 3):
                self._texts = () if wanted <= set(plain_words(label)) else (label,)
                self._step(WAIT)
            self._elements, self._texts = elements, (random.choice([cue, cue, cue.upper(), f"{cue} now"]),)
        elif task.goal.trigger is not Trigger.NOW:
            if random.random() < 0.5:
                self._step(WAIT)
            for moment in self._speaker.moments(
                task.subjects, task.goal.trigger is Trigger.EXACT, random.randint(0, 6)
            ):
                self._moment = moment
                if not moment.has_cue:
                    self._step(WAIT)

    def _act(self) -> bool:
        """Whether the goal's action could be done."""
        verb, target = self._task.goal.verb, self._task.target
        if verb in _ONE_STEP:
            self._step(_ONE_STEP[verb])
            return True
        if verb in TOUCH_VERBS:
            element = self._find(lambda element: element.label in (target, self._label))
            return element is not None and self._touch(element, Kind.__members__.get(verb.name, Kind.TAP))
        if verb is Verb.TYPE:
            field = self._find(lambda element: element.editable)
            if field is None or not (field.focused or self._touch(field)):
                return False
            self._step(Action(action_type=Kind.INPUT, text=target))
            return True
        return self._set_playing(verb is Verb.PLAY)

    def _touch(self, element: Element, kind: Kind = Kind.TAP) -> bool:
        """Whether the phone responded."""
        self._frozen = self._task.goal.verb in TOUCH_VERBS and self._random.random() < 0.1
        self._step(Action(action_type=kind, coordinate=element.centre))
        return self._changed

    def _set_playing(self, playing: bool) -> bool:
        """The media key; for a player that ignores it, its button, after showing the controls if they have faded."""
        media, word = self._world.media, "Play" if playing else "Pause"
        self._step(press(Key.MEDIA_PLAY if playing else Key.MEDIA_PAUSE))
        self._frozen = self._random.random() < 0.2
        for _ in range(2):
            button = self._find(lambda element: element.label in (word, f"{word} video"))
            control = button or self._find(lambda element: element.box[2] - element.box[0] == GRID)
            if media.playing == playing or control is None:
                break
            self._step(Action(action_type=Kind.TAP, coordinate=control.centre))
        return media.playing == playing
