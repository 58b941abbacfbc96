"""How often a topic fires when it is brought up in other words, and when it is not, on synthetic speech.

Each sentence is spoken and recognised. Its words then reach the policy one at a time, under the goal of each topic that
its row awaits, or of every topic.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncue.agent import Agent
from oncue.models import Model
from oncue.observation import Observation
from oncue.policy.progress import Progress
from oncue.senses.hearing import CONTEXT_WORDS, transcribe
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import InputError
from oncue_device.state import DeviceState, Playback
from oncue_recipes.progress import ProgressBar
from oncue_tools.bench.recordings import read_table
from oncue_tools.voices import VOICES, speak

_GOAL = "pause when they mention {}"
_SPEAKERS = VOICES[:2]  # the third is several times slower to synthesise
_TURN = 25  # sentences


def _topics(rows: list[dict[str, str]], column: str) -> list[set[str]]:
    return [{topic.strip() for topic in row.get(column, "").split(",")} - {""} for row in rows]


def measure(model: Model, script: Path, progress: ProgressBar, say: Callable[[str], None]) -> dict[str, Any]:
    rows = read_table(script, ("text",))
    raised = _topics(rows, "topic")
    if not any(raised):
        raise InputError(f"{script} names no topic. Add a topic column, filled in where a sentence brings one up.")
    expected = _topics(rows, "awaited")
    awaited = [topics or set[str]().union(*raised) for topics in expected]
    agent = Agent(model, say)
    relevance = agent.policy.relevance
    places = {topic: Progress(relevance.read(_GOAL.format(topic))) for topic in set().union(*awaited)}
    heard, seconds, fired = tuple[str, ...](), list[float](), list[set[str]]()
    for number, row in enumerate(progress(rows, "sentences")):
        audio = speak(row["text"], _SPEAKERS[number // _TURN % len(_SPEAKERS)])
        seconds.append(len(audio) / SAMPLE_RATE)
        fired.append(set())
        for word in transcribe(agent.recogniser, audio, sorted(expected[number])):
            heard = (*heard[-CONTEXT_WORDS:], word)
            seen = Observation("", None, DeviceState(playback=Playback.PLAYING), heard=heard, new_words=1)
            for topic in awaited[number] - fired[-1]:
                if agent.policy.would_act(relevance.assess(seen, places[topic])):
                    fired[-1].add(topic)
    # The words of an aside are still in hearing during the next sentence, so a firing there is neither.
    wrong = [
        {"topic": topic, "text": row["text"]}
        for row, topics, now, before in zip(rows, fired, raised, [set(), *raised], strict=False)
        for topic in sorted(topics - now - before)
    ]
    hours = sum(len(topics) * lasted for topics, lasted in zip(awaited, seconds, strict=True)) / 3600
    caught = sum(len(topics & now) for topics, now in zip(fired, raised, strict=True))
    return {
        "speech": "synthetic",
        "minutes": round(sum(seconds) / 60, 1),
        "topics": len(places),
        "caught": f"{caught}/{sum(map(len, raised))}",
        "wrong_an_hour_for_each_topic": round(len(wrong) / hours, 2),
        "wrong": wrong,
    }
