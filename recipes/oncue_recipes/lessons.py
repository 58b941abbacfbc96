"""The steps of demonstrations as a policy could have made them, and what a teacher may be told about each."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from oncue.observation import Hindsight
from oncue.policy.assessment import Assessment
from oncue.policy.menus import menu_name, menus_among
from oncue.policy.policy import Policy
from oncue.policy.relevance import Relevance
from oncue.trajectory import Step, read_steps
from oncue_device.actions import WAIT, Action, Kind
from oncue_device.tree import control_at

Privilege = Literal["nothing", "action", "reasoning", "next_screen", "all"]  # reasoning comes with the action


@dataclass(frozen=True)
class Lesson:
    step: Step
    assessment: Assessment
    action: Action  # the policy's way to do what was done
    next_labels: tuple[str, ...]

    def for_teacher(self, privilege: Privilege) -> Assessment | None:
        """None if the step has no next screen to show."""
        told = Hindsight()
        if privilege in ("next_screen", "all"):
            if self.step.next_screen is None:
                return None
            told = Hindsight(self.step.next_screen, self.next_labels)
        if privilege in ("action", "reasoning", "all"):
            told = replace(told, action=self.action, reasoning=self.step.reasoning * (privilege != "action"))
        return replace(self.assessment, hindsight=told)


def lessons_of(episode: Path, policy: Policy, is_compact: bool) -> tuple[list[Lesson], int]:
    """And how many more steps the episode has.

    The compact model's end at the first action that it could not have chosen, since it would lose its place in the
    goal there. The waits before that go too: their cue is one that it cannot sense.
    """
    followed, lessons = list(policy.relevance.follow(read_steps(episode))), list[Lesson]()
    for (step, assessment), following in zip(followed, [*(step for step, _ in followed[1:]), None], strict=False):
        if action := policy.dialect.as_offered(step, assessment):
            is_next = following and following.index == step.index + 1
            labels = tuple(e.label for e in following.observation.state.elements) if following and is_next else ()
            lessons.append(Lesson(step, assessment, action, labels))
        elif is_compact:
            while lessons and lessons[-1].action == WAIT:
                lessons.pop()
            break
    return lessons, len(followed) - len(lessons)


def learn_menus(episodes: list[Path], policy: Policy) -> tuple[str, ...]:
    """Adds the controls that are tapped while nothing on screen fits the goal, if they lead to something that does."""
    relevance = policy.relevance
    for episode in episodes:
        steps, known = list(read_steps(episode)), set(relevance.menus)
        if not any(step.decision.action.action_type is Kind.TAP for step in steps):
            continue
        while name := _unknown_menu(steps, relevance):  # the steps after one read differently once it is known
            relevance.menus.add(name)
        relevance.menus = known | _fruitful(steps, relevance)
    return tuple(sorted(relevance.menus))


def _unknown_menu(steps: list[Step], relevance: Relevance) -> str | None:
    for step, assessment in relevance.follow(steps):
        action, elements = step.decision.action, step.observation.state.elements
        if action.action_type is Kind.TAP and action.coordinate and assessment.may_be_hidden:
            name = menu_name(control) if (control := control_at(elements, action.coordinate)) else None
            if name and name not in relevance.menus and menus_among(elements, {name}):
                return name
    return None


def _fruitful(steps: list[Step], relevance: Relevance) -> set[str]:
    """The menus inside which the wanted control comes into sight. A wrong turn that is backed out of is none."""
    found, path = set[str](), list[str]()
    for step, assessment in relevance.follow(steps):
        if assessment.listed or assessment.is_already_set:
            found.update(path)
        path = path if assessment.may_be_hidden else []
        if menu := assessment.menu_opened_by(step.decision.action):
            path.append(menu_name(menu))
        elif step.decision.action.action_type is Kind.BACK:
            del path[-1:]
    return found
