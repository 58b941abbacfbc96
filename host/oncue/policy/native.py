"""The dialect of a family's backbone: the whole goal and the raw media, in the papers' order."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from PIL import Image as Pillow

from oncue.backends.base import Backend, Prefiller, Turn
from oncue.families import Medium
from oncue.media import spread
from oncue.observation import Hindsight, Observation, Picture
from oncue.policy.assessment import Assessment
from oncue.policy.channels import counters
from oncue.policy.decoding import Choices
from oncue.policy.grammar import Grammar
from oncue.policy.prompt import Patch, Source, Token
from oncue.policy.reader import Grid, Reading
from oncue.trajectory import Step
from oncue_device.actions import GRID, Action, Size
from oncue_device.arrays import SAMPLE_RATE, Floats, Image

# FocusGUI's limits.
_FRAME_PIXELS, _FRAMES = 200_704, 4
_AUDIO_S = (0.1, 30)  # less gives no token; of more, the end is kept
_HISTORY_LENGTH = 30
_ENLARGED = 1.6  # at most. A streamed screen is small, and these models point well from about 1,000 tokens.
_SOURCES: dict[Medium, Source] = {"image": "screen", "video": "video", "audio": "audio"}


class NativeDialect:
    heartbeat_s = 1.0  # it may be waiting for something that no sense would wake it for

    def __init__(self, backend: Backend, prefiller: Prefiller) -> None:
        self._backend, self._prefiller, self._family = backend, prefiller, prefiller.family
        self._token_side, tokenizer = prefiller.token_side, backend.tokenizer("backbone")
        self._grammar, self._method = Grammar(self._family.forms, tokenizer), backend.config.method
        self._controls = re.compile(
            "|".join(re.escape(t.content) for t in tokenizer.get_added_tokens_decoder().values())
        )

    def prepare(self, assessment: Assessment) -> Iterator[None]:
        yield from ()  # the newest media come first in its prompt, so nothing can be read ahead

    def _fitted(self, picture: Picture, most_pixels: int, most_scale: float = _ENLARGED) -> Image:
        """In whole tokens, so that the processor leaves it as it is and its pixels are the model's coordinates."""
        height, width = picture.pixels.shape[:2]
        scale, unit = min(most_scale, (most_pixels / (width * height)) ** 0.5), self._token_side
        across, down = (max(2, int(side * scale / unit)) * unit for side in (width, height))
        return np.array(Pillow.fromarray(picture.pixels).resize((across, down), Pillow.Resampling.BICUBIC))

    def _space(self, grid: Grid) -> Size:
        in_pixels = self._family.in_pixels and all(grid)
        return (grid[1] * self._token_side, grid[0] * self._token_side) if in_pixels else (GRID, GRID)

    def turn(self, observation: Observation, told: Hindsight | None = None) -> tuple[Turn, Grid]:
        """And the screen's rows and columns of tokens."""
        parts: list[tuple[Medium | Literal["text"], Any]] = []
        grid = (0, 0)
        if observation.clip:
            frames = [self._fitted(frame, _FRAME_PIXELS, 1) for frame in spread(observation.clip, _FRAMES)]
            parts.append(("video", np.stack(frames + frames[-1:] * (len(frames) % 2))))  # they are encoded in pairs
        if self._family.hears and len(observation.audio) >= _AUDIO_S[0] * SAMPLE_RATE:
            parts.append(("audio", observation.audio[-int(_AUDIO_S[1] * SAMPLE_RATE) :]))
        if observation.screen:
            screen = self._fitted(observation.screen, self._method.screen_pixels)
            parts.append(("image", screen))
            grid = screen.shape[0] // self._token_side, screen.shape[1] // self._token_side
        parts.append(("text", self._text(observation, told)))
        if told and told.screen:
            after = self._fitted(told.screen, self._method.screen_pixels)
            parts += [("text", "\nThe screen after the right action:"), ("image", after)]
        instructions = self._family.instructions(self._space(grid)) + "\nThink first." * bool(self._method.reasoning)
        return Turn(instructions, parts), grid

    def _text(self, observation: Observation, told: Hindsight | None) -> str:
        history = enumerate(observation.history[-_HISTORY_LENGTH:], 1)
        lines = [
            f"Goal: {observation.goal}",
            f"Media: {observation.state.playback}",
            *([f"Heard: {' '.join(observation.heard)}"] if observation.heard and not self._family.hears else []),
            f"Step {len(observation.history)}. Earlier actions, on a 0-1000 grid:",
            *(f"{number}. {action}" for number, action in history),
            *([f"The right action: {told.action}"] if told and told.action else []),
            *([f"Why: {told.reasoning}"] if told and told.reasoning else []),
        ]
        # What users, screens and speakers say is only text.
        return self._controls.sub(lambda found: f"{found[0][0]} {found[0][1:]}", "\n".join(lines))

    def read(self, assessment: Assessment) -> Reading:
        observation = assessment.observation
        turn, grid = self.turn(observation, assessment.hindsight)
        ids, projected, cache, given = self._prefiller.prefill(turn, self._backend.table("projection"))
        sources = {pad: _SOURCES[medium] for medium, pad in self._prefiller.pads.items()}
        # Media tokens all have one id, so they are named by their content, or two steps would seem to share a prefix.
        digest = hashlib.sha256(repr((observation.screen, observation.clip)).encode() + observation.audio.tobytes())
        content = Picture(digest.hexdigest(), lambda: np.zeros(0, np.uint8))
        tokens = [
            Token(Patch(content, 0, n), sources[i]) if i in sources else Token(i, "text") for n, i in enumerate(ids)
        ]
        # The screen's channels read the screen as it is now, though a teacher's last picture is the next one.
        told = assessment.hindsight
        for n in [n for n, token in enumerate(tokens) if token.source == "screen"][grid[0] * grid[1] :]:
            tokens[n] = Token(Patch((told and told.screen) or content, 0, n), "hindsight")
        window = self._backend.embed(ids[-self._backend.config.method.window :])
        return Reading(tokens, cache, projected, window, grid, lambda: given)

    def direct_features(self, assessment: Assessment) -> Floats:
        history = assessment.observation.history
        return counters(len(history), len(history))

    def choices(self, assessment: Assessment, grid: Grid, guarded: bool = True) -> Choices:
        return self._grammar.start(self._space(grid), self._method.reasoning)

    def spell(self, action: Action, assessment: Assessment, grid: Grid, reasoning: str = "") -> list[int]:
        thought = self._grammar.think(reasoning, self._method.reasoning)
        return [*thought, *(self._grammar.spell(action, self._space(grid)) or ()), self._prefiller.end]

    def as_offered(self, step: Step, assessment: Assessment) -> Action | None:
        return step.decision.action if self._grammar.spell(step.decision.action, (GRID, GRID)) else None
