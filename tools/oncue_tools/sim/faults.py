"""What can go wrong with the simulated phone, on request."""

from enum import StrEnum


class Fault(StrEnum):
    """docs/simulator.md describes each."""

    UNAUTHORISED = "unauthorised"
    OFFLINE = "offline"
    UNPLUG = "unplug"
    CUT_STREAM = "cut-stream"
    HUGE_PACKET = "huge-packet"
    SCRCPY_CRASH = "scrcpy-crash"
    NO_AUDIO = "no-audio"
    STALLED_AUDIO = "stalled-audio"
    UNCAPTURED = "uncaptured"
    HEADSET = "headset"
    AUTOMATION_HELD = "automation-held"
    INPUT_DENIED = "input-denied"
    CLIPBOARD_DENIED = "clipboard-denied"
    LOST_REPLY = "lost-reply"
    STALLED_TREE = "stalled-tree"
    NO_TREE = "no-tree"
    LOCKED = "locked"
    SCREEN_OFF = "screen-off"
    PROTECTED = "protected"
    IGNORES_KEYS = "ignores-keys"
    IGNORES_TAPS = "ignores-taps"
    NO_SESSION = "no-session"
    PASSWORD = "password"
    ROTATE = "rotate"
    FOLD = "fold"
