"""Failures that a user can fix. Each message names the cause and the fix on one line."""


class OnCueError(Exception):
    exit_status = 1


class InputError(OnCueError):
    """Bad usage, or a file that cannot be used."""

    exit_status = 2


class DeviceError(OnCueError):
    """Trouble with the phone or the link to it."""

    exit_status = 3
