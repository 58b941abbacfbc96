"""Failures that a user can fix. Each message names the cause and the fix on one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class OnCueError(Exception):
    exit_status = 1


class InputError(OnCueError):
    """Bad usage, or a file that cannot be used."""

    exit_status = 2


class DeviceError(OnCueError):
    """Trouble with the phone or the link to it."""

    exit_status = 3


class LinkLostError(DeviceError):
    """The connection broke. Connecting again may help."""


class NoReplyError(LinkLostError):
    """A request was sent and no reply came, so the phone may or may not have carried it out."""


class RefusedError(OnCueError):
    """An action needed the user's yes and did not get it."""


@contextmanager
def under_way() -> Iterator[None]:
    """Once an action has begun, a lost link leaves its fate unknown."""
    try:
        yield
    except LinkLostError as error:
        raise NoReplyError(str(error)) from error


def last_words(output: str) -> str:
    """Of a child process that has failed."""
    return (output.strip().splitlines() or ["it was killed"])[-1]
