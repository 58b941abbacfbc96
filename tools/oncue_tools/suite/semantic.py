"""Understanding what a goal wants, over several steps."""

from oncue.trajectory import TaskKind
from oncue_device.actions import Key, press
from oncue_tools.sim.pages import Item, Page, PagedApp
from oncue_tools.suite.apps import CONTENT, items, switches
from oncue_tools.suite.staging import Stage, template
from oncue_tools.suite.task import Fill, Launch, Move, Task, Touch

KIND = TaskKind.SEMANTIC
_SWITCHING = ("turn {state} {label}", "switch {label} {state}", "{verb} {label}")


def _wording(switch: Item, on: bool) -> dict[str, str]:
    return {"label": switch.label, "state": "on" if on else "off", "verb": "enable" if on else "disable"}


def _flip(stage: Stage, app: PagedApp, way: list[Move], page: Page, *phrasings: str, **slots: str) -> Task:
    switch = stage.pick(page.items)
    goal = stage.phrase(*phrasings, **_wording(switch, not switch.on), **slots)
    return Task(goal, app, [*way, Touch(switch.label)], [switch.label])


def _page_of(item: Item) -> Page:
    assert item.page
    return item.page


def _all_switches(stage: Stage) -> PagedApp:
    app = stage.start_in("Settings")
    labels = [label for section in CONTENT["Settings"]["sections"].values() for label in section]
    app.open(Page("All settings", switches(stage.random.sample(labels, 18), stage.random)))
    return app


@template(KIND)
def by_purpose(stage: Stage) -> Task:
    app = stage.start_in("Settings")
    controls = stage.random.sample([control for control in stage.vocabulary.controls if control[1]], 8)
    app.open(Page("More", items(label for label, _ in controls)))
    label, requests = stage.pick(controls)
    return Task(stage.pick(requests), app, [Touch(label)], page=label)


@template(KIND)
def flip_switch(stage: Stage) -> Task:
    app = _all_switches(stage)
    return _flip(stage, app, [], app.page, *_SWITCHING)


@template(KIND)
def switch_already_set(stage: Stage) -> Task:
    app = _all_switches(stage)
    switch = stage.pick(app.page.items[:8])
    return Task(stage.phrase(*_SWITCHING, **_wording(switch, switch.on)), app, [], page="All settings")


@template(KIND)
def nested_switch(stage: Stage) -> Task:
    app = stage.start_elsewhere("Settings")
    menu = stage.pick(app.root.items)
    phrasing = "open Settings, [go to|open|tap] {menu}[ and|, then| and then] turn {state} {label}"
    return _flip(stage, app, [Launch("Settings"), Touch(menu.label)], _page_of(menu), phrasing, menu=menu.label)


@template(KIND)
def hidden_switch(stage: Stage) -> Task:
    app = stage.start_in("Tuner")
    menu = stage.pick(app.root.items)
    return _flip(stage, app, [Touch(menu.label)], _page_of(menu), *_SWITCHING)


@template(KIND)
def open_app(stage: Stage) -> Task:
    app = stage.start_elsewhere(stage.pick(["Shop", "Contacts", "Notes", "Settings", "Downloads", "Tuner"]))
    goal = stage.phrase("[open|launch|start] {name}", "[open|launch|go to] the {name} app", name=app.name)
    return Task(goal, app, [Launch(app.name)], page=app.root.title)


@template(KIND)
def search_shop(stage: Stage) -> Task:
    app = stage.start_elsewhere("Shop")
    thing, search = stage.pick(app.root.rows).split()[-1], app.root.items[0]
    goal = stage.phrase(
        'open Shop[ and|, then] search for "{thing}"', "open Shop and [search for|look up] {thing}", thing=thing
    )
    return Task(goal, app, [Launch("Shop"), Fill(search.label, thing), press(Key.ENTER)], page=f"Results: {thing}")


@template(KIND)
def write_note(stage: Stage) -> Task:
    app, line = stage.start_in("Notes"), stage.pick(CONTENT["Notes"]["lines"])
    field = _page_of(app.root["New note"]).items[0]
    goal = stage.phrase('tap New note, [type|write|enter] "{line}"[ and|, then] [tap|press] Save', line=line)
    return Task(goal, app, [Touch("New note"), Fill(field.label, line), Touch("Save")], ["Save"], typed=[(field, line)])


@template(KIND)
def add_contact(stage: Stage) -> Task:
    app, name = stage.start_in("Contacts"), stage.pick(CONTENT["Contacts"]["first"])
    form, number = _page_of(app.root["New contact"]), f"555 01{stage.random.randrange(100):02}"
    phrasing = 'tap New contact, type "{name}" [in|into] Name, type "{number}" [in|into] the Phone field, then tap Save'
    moves: list[Move] = [Touch("New contact"), Fill("Name", name), Fill("Phone", number), Touch("Save")]
    typed = [(form["Name"], name), (form["Phone"], number), (form["Company"], "")]
    return Task(stage.phrase(phrasing, name=name, number=number), app, moves, ["Save"], typed=typed)


@template(KIND, held_out=True)
def search_then_open(stage: Stage) -> Task:
    app = stage.start_in("Recipes")
    dish = stage.pick(app.root.rows)
    word = dish.split()[-1]
    goal = stage.phrase('search for "{word}", [then|and then] [open|choose] {dish}', word=word, dish=dish)
    moves: list[Move] = [Fill("Find a recipe", word), press(Key.ENTER), Touch(dish)]
    return Task(goal, app, moves, page=dish, visits=[f"Results: {word}"])


@template(KIND, held_out=True)
def weather_option(stage: Stage) -> Task:
    app = stage.start_elsewhere("Weather")
    phrasings = (
        "launch Weather, open Options and {verb} {label}",
        "go to Weather, then Options, then turn {label} {state}",
    )
    return _flip(stage, app, [Launch("Weather"), Touch("Options")], _page_of(app.root["Options"]), *phrasings)


@template(KIND, held_out=True)
def comment_on_recipe(stage: Stage) -> Task:
    app, remark = stage.start_in("Recipes"), stage.pick(CONTENT["Recipes"]["remarks"])
    dish = stage.pick(app.root.rows)
    form = _page_of(app.root[dish])
    phrasing = 'open {dish}, [enter|put] "{remark}" in the Comment box and [hit|tap] Add comment'
    moves: list[Move] = [Touch(dish), Fill("Comment", remark), Touch("Add comment")]
    typed = [(form["Comment"], remark), (form["Your name"], "")]
    return Task(stage.phrase(phrasing, dish=dish, remark=remark), app, moves, ["Add comment"], typed=typed)


@template(KIND, held_out=True)
def hidden_preference(stage: Stage) -> Task:
    app = stage.start_in("Library")
    app.open(_page_of(app.root["Preferences"]))
    menu = stage.pick(app.page.items)
    return _flip(stage, app, [Touch(menu.label)], _page_of(menu), *_SWITCHING)
