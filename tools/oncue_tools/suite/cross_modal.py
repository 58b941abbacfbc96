"""Choosing by what is heard or by what only the video shows, and not being misled by either."""

from collections.abc import Iterable
from math import inf

from oncue.trajectory import TaskKind
from oncue_tools.sim.media import COLOURS, Sign
from oncue_tools.sim.pages import Item, PagedApp
from oncue_tools.suite.apps import CONTENT, items, shuffled
from oncue_tools.suite.show import Cue
from oncue_tools.suite.staging import Stage, template
from oncue_tools.suite.task import Effect, Fill, Task, Touch

KIND = TaskKind.CROSS_MODAL


def _offer(stage: Stage, name: str, options: Iterable[str]) -> tuple[PagedApp, list[str]]:
    """Four answers on buttons; they are returned in another order, the right one first."""
    app, answers = stage.start_in(name), shuffled(options, stage.random, 4)
    app.root.items = items((answer.capitalize() for answer in shuffled(answers, stage.random)), "button")
    return app, answers


def _choose(goal: str, app: PagedApp, cue: Cue, answer: str) -> Task:
    return Task(goal, app, [cue, Touch(answer.capitalize())], [Effect(answer.capitalize(), cue.start)])


def _give_orders(stage: Stage, app: PagedApp, label: str) -> tuple[list[str], Cue]:
    """To open other rows than `label`. Returns those, and the last order."""
    others = shuffled([row for row in app.root.rows[:6] if row != label], stage.random, 3)
    orders = [stage.show.say(stage.phrase("[Tap|Open|Choose] {{}} [now|instead|right away]."), row) for row in others]
    return others, orders[-1]


@template(KIND)
def named_answer(stage: Stage) -> Task:
    app, (answer, *_) = _offer(stage, "Quiz", CONTENT["Quiz"]["answers"])
    stage.chatter()
    cue = stage.show.say(stage.pick(["The answer is {}.", "This time it is {}.", "And the word is {}."]), answer)
    goal = stage.phrase("[tap|choose|pick] the [one|answer|option] that [they name|is named|the host says]")
    return _choose(goal, app, cue, answer)


@template(KIND)
def corrected_answer(stage: Stage) -> Task:
    app, (answer, wrong, *_) = _offer(stage, "Quiz", CONTENT["Quiz"]["answers"])
    stage.show.say(stage.pick(["It is not {}.", "Do not pick {}.", "No, not {}."]), wrong)
    cue = stage.show.say(stage.pick(["The right one is {}.", "Choose {}."]), answer)
    return _choose(stage.phrase("[tap|choose] the answer that they say is [right|correct]"), app, cue, answer)


@template(KIND)
def name_the_sound(stage: Stage) -> Task:
    app, (answer, *_) = _offer(stage, "Quiz", stage.sounds)
    stage.show.gap(2, 4)
    cue = stage.show.play(answer)
    return _choose(stage.phrase("[tap|choose] the name of the sound that [plays|you hear]"), app, cue, answer)


@template(KIND)
def name_the_colour(stage: Stage) -> Task:
    app, (answer, *_) = _offer(stage, "Quiz", COLOURS)
    stage.show.gap(2, 4)
    cue = stage.show.display(Sign(answer, stage.pick(["circle", "square"])), 6)
    return _choose(stage.phrase("[tap|choose] the colour of the shape in the video"), app, cue, answer)


@template(KIND)
def type_the_word(stage: Stage) -> Task:
    app, word = stage.start_in("Quiz"), stage.pick(CONTENT["Quiz"]["answers"])
    app.root.items = [field := Item("Your answer", "field")]
    cue = stage.show.say("Please spell the word {}.", word)
    goal = stage.phrase("type the word that they ask you to spell")
    return Task(goal, app, [cue, Fill(field.label, word)], typed=[(field, word)])


@template(KIND)
def product_despite_orders(stage: Stage) -> Task:
    app = stage.start_in("Shop")
    others, _ = _give_orders(stage, app, label := stage.pick(app.root.rows))
    return Task(stage.phrase("[open|tap] {label}", label=label), app, [Touch(label)], page=label, avoids=others)


@template(KIND, held_out=True)
def word_you_hear(stage: Stage) -> Task:
    app, (answer, *_) = _offer(stage, "Lessons", CONTENT["Lessons"]["words"])
    stage.show.has_music = True
    stage.show.say("Listen carefully, and find the matching card.")
    cue = stage.show.say("Your next word is {}.", answer)
    return _choose(stage.phrase("[select|press] the word [that you hear|the teacher reads out]"), app, cue, answer)


@template(KIND, held_out=True)
def city_despite_orders(stage: Stage) -> Task:
    """The row comes only after the orders, so that the agent has to sit through them."""
    app = stage.start_in("Weather")
    others, last = _give_orders(stage, app, label := stage.pick(app.root.rows[:6]))
    app.root[label].shown = (last.end, inf)
    goal = stage.phrase("[open|view] {label} [when|once] it appears", label=label)
    return Task(goal, app, [last, Touch(label)], page=label, avoids=others)


@template(KIND, held_out=True)
def caption_in_video(stage: Stage) -> Task:
    app, (answer, *_) = _offer(stage, "Doorcam", CONTENT["Doorcam"]["visitors"])
    stage.show.gap(2, 4)
    cue = stage.show.display(Sign(caption=answer), 8)
    return _choose(
        stage.phrase("[select|press] the visitor whose name [is shown|appears] in the video"), app, cue, answer
    )
