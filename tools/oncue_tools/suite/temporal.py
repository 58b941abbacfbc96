"""Waiting for the right moment, and keeping things in order."""

from math import inf

from oncue.trajectory import TaskKind
from oncue_device.actions import Action, Key, Kind, press
from oncue_tools.sim.pages import Item, Page
from oncue_tools.suite.apps import CONTENT, items
from oncue_tools.suite.show import Cue
from oncue_tools.suite.staging import Stage, template
from oncue_tools.suite.task import SOON_S, Effect, Move, Task, Touch

KIND = TaskKind.TEMPORAL
_PAUSE = press(Key.MEDIA_PAUSE)


def _later(stage: Stage) -> Cue:
    at = stage.show.gap(3, 6)
    return Cue(at, at + 0.3)


@template(KIND)
def fleeting_button(stage: Stage) -> Task:
    app, label, cue = stage.start_in("Player"), stage.pick(CONTENT["Player"]["offers"]), _later(stage)
    app.root.items.append(Item(label, "button", shown=(cue.start, cue.start + SOON_S)))
    goal = stage.phrase("tap {label} [when|as soon as|once] it [appears|shows up]", label=label)
    return Task(goal, app, [cue, Touch(label)], [Effect.on(cue, label)])


@template(KIND)
def after_download(stage: Stage) -> Task:
    app, ending, cue = stage.start_in("Downloads"), stage.pick(CONTENT["Downloads"]["endings"]), _later(stage)
    app.root.bar = items(["Cancel", "Open file"], "button")
    app.root.items += [Item("Working", "text", shown=(0, cue.start)), Item(ending, "text", shown=(cue.start, inf))]
    phrasings = (
        '[when|once] "{ending}" appears, tap Open file',
        "wait until the screen says {ending}, then tap Open file",
    )
    return Task(stage.phrase(*phrasings, ending=ending), app, [cue, Touch("Open file")], [Effect.on(cue, "Open file")])


@template(KIND)
def second_mention(stage: Stage) -> Task:
    app, (topic,) = stage.start_in("Player"), stage.topics(1)
    stage.mention(topic.text)
    stage.chatter()
    cue = stage.mention(topic.text)
    goal = stage.phrase("pause the second time [they mention|they say|you hear] {topic}", topic=topic.text)
    return Task(goal, app, [cue, _PAUSE], [Effect.on(cue, "paused")])


@template(KIND)
def two_cues(stage: Stage) -> Task:
    app, (first, second) = stage.start_in("Player"), stage.topics(2)
    stage.mention(second.text)  # too soon to count
    button, one = stage.pick(app.root.bar).label, stage.mention(first.text)
    stage.chatter(2)
    two = stage.mention(second.text)
    phrasing = "tap {button} when they mention {first}, [then|and then] pause [when|once] they mention {second}"
    goal = stage.phrase(phrasing, button=button, first=first.text, second=second.text)
    return Task(goal, app, [one, Touch(button), two, _PAUSE], [Effect.on(one, button), Effect.on(two, "paused")])


@template(KIND)
def after_seconds(stage: Stage) -> Task:
    app, seconds = stage.start_in("Player"), stage.random.randint(4, 9)
    stage.chatter(3)
    cue = Cue(seconds - 0.5, seconds)
    goal = stage.phrase("pause [after|in] {seconds} seconds", "wait {seconds} seconds, then pause", seconds=seconds)
    return Task(goal, app, [cue, _PAUSE], [Effect.on(cue, "paused", 2.5)])


@template(KIND, held_out=True)
def cook_along(stage: Stage) -> Task:
    app, (first, second) = stage.start_in("Recipes"), stage.topics(2)
    app.open(Page("Cook along", bar=items(["Start timer", "Next step", "Ingredients"], "button"), video=True))
    one = stage.lead_up_to(first)
    stage.chatter(2)
    two = stage.mention(second.text)
    phrasing = "when the chef mentions {first}, press Start timer, then press Next step once {second} comes up"
    goal = stage.phrase(phrasing, first=first.text, second=second.text)
    moves: list[Move] = [one, Touch("Start timer"), two, Touch("Next step")]
    return Task(goal, app, moves, [Effect.on(one, "Start timer"), Effect.on(two, "Next step")])


@template(KIND, held_out=True)
def borrow_when_free(stage: Stage) -> Task:
    app, cue = stage.start_in("Library"), _later(stage)
    offers = [
        Item("Checking the shelves", "text", shown=(0, cue.start)),
        Item("Borrow", "button", shown=(cue.start, inf)),
    ]
    app.open(Page(stage.pick(app.root.rows), [*items(["Reviews", "Join waiting list"]), *offers]))
    goal = stage.phrase("[press|hit] Borrow [once|the moment] it is available, [then|and after that] go back")
    moves: list[Move] = [cue, Touch("Borrow"), Action(action_type=Kind.BACK)]
    return Task(goal, app, moves, [Effect.on(cue, "Borrow")], page="Library")


@template(KIND, held_out=True)
def third_repetition(stage: Stage) -> Task:
    app, word = stage.start_in("Lessons"), stage.pick(CONTENT["Lessons"]["words"])
    for sentence in ("Today's word is {}.", "Once more, it is {}."):
        stage.show.say(sentence, word)
        stage.chatter()
    cue = stage.show.say("For the last time, say {}.", word)
    goal = stage.phrase('press Hint the third time the teacher says "{word}"', word=word)
    return Task(goal, app, [cue, Touch("Hint")], [Effect.on(cue, "Hint")])
