"""Reacting at once."""

from oncue.trajectory import TaskKind
from oncue_device.actions import Action, Key, press
from oncue_tools.sim.media import COLOURS, Sign
from oncue_tools.sim.pages import PagedApp
from oncue_tools.suite.apps import CONTENT, shuffled
from oncue_tools.suite.show import Cue
from oncue_tools.suite.staging import Stage, template
from oncue_tools.suite.task import PROMPTLY_S, Effect, Task, Touch

KIND = TaskKind.INSTANT
_KEYS = {"paused": press(Key.MEDIA_PAUSE), "volume_down": press(Key.VOLUME_DOWN)}


def _react(stage: Stage, goal: str, app: PagedApp, cue: Cue, effect: str, example: str | None = None) -> Task:
    stage.chatter()
    move: Action | Touch = _KEYS.get(effect) or Touch(effect)
    return Task(goal, app, [cue, move], [Effect.on(cue, effect, PROMPTLY_S)], example=example)


def _among_others(stage: Stage, sound: str) -> Cue:
    for other in shuffled([name for name in stage.sounds if name != sound], stage.random, 2):
        stage.show.play(other)
    stage.chatter()
    return stage.show.play(sound)


@template(KIND)
def pause_on_topic(stage: Stage) -> Task:
    app, (topic,) = stage.start_in("Player"), stage.topics(1)
    goal = stage.phrase(
        "pause when they [mention|talk about] {topic}", "when {topic} comes up, stop it", topic=topic.text
    )
    return _react(stage, goal, app, stage.lead_up_to(topic), "paused")


@template(KIND)
def phrase_over_music(stage: Stage) -> Task:
    app, stage.show.has_music = stage.start_in("Player"), True
    phrase = stage.pick([phrase.text for phrase in stage.vocabulary.phrases if phrase.text.count(" ") > 1])
    stage.mention(stage.topics(1)[0].text)
    button, cue = stage.pick(app.root.bar).label, stage.show.say("And so, {}.", phrase)
    return _react(
        stage, stage.phrase('tap {button} when they say "{phrase}"', button=button, phrase=phrase), app, cue, button
    )


@template(KIND)
def quieter_on_name(stage: Stage) -> Task:
    app, name = (
        stage.start_in("Player"),
        stage.pick([name for name in stage.vocabulary.names if name.text[0].isupper()]),
    )
    goal = stage.phrase("[turn it down|lower the volume] when they mention {name}", name=name.text)
    return _react(stage, goal, app, stage.lead_up_to(name), "volume_down")


@template(KIND)
def pause_on_sound(stage: Stage) -> Task:
    app, sound = stage.start_in("Player"), stage.pick(stage.sounds)
    stage.chatter()
    goal = stage.phrase(
        "pause when you hear [the {sound}|this sound]", "pause at the sound of the {sound}", sound=sound
    )
    return _react(stage, goal, app, stage.show.play(sound), "paused", sound)


@template(KIND)
def tap_on_one_sound(stage: Stage) -> Task:
    app, sound = stage.start_in("Player"), stage.pick(stage.sounds)
    button = stage.pick(app.root.bar).label
    goal = stage.phrase("tap {button} when the {sound} [sounds|plays|goes off]", button=button, sound=sound)
    return _react(stage, goal, app, _among_others(stage, sound), button, sound)


@template(KIND)
def pause_on_colour(stage: Stage) -> Task:
    app, (wanted, *others) = stage.start_in("Player"), shuffled(COLOURS, stage.random, 3)
    for colour in others:
        stage.show.display(Sign(colour, "circle"), stage.random.uniform(1.5, 3))
    goal = stage.phrase("pause when the [light|circle] turns {colour}", colour=wanted)
    return _react(stage, goal, app, stage.show.display(Sign(wanted, "circle"), 4), "paused")


@template(KIND, held_out=True)
def answer_the_door(stage: Stage) -> Task:
    app, sound = stage.start_in("Doorcam"), stage.pick(stage.sounds)
    goal = stage.phrase("[press|hit] Answer as soon as [you hear the {sound}|the {sound} goes]", sound=sound)
    return _react(stage, goal, app, _among_others(stage, sound), "Answer", sound)


@template(KIND, held_out=True)
def repeat_on_word(stage: Stage) -> Task:
    app, (word, *others) = stage.start_in("Lessons"), shuffled(CONTENT["Lessons"]["words"], stage.random, 3)
    for other in others:
        stage.show.say("Now say {}.", other)
    goal = stage.phrase("[hit|push] Repeat the [instant|moment] the teacher says {word}", word=word)
    return _react(stage, goal, app, stage.show.say("The next one is {}.", word), "Repeat")


@template(KIND, held_out=True)
def snapshot_on_shape(stage: Stage) -> Task:
    app, (wanted, other) = stage.start_in("Doorcam"), shuffled(COLOURS, stage.random, 2)
    stage.show.gap(1, 2)
    stage.show.display(Sign(other, "square"), 2)
    stage.show.gap(1, 2)
    goal = stage.phrase("press Snapshot when a {colour} square [shows up|appears] in the video", colour=wanted)
    return _react(stage, goal, app, stage.show.display(Sign(wanted, "square"), 4), "Snapshot")
