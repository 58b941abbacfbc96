"""The same job from the fastest peers: faster-whisper for hearing, and llama.cpp for the model.

llama.cpp cannot apply the adapter, so a threshold decides and llama.cpp is timed on our prompt's tokens. Doubts go
its way: it is asked only once the cue has come, looks at no screen, and sends the key through our connection.
"""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from oncue import compact
from oncue.agent import Agent
from oncue.policy.assessment import Assessment
from oncue.policy.dialect import CompactDialect
from oncue_device.arrays import SAMPLE_RATE, Floats
from oncue_device.automation import Automation
from oncue_device.control import Control
from oncue_device.errors import InputError
from oncue_device.folders import cache_folder
from oncue_device.link import Link
from oncue_tools.bench.listening import PAUSE, assess_words, is_cue, rolling_windows
from oncue_tools.bench.llama import SERVER, llama_server

_WINDOW_S = 3.0  # a longer one has more tokens to decode, and is slower
_MAX_TOKENS = 24  # without a limit it can repeat itself for seconds


def _converted_whisper() -> Path:
    from ctranslate2.converters import TransformersConverter

    folder = cache_folder() / "peers" / compact.RECOGNISER.replace("/", "-")
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as work:
            converter = TransformersConverter(compact.RECOGNISER, copy_files=["tokenizer.json"])
            Path(converter.convert(str(Path(work, "model")), quantization="int8")).rename(folder)
    return folder


class Peers:
    def __init__(self, agent: Agent, stack: ExitStack, say: Callable[[str], None]) -> None:
        if not (find_spec("faster_whisper") and find_spec("gguf")):
            raise InputError("The peers need faster-whisper. Install OnCue's `peers` extra.")
        from faster_whisper import WhisperModel

        self._agent, self._dialect = agent, CompactDialect(agent.backend)
        self._whisper = WhisperModel(str(_converted_whisper()), "cpu", compute_type="int8", cpu_threads=os.cpu_count())
        self._transcribe(np.zeros(SAMPLE_RATE, np.float32))
        self._url = stack.enter_context(llama_server()) if shutil.which(SERVER) else None
        if self._url is None:
            say(f"{SERVER} is not on the PATH, so the peers are timed with no model at all. Install llama.cpp.")

    def _transcribe(self, samples: Floats) -> tuple[str, ...]:
        greedy = {"beam_size": 1, "temperature": 0, "without_timestamps": True, "max_new_tokens": _MAX_TOKENS}
        segments, _ = self._whisper.transcribe(samples, language="en", condition_on_previous_text=False, **greedy)
        return tuple(word for segment in segments for word in segment.text.split())

    def _generate(self, assessment: Assessment) -> None:
        if self._url:
            prompt = [token.value for token in self._dialect.prompter.build(assessment)]
            length = len(self._dialect.spell(PAUSE, assessment, (0, 0)))
            body = {"prompt": prompt, "n_predict": length, "temperature": 0, "cache_prompt": True, "ignore_eos": True}
            request = Request(f"{self._url}/completion", json.dumps(body).encode())
            build_opener(ProxyHandler({})).open(request).close()

    def run(self, goal: str, link: Link, timeout_s: float) -> None:
        self._generate(assess_words(self._agent, goal, ("warm",), 1))  # fills its prompt cache
        with closing(Automation(link)) as automation:
            for samples in rolling_windows(link, _WINDOW_S, timeout_s):
                heard = self._transcribe(samples)
                if is_cue(assessment := assess_words(self._agent, goal, heard, len(heard))):
                    self._generate(assessment)
                    return Control(link, automation).perform(PAUSE, (0, 0))
