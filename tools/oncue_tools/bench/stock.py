"""The stock loop: the same models and adapter, through each library's usual calls, with no sleeps."""

from math import isqrt

import numpy as np
import torch
import uiautomator2
from transformers import WhisperProcessor

from oncue import compact
from oncue.models import Model
from oncue.observation import Observation, Picture
from oncue.policy.dialect import CompactDialect
from oncue.policy.prompt import Patch, tile_pixels
from oncue.policy.reader import Reading
from oncue.policy.relevance import Relevance
from oncue_device.actions import Action, to_pixels
from oncue_device.arrays import SAMPLE_RATE, Floats
from oncue_device.control import KEY_CODES
from oncue_device.link import Link
from oncue_device.state import DeviceState, Playback
from oncue_device.tree import parse_elements
from oncue_tools.bench.authors import stock_step
from oncue_tools.bench.listening import rolling_windows

_WINDOW_S = 8.0  # longer than a turn of the loop, so that no word is skipped


class StockPhone:
    def __init__(self, link: Link) -> None:
        self._adb = link.client.device(link.serial)
        self.device = uiautomator2.connect(self._adb)

    def close(self) -> None:
        self.device.stop_uiautomator(wait=False)

    def screen(self) -> Picture:
        pixels = np.asarray(self._adb.screenshot(error_ok=False))
        self.size = pixels.shape[1], pixels.shape[0]
        return Picture(str(id(pixels)), lambda: pixels)

    def perform(self, action: Action) -> None:
        if action.coordinate:
            self.device.click(*to_pixels(action.coordinate, self.size))
        elif action.key:
            self.device.press(KEY_CODES[action.key])


class Stock:
    def __init__(self, model: Model) -> None:
        self._backend = model.in_torch()
        self._relevance, self._dialect = Relevance(self._backend), CompactDialect(self._backend)
        self._processor = WhisperProcessor.from_pretrained(compact.RECOGNISER)
        self._transcribe(np.zeros(SAMPLE_RATE, np.float32))  # first passes are slow
        self.decide(Observation("pause", Picture.of(np.zeros((8, 8, 3), np.uint8)), DeviceState()))

    def _transcribe(self, samples: Floats) -> tuple[str, ...]:
        features = self._processor(audio=samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        tokens = self._backend.networks.whisper.generate(features, language="en", task="transcribe", max_new_tokens=64)
        return tuple(self._processor.decode(tokens[0], skip_special_tokens=True).split())

    def decide(self, observation: Observation) -> Action:
        assert observation.screen
        backend, model = self._backend, self._backend.networks.backbone
        assessment = self._relevance.assess(observation)
        tokens = self._dialect.prompter.build(assessment)
        ids = torch.tensor([[model.config.image_token_id if isinstance(v, Patch) else v for v, _ in tokens]])
        pixels = torch.from_numpy(tile_pixels(observation.screen.pixels, compact.SCREEN_TILE))[None]
        side, nothing = isqrt(sum(token.source == "screen" for token in tokens)), np.zeros(0, np.float32)
        layout = Reading(tokens, backend.empty_cache(), nothing, nothing, (side, side))
        return stock_step(backend, self._dialect, assessment, {"input_ids": ids, "pixel_values": pixels}, layout).action

    def step(self, goal: str, phone: StockPhone) -> Action:
        """For a goal that needs the screen's elements, and no sound."""
        screen = phone.screen()
        elements = parse_elements(phone.device.dump_hierarchy(), phone.size)
        phone.perform(action := self.decide(Observation(goal, screen, DeviceState(elements=elements))))
        return action

    def run(self, goal: str, link: Link, timeout_s: float) -> None:
        """It is spared the UI tree and the playback state, which pausing can do without."""
        phone = StockPhone(link)
        self._relevance.read(goal)
        for samples in rolling_windows(link, _WINDOW_S, timeout_s):
            screen, heard = phone.screen(), self._transcribe(samples)
            seen = Observation(goal, screen, DeviceState(playback=Playback.PLAYING), heard=heard, new_words=len(heard))
            if (action := self.decide(seen)).key:
                phone.perform(action)
                break
        phone.close()
