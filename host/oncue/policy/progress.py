"""Where an episode has got to in its plan. It follows from the steps so far, live or stored."""

from dataclasses import dataclass, replace

from oncue.observation import Observation
from oncue.policy.goal import PLAYBACK_VERBS, SWITCH_VERBS, TOUCH_VERBS, Clause, Plan, Trigger, Verb, is_command
from oncue_device.actions import SWIPES, WAIT, Action, Key, Kind
from oncue_device.apps import find_app
from oncue_device.state import Playback

_MAX_SWIPES = 8  # each way, since a feed has no end
_SETTLING_S = 4.0  # that an app may take to show what the next clause needs
_MENTION_GAP_S = 1.5  # within this, it is the same mention transcribed again


@dataclass(frozen=True)
class Progress:
    plan: Plan
    index: int = 0
    actions: tuple[Action, ...] = ()  # made for this clause, waits aside
    began_s: float = 0.0
    mentions_s: tuple[float, ...] = ()  # when this clause's cue has come and been let pass
    words_heard: int = 0  # while waiting
    opened: tuple[str, ...] = ()  # menus, on the way
    touched: str = ""  # the label that the last action was aimed at

    @property
    def clause(self) -> Clause:
        return self.plan[self.index]

    @property
    def is_last(self) -> bool:
        return self.index == len(self.plan) - 1

    @property
    def due_s(self) -> float | None:
        """When its delay runs out."""
        delay_s = self.clause.delay_s
        return None if delay_s is None or self.actions else self.began_s + delay_s

    def next_clause(self, observation: Observation) -> "Progress":
        return Progress(self.plan, self.index + 1, began_s=observation.time_s)

    def inside(self, menu: str) -> "Progress":
        """Inside a menu, the clause starts afresh."""
        return replace(self, actions=(), touched="", opened=(*self.opened, menu))

    def less_search(self) -> "Progress":
        """Once scrolling has shown the very control, the clause starts afresh, or the scroll back would carry on."""
        is_search = self.clause.verb in TOUCH_VERBS and all(action.action_type in SWIPES for action in self.actions)
        return replace(self, actions=()) if is_search else self

    def less_reveals(self, observation: Observation) -> "Progress":
        """Once a player's button shows, the taps that brought it back count as no tries: it may yet fade under one."""
        pictures = {element.centre for element in observation.state.elements if element.may_be_video}
        later = (action for action in self.actions[1:] if action.coordinate not in pictures)
        return replace(self, actions=(*self.actions[:1], *later))  # the first shows that the cue has come

    def after(self, observation: Observation, action: Action, was_mentioned: bool) -> "Progress":
        if action != WAIT:
            aimed = (element.label for element in observation.state.elements if element.centre == action.coordinate)
            return replace(self, actions=(*self.actions, action), touched=next(aimed, ""))
        is_new = was_mentioned and not self._was_just_mentioned(observation)
        mentions_s = (*self.mentions_s, observation.time_s) if is_new else self.mentions_s
        return replace(self, mentions_s=mentions_s, words_heard=self.words_heard + observation.new_words)

    def _was_just_mentioned(self, observation: Observation) -> bool:
        return any(observation.time_s - at < _MENTION_GAP_S for at in self.mentions_s[-1:])

    def is_too_soon(self, observation: Observation) -> bool:
        """Whether a mention now would come before the one that the clause asks for."""
        return len(self.mentions_s) + (not self._was_just_mentioned(observation)) < self.clause.occasion

    def is_settling(self, observation: Observation) -> bool:
        return self.index > 0 and not self.actions and observation.time_s - self.began_s < _SETTLING_S

    def unsearched(self, observation: Observation) -> Kind | None:
        """The swipe that may still show something new: down to the list's end, then back up to its top."""
        kinds = [action.action_type for action in self.actions]
        may_search = self.clause.trigger is Trigger.NOW and self.clause.verb in TOUCH_VERBS
        may_search &= (
            self.clause.position or 0
        ) <= 0  # after a scroll, "the fifth" would be counted from the wrong row
        if not (may_search and observation.state.scrollable and set(kinds) <= set(SWIPES)):
            return None
        last = kinds[-1] if kinds else Kind.SWIPE_UP
        if not kinds or (observation.changed and kinds.count(last) < _MAX_SWIPES):
            return last
        return Kind.SWIPE_DOWN if last is Kind.SWIPE_UP else None

    def app(self, observation: Observation) -> str | None:
        """The installed package that the clause names."""
        may_open = self.clause.verb in (Verb.OPEN, Verb.SELECT) and not (self.clause.place or self.clause.position)
        return find_app(self.clause.target, observation.state.apps) if may_open else None

    def has_had_effect(self, observation: Observation) -> bool:
        """Whether the clause's last action has been made, and the phone shows it."""
        verb, last = self.clause.verb, self.actions[-1] if self.actions else None
        if last is None:
            return False
        if verb in PLAYBACK_VERBS:
            return (observation.state.playback is Playback.PLAYING) == (verb is Verb.PLAY)
        if verb is Verb.TYPE:
            return last.action_type is Kind.INPUT
        if verb is Verb.SEARCH:
            return last.key is Key.ENTER
        if last.action_type is Kind.OPEN_APP:
            return observation.changed or observation.state.app == self.app(observation)
        if verb in SWITCH_VERBS and last.coordinate:
            switches = [e for e in observation.state.elements if e.checkable and e.centre == last.coordinate]
            if switches:
                return switches[0].checked == (verb is Verb.TURN_ON)
            return observation.changed and is_command(self.touched, verb)  # nothing else shows that it is done
        return verb not in TOUCH_VERBS or (last.coordinate is not None and observation.changed)
