"""The steps of demonstrations as a policy could have made them, and what a teacher may be told about each."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from oncue.observation import Hindsight
from oncue.policy.policy import Policy
from oncue.policy.relevance import Assessment, is_menu_like
from oncue.trajectory import Step, read_steps
from oncue_device.actions import COMPLETE, IMPOSSIBLE, WAIT, Action, Kind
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
    """Adds the controls that are tapped on the way to a later action, while nothing on screen fits the goal."""
    for episode in episodes:
        while label := _unknown_menu(episode, policy):  # the steps after one read differently once it is known
            policy.relevance.menus.add(label)
    return tuple(sorted(policy.relevance.menus))


def _unknown_menu(episode: Path, policy: Policy) -> str | None:
    steps, menus = list(read_steps(episode)), policy.relevance.menus
    aims = [step.index for step in steps if step.decision.action not in (WAIT, COMPLETE, IMPOSSIBLE)]
    for step, assessment in policy.relevance.follow(steps):
        action = step.decision.action
        if action.action_type is Kind.TAP and action.coordinate and assessment.may_be_hidden and step.index < aims[-1]:
            control = control_at(step.observation.state.elements, action.coordinate)
            if control and is_menu_like(control) and control.label not in menus:
                return control.label
    return None
