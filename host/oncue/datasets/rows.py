"""Rows of JSON, each with its line, so that a bad one can be named and the rest kept."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from oncue.trajectory.reader import Complain
from oncue_device.errors import InputError

_ROW_START = re.compile(r"[^\s,\[\]]")
_FIRST_KEY = re.compile(r'\{\s*("[^"\n]*")')


def read_rows(path: Path, complain: Complain) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a JSON array or a JSON Lines file, each after the place where it stands."""
    try:
        text = path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Check the path.") from error
    if "\0" in text[:100]:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    decoder, at, counted, line = json.JSONDecoder(), 0, 0, 1
    first_key = _FIRST_KEY.search(text)
    next_row = re.compile(r"\{\s*" + re.escape(first_key[1] if first_key else "") + r"|^\{", re.MULTILINE)
    while found := _ROW_START.search(text, at):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        place = f"{path}, line {line}"
        try:
            row, at = decoder.raw_decode(text, found.start())
            json.dumps(row, ensure_ascii=False).encode()
            if not isinstance(row, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            complain(f"{place} is skipped: {'it is not UTF-8' if isinstance(error, UnicodeError) else error}.")
            resumed = next_row.search(text, found.start() + 1)
            at = resumed.start() if resumed else len(text)
        else:
            yield place, row


@contextmanager
def skipping(place: str, complain: Complain) -> Iterator[None]:
    """Names a row that makes no sense, and goes on."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        complain(f"{place} is skipped: {'.'.join(map(str, fault['loc'])) or 'its action'}: {fault['msg']}.")
    except ValueError as error:
        complain(f"{place} is skipped: {error}.")


def add_step(steps: dict[int, Any], index: int, step: object) -> None:
    if steps.setdefault(index, step) is not step:
        raise ValueError(f"its episode already has a step {index}")


def find_media(name: str | None, roots: list[Path]) -> Path | None:
    """The file that a row names, by its whole path or its last part, and never outside `roots`."""
    path = PureWindowsPath(name or "")  # which takes either slash
    if ".." in path.parts:
        raise ValueError(f"{name!r} leads out of the dataset")
    if not path.name:
        return None
    places = [root / path.name for root in roots] if path.anchor else [root.joinpath(*path.parts) for root in roots]
    return next((place for place in places if place.is_file()), places[0])
