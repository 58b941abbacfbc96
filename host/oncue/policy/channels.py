"""FocusGUI's evidence channels: the paper's seven, and relevance."""

from math import ceil, log

import numpy as np

from oncue.adapter import AdapterConfig
from oncue.policy.assessment import RELEVANCE_SIZE, Assessment
from oncue.policy.reader import Reading
from oncue_device.actions import SWIPES, TOUCHES, Kind
from oncue_device.arrays import Floats
from oncue_device.state import Playback

PROJECTED = 256
_CELLS = 12
_SPATIAL_TEMPERATURE = 0.1
_TYPICAL_STEPS = 30

# Channels pooled from the backbone's hidden states come first; the rest need no backbone pass.
BACKBONE_CHANNELS = {
    "text": 2 * PROJECTED,
    "screen": 2 * PROJECTED,
    "audio": 2 * PROJECTED,
    "video": 2 * PROJECTED,
    "full": 2 * PROJECTED,
    "spatial": 3 * PROJECTED + 4,
}
CHANNELS = {**BACKBONE_CHANNELS, "state": 14, "relevance": RELEVANCE_SIZE}
DIRECT_SIZE = CHANNELS["state"] + CHANNELS["relevance"]
PAPER_CHANNELS = {**BACKBONE_CHANNELS, "state": 2}


def channels_of(config: AdapterConfig) -> dict[str, int]:
    return CHANNELS if config.is_compact else PAPER_CHANNELS


def counters(steps: int, actions: int) -> Floats:
    """The paper's state channel."""
    return np.array([steps / _TYPICAL_STEPS, actions / _TYPICAL_STEPS], np.float32)


def backbone_features(reading: Reading) -> Floats:
    rows, last = reading.projected, reading.projected[-1]
    sources = np.array([token.source for token in reading.tokens])
    pooled = [_mean_and_max(rows[sources == source]) for source in ("text", "screen", "audio", "video")]
    return np.concatenate([*pooled, rows.mean(0), last, _spatial(rows[sources == "screen"], reading.grid, last)])


def direct_features(assessment: Assessment) -> Floats:
    return np.concatenate([_state(assessment), assessment.features()])


def _mean_and_max(rows: Floats) -> Floats:
    return np.concatenate([rows.mean(0), rows.max(0)]) if len(rows) else np.zeros(2 * PROJECTED, np.float32)


def _pooling(side: int) -> Floats:
    """Adaptive average pooling along one axis, as a matrix."""
    pooling = np.zeros((_CELLS, side), np.float32)
    for cell in range(_CELLS):
        start, stop = cell * side // _CELLS, ceil((cell + 1) * side / _CELLS)
        pooling[cell, start:stop] = 1 / (stop - start)
    return pooling


def _spatial(screen: Floats, shape: tuple[int, int], query: Floats) -> Floats:
    """Where on the screen the prompt's last position points."""
    if not len(screen):
        return np.zeros(BACKBONE_CHANNELS["spatial"], np.float32)
    cells = (_pooling(shape[0]) @ (_pooling(shape[1]) @ screen.reshape(*shape, -1)).swapaxes(0, 1)).swapaxes(0, 1)
    cells = cells.reshape(_CELLS**2, -1)
    cosines = cells @ query / (np.linalg.norm(cells, axis=1) * np.linalg.norm(query))
    weights = np.exp(cosines / _SPATIAL_TEMPERATURE)
    weights /= weights.sum()
    grid, centres = weights.reshape(_CELLS, _CELLS), (np.arange(_CELLS) + 0.5) / _CELLS
    entropy = -(weights * np.log(weights)).sum() / log(_CELLS**2)
    summary = [grid.sum(0) @ centres, grid.sum(1) @ centres, entropy, weights.max()]
    return np.concatenate([_mean_and_max(cells), weights @ cells, summary], dtype=np.float32)


def _state(assessment: Assessment) -> Floats:
    """The paper's two counters, which here count within a clause and ignore waiting, and the phone's own state."""
    observation, done = assessment.observation, [action.action_type for action in assessment.progress.actions]
    last, aimed = done[-1] if done else None, [kind for kind in done if kind not in SWIPES]
    return np.array(
        [
            *counters(len(done), len(aimed)),
            *(len(aimed) >= count for count in (1, 2, 3)),
            *(last in kinds for kinds in ((Kind.KEY,), TOUCHES, SWIPES, (Kind.INPUT,), (Kind.OPEN_APP,))),
            *(observation.state.playback is playback for playback in Playback),
            observation.new_words > 0,
        ],
        np.float32,
    )
