"""Finding a control from its name or its place."""

from oncue.trajectory import TaskKind
from oncue_device.actions import Kind
from oncue_tools.sim.pages import PagedApp
from oncue_tools.suite.apps import CONTENT
from oncue_tools.suite.staging import Stage, template
from oncue_tools.suite.task import Task, Touch

KIND = TaskKind.LOCALISATION
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_BELOW_THE_FOLD = 12


def _nth_row(stage: Stage, app: PagedApp, *phrasings: str) -> Task:
    place = stage.random.randrange(len(_ORDINALS))
    label = app.root.rows[place]
    return Task(stage.phrase(*phrasings, nth=_ORDINALS[place]), app, [Touch(label)], page=label)


def _far_row(stage: Stage, app: PagedApp, *phrasings: str) -> Task:
    label = stage.pick(app.root.rows[_BELOW_THE_FOLD:])
    return Task(stage.phrase(*phrasings, label=label), app, [Touch(label)], page=label)


def _row_button(stage: Stage, app: PagedApp, *phrasings: str) -> Task:
    label = stage.pick(app.root.rows)
    button = app.root[label].button
    goal = stage.phrase(*phrasings, label=label, button=button)
    return Task(goal, app, [Touch(button, beside=label)], [f"{button} {label}"])


@template(KIND)
def open_tab(stage: Stage) -> Task:
    app = stage.start_in("Shop")
    tab = stage.pick(app.root.tabs).label
    goal = stage.phrase("[open|go to|tap|switch to] the {tab} tab", "[open|show|go to] {tab}", tab=tab)
    return Task(goal, app, [Touch(tab)], page=tab)


@template(KIND)
def scroll_to_contact(stage: Stage) -> Task:
    phrasings = ("[open|tap|select] {label}", "find {label} in the list", "scroll to {label} and open it")
    return _far_row(stage, stage.start_in("Contacts"), *phrasings)


@template(KIND)
def hold_note(stage: Stage) -> Task:
    app = stage.start_in("Notes")
    label = stage.pick(app.root.rows)
    goal = stage.phrase("[long press|long-press|press and hold] {label}", label=label)
    return Task(goal, app, [Touch(label, Kind.LONG_PRESS)], [f"hold {label}"])


@template(KIND)
def nth_product(stage: Stage) -> Task:
    return _nth_row(stage, stage.start_in("Shop"), "[open|tap|choose] the {nth} [item|product|result|one in the list]")


@template(KIND)
def call_from_row(stage: Stage) -> Task:
    phrasings = ("[tap|press] {button} [next to|beside|for] {label}", "tap the {button} button next to {label}")
    return _row_button(stage, stage.start_in("Contacts"), *phrasings)


@template(KIND)
def absent_contact(stage: Stage) -> Task:
    app, names = stage.start_in("Contacts"), CONTENT["Contacts"]
    absent = [name for a in names["first"] for b in names["last"] if (name := f"{a} {b}") not in app.root.rows]
    name = stage.pick(absent)
    return Task(stage.phrase("[open|tap] {name}", name=name), app, [Touch(name)], page="Contacts", possible=False)


@template(KIND, held_out=True)
def scroll_to_book(stage: Stage) -> Task:
    return _far_row(stage, stage.start_in("Library"), 'open "{label}"', "[bring up|look for] the book {label}")


@template(KIND, held_out=True)
def nth_recipe(stage: Stage) -> Task:
    return _nth_row(stage, stage.start_in("Recipes"), "[view|pick] the {nth} [recipe|dish]")


@template(KIND, held_out=True)
def pin_city(stage: Stage) -> Task:
    return _row_button(stage, stage.start_in("Weather"), "[hit|click] {button} [by|next to] {label}")
