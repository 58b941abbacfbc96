from contextlib import suppress
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncue_device.errors import DeviceError
from oncue_device.tree import MAX_DEPTH, MAX_NODES, SYSTEM_BARS, parse_elements

SIZE = (1000, 2000)


def node(*children, bounds="[0,0][1000,200]", **attributes):
    listed = "".join(f" {name.strip('_').replace('_', '-')}={quoteattr(value)}" for name, value in attributes.items())
    return f"<node bounds={quoteattr(bounds)}{listed}>{''.join(children)}</node>"


def parse(*nodes):
    return parse_elements(f"<hierarchy>{''.join(nodes)}</hierarchy>", SIZE)


def test_a_childs_label_is_lent_to_its_clickable_parent():
    title, subtitle = node(text="Wi-Fi", bounds="[0,0][200,100]"), node(text="Home", bounds="[0,100][200,200]")
    row, text = parse(node(node(title, subtitle), clickable="true"))
    assert (row.label, row.centre, row.interactive) == ("Wi-Fi", (500, 50), True)
    assert (text.label, text.interactive) == ("Home", False)


def test_a_launchers_navigation_buttons_belong_to_the_system_bars():
    launcher = "com.google.android.apps.nexuslauncher"
    buttons = (node(clickable="true", package=launcher, resource_id=f"{launcher}:id/{n}") for n in ("back", "icon"))
    assert [element.package for element in parse(*buttons)] == [SYSTEM_BARS, launcher]


def test_a_switch_that_does_not_say_it_is_checkable_has_its_state():
    row, _ = parse(
        node(
            node(class_="android.widget.Switch", text="On", clickable="true", checked="true"),
            text="Lock",
            clickable="true",
        )
    )
    assert row.checkable and row.checked


@pytest.mark.parametrize(
    ("name", "hint", "searches"), [("url_bar", "", True), ("a", "Search mail", True), ("research", "Findings", False)]
)
def test_a_search_box_is_known_whatever_it_holds(name, hint, searches):
    (field,) = parse(node(class_="a.EditText", clickable="true", text="owls", hint=hint, resource_id=f"a:id/{name}"))
    assert (field.label, field.hint, field.searches) == ("owls", hint, searches)


def test_a_nested_control_keeps_its_own_label():
    elements = parse(node(node(text="Delete", clickable="true"), node(text="Draft"), clickable="true"))
    assert [element.label for element in elements] == ["Draft", "Delete"]


def test_list_rows_and_unlabelled_icons_are_controls():
    row, icon = parse(
        node(node(node(text="Inbox")), class_="android.widget.ListView"),
        node(resource_id="app:id/shareButton", clickable="true"),
    )
    assert (row.label, row.interactive, icon.label) == ("Inbox", True, "share button")


def test_what_cannot_be_seen_is_left_out():
    assert not parse(
        node(text="hidden", visible_to_user="false"),
        node(text="below", bounds="[0,2100][1000,2300]"),
        node(text="elsewhere", display_id="2"),
    )


def test_a_passwords_text_is_never_a_label():
    (field,) = parse(node(text="hunter2", password="true", clickable="true", class_="android.widget.EditText"))
    assert (field.label, field.password, field.editable) == ("text field", True, True)


def test_trees_past_the_limits_are_refused():
    with pytest.raises(DeviceError, match="nodes"):
        parse(node() * (MAX_NODES + 1))
    with pytest.raises(DeviceError, match="deep"):
        parse("<node>" * (MAX_DEPTH + 1) + "</node>" * (MAX_DEPTH + 1))
    assert parse("<node>" * (MAX_DEPTH - 1) + node(text="deep") + "</node>" * (MAX_DEPTH - 1))


leaves = st.fixed_dictionaries(
    {
        "text": st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=8),
        "clickable": st.sampled_from(["true", "false"]),
        "bounds": st.tuples(*[st.integers(-500, 2500)] * 4).map(lambda edges: "[{},{}][{},{}]".format(*edges)),
    }
)
trees = st.recursive(
    leaves.map(lambda attributes: node(**attributes)),
    lambda inner: st.builds(lambda own, children: node(*children, **own), leaves, st.lists(inner, max_size=3)),
)


@given(trees)
def test_every_element_is_labelled_and_on_screen(tree):
    for element in parse(tree):
        left, top, right, bottom = element.box
        assert element.label and 0 <= left < right <= 1000 and 0 <= top < bottom <= 1000


@given(trees, st.integers(0, 200))
def test_a_cut_off_tree_is_an_error(tree, cut):
    with suppress(DeviceError):
        parse_elements(f"<hierarchy>{tree}"[:cut], SIZE)
        pytest.fail("half a tree was accepted")


def test_real_trees(real_data):
    labels = {
        path.stem: {element.label for element in parse_elements(path.read_text(), (1080, 2400)) if element.interactive}
        for path in (real_data / "hierarchy").glob("*.xml")
    }
    assert all(len(found) >= 3 for found in labels.values()) and len(labels) == 3
    assert "Search" in labels["zillow_favorites"]
