"""Dividing a dataset into train, dev and test."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from oncue.datasets.collection import Entry
from oncue.trajectory import Split, update_episode
from oncue_device.errors import InputError

Scheme = Literal["episode", "app", "focusgui"]
DEV_SHARE, TEST_SHARE = 0.1, 0.2
_FOCUSGUI_SEED = 20260626


def draw_splits(keys: Sequence[str], seed: int, dev: float, test: float, least: int = 0) -> dict[str, Split]:
    """FocusGUI's procedure. A split with any share gets at least `least` of the distinct keys."""
    order = np.array(sorted(set(keys)))
    np.random.default_rng(seed).shuffle(order)
    tests, devs = (max(round(share * len(order)), least) if share else 0 for share in (test, dev))
    if tests + devs >= len(order):
        raise InputError(f"{len(order)} to choose from leaves none for training. Lower --dev and --test, or add data.")
    splits = [Split.TEST] * tests + [Split.DEV] * devs + [Split.TRAIN] * (len(order) - tests - devs)
    return dict(zip(order.tolist(), splits, strict=True))


def focusgui_splits(entries: Sequence[Entry]) -> list[Split]:
    if unnamed := [entry for entry in entries if not (entry.episode.app and entry.episode.task)]:
        raise InputError(
            f"{unnamed[0].folder} is not from OmniGUI, so FocusGUI's split does not cover it. Move it away."
        )
    keys = [f"{entry.episode.app}-{entry.episode.task}" for entry in entries]
    drawn = draw_splits(keys, _FOCUSGUI_SEED, DEV_SHARE, TEST_SHARE)
    return [drawn[key] for key in keys]


def split_dataset(
    entries: list[Entry], by: Scheme, seed: int, dev: float | None, test: float | None, notify: Callable[[str], None]
) -> list[Split]:
    """Stores each episode's split with it."""
    shares = DEV_SHARE if dev is None else dev, TEST_SHARE if test is None else test
    if by == "focusgui":
        if seed or shares != (DEV_SHARE, TEST_SHARE):
            raise InputError("FocusGUI's split has its own seed and shares. Leave out --seed, --dev and --test.")
        splits = focusgui_splits(entries)
    else:
        keys = [(entry.episode.app or "") if by == "app" else entry.name for entry in entries]
        if not any(keys):
            raise InputError("None of these episodes names its app. Split --by episode.")
        if "" in keys:
            notify(f"{keys.count('')} episodes name no app, and go to train. Some may be in a dev or test app.")
        drawn = {"": Split.TRAIN} | draw_splits([*filter(None, keys)], seed, *shares, least=1)
        splits = [drawn[key] for key in keys]
    for entry, split in zip(entries, splits, strict=True):
        update_episode(entry.folder, split=split)
    return splits
