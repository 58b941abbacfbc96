"""FocusGUI's evidence channels: the paper's seven, and relevance."""

from math import ceil, isqrt, log

import numpy as np

from oncue.observation import Observation
from oncue.policy.reader import Reading
from oncue.policy.relevance import RELEVANCE_SIZE, Assessment
from oncue_device.actions import TOUCHES, WAIT, Kind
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
QUERY = "full"


def backbone_features(reading: Reading) -> Floats:
    rows, last = reading.projected, reading.projected[-1]
    sources = np.array([token.source for token in reading.tokens])
    pooled = [_mean_and_max(rows[sources == source]) for source in ("text", "screen", "audio", "video")]
    return np.concatenate([*pooled, rows.mean(0), last, _spatial(rows[sources == "screen"], last)])


def direct_features(observation: Observation, assessment: Assessment) -> Floats:
    return np.concatenate([_state(observation), assessment.features()])


def _mean_and_max(rows: Floats) -> Floats:
    return np.concatenate([rows.mean(0), rows.max(0)]) if len(rows) else np.zeros(2 * PROJECTED, np.float32)


def _spatial(screen: Floats, query: Floats) -> Floats:
    """Where on the screen the prompt's last position points."""
    if not len(screen):
        return np.zeros(BACKBONE_CHANNELS["spatial"], np.float32)
    side = isqrt(len(screen))
    pooling = np.zeros((_CELLS, side), np.float32)  # adaptive average pooling along one axis
    for cell in range(_CELLS):
        start, stop = cell * side // _CELLS, ceil((cell + 1) * side / _CELLS)
        pooling[cell, start:stop] = 1 / (stop - start)
    cells = (pooling @ (pooling @ screen.reshape(side, side, -1)).swapaxes(0, 1)).swapaxes(0, 1)
    cells = cells.reshape(_CELLS**2, -1)
    cosines = cells @ query / (np.linalg.norm(cells, axis=1) * np.linalg.norm(query))
    weights = np.exp(cosines / _SPATIAL_TEMPERATURE)
    weights /= weights.sum()
    grid, centres = weights.reshape(_CELLS, _CELLS), (np.arange(_CELLS) + 0.5) / _CELLS
    entropy = -(weights * np.log(weights)).sum() / log(_CELLS**2)
    summary = [grid.sum(0) @ centres, grid.sum(1) @ centres, entropy, weights.max()]
    return np.concatenate([_mean_and_max(cells), weights @ cells, summary], dtype=np.float32)


def _state(observation: Observation) -> Floats:
    """The paper's two counters, which here ignore how long the agent has waited, and the phone's own state."""
    done = [action.action_type for action in observation.history if action != WAIT]
    last = done[-1] if done else None
    return np.array(
        [
            len(done) / _TYPICAL_STEPS,
            len(observation.history) / _TYPICAL_STEPS,
            *(len(done) >= count for count in (1, 2, 3)),
            last is Kind.KEY,
            last in TOUCHES,
            last is Kind.INPUT,
            observation.changed,
            *(observation.state.playback is playback for playback in Playback),
            any(element.focused for element in observation.state.elements),
            observation.new_words > 0,
        ],
        np.float32,
    )
