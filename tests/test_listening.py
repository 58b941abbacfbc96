"""The senses and the policy together on recorded sound, with no phone and no clock."""

from dataclasses import replace

import av
import numpy as np
import pytest
from rapidfuzz.fuzz import partial_ratio as alike

from oncue.media import read_audio, to_pcm
from oncue.observation import Observation
from oncue.policy.policy import Policy
from oncue.senses.hearing import Hearing
from oncue.senses.recogniser import Transcript
from oncue.senses.respelling import Respeller
from oncue.spelling import holds, plain_words
from oncue_device.actions import WAIT, Key, press
from oncue_device.arrays import SAMPLE_RATE
from oncue_device.errors import OnCueError
from oncue_device.state import DeviceState, Playback
from oncue_tools.voices import VOICES, speak

PACKET = SAMPLE_RATE // 4


def hear(agent, samples, *cues):
    """The time, the latest words and how many are new, whenever any are."""
    hearing, samples = Hearing(agent.recogniser, cues=cues), np.pad(samples, (0, SAMPLE_RATE))
    for end in range(PACKET, len(samples), PACKET):
        hearing.feed(samples[end - PACKET : end])
        hearing.listen()
        words, new = hearing.words()
        if new:
            yield end / SAMPLE_RATE, words, new
            hearing.mark_judged()


def pauses_at(agent, goal, moments):
    for seconds, words, new in moments:
        state = DeviceState(playback=Playback.PLAYING)
        action = agent.policy.decide(Observation(goal, None, state, heard=words, new_words=new, history=(WAIT,))).action
        if action != WAIT:
            assert action == press(Key.MEDIA_PAUSE)
            return seconds
    return None


def test_the_backbone_is_spared_most_words_that_can_only_be_waited_through(agent):
    policy, state = Policy(agent.backend), DeviceState(playback=Playback.PLAYING)
    idle, cued = (
        policy.relevance.assess(Observation("pause when they mention rain", None, state, heard=(word,), new_words=1))
        for word in ("seven", "rain")
    )
    assert [policy.is_due(step) for step in (idle, idle, cued, cued, idle)] == [True, False, True, True, False]


def test_a_runs_first_word_is_no_passage_about_a_topic(agent):
    assert pauses_at(agent, "pause when they mention music", [(1, ("Rocks",), 1)]) is None
    assert pauses_at(agent, "pause when they mention music", [(1, ("Music",), 1)]) == 1


def test_a_voice_that_cannot_be_fetched_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(OnCueError, match="download the voice en_US-absent-low"):
        speak("hello", "en_US-absent-low")


def music(seconds):
    """Chords with overtones over a drum."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    roots = 220 * 2 ** (np.array([0, 5, 7, 3])[(time * 2).astype(int) % 4] / 12)
    notes = sum(np.sin(2 * np.pi * roots * ratio * k * time) / k for ratio in (0.5, 1, 1.26, 1.5) for k in (1, 2, 3))
    drum = np.random.default_rng(0).normal(size=len(time)) * np.exp(-30 * (time % 0.5))
    mix = notes * np.exp(-2 * (time % 0.5)) + 2 * drum
    return (mix / mix.std()).astype(np.float32)


def faster(samples, speed):
    """As a player does it, keeping the pitch."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="s16", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(speed)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(to_pcm(samples)[None], "s16", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    graph.push(frame)
    graph.push(None)
    parts = []
    with pytest.raises(EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts).astype(np.float32) / 32768


def test_no_words_are_invented_on_silence_noise_or_music(agent):
    noise = np.random.default_rng(0).normal(0, 0.05, 8 * SAMPLE_RATE).astype(np.float32)
    assert list(hear(agent, np.concatenate([np.zeros_like(noise), noise, 0.1 * music(15)]))) == []


def test_no_words_are_invented_on_real_sounds(agent, real_data):
    sounds = sorted((real_data / "sounds").glob("*.ogg"))
    assert len(sounds) == 20
    assert {path.name: moments[-1][1] for path in sounds if (moments := list(hear(agent, read_audio(path))))} == {}


@pytest.mark.parametrize(
    ("goal", "before", "cue"),
    [
        (
            "pause when they mention Port Moresby",
            "We sailed from Port Arthur, then Port Said, and reached",
            "Port Moresby",
        ),
        (
            "pause when they mention mustard",
            "Let me pause here and mention the custard and the ketchup before the",
            "mustard",
        ),
        (
            "pause when they mention a chain saw",
            "He had a chain on his bicycle, and in the shed he kept a",
            "chain saw",
        ),
        ("stop when she says lantern", "Stop when she says so. A lamp and a torch hung beside the", "lantern"),
    ],
)
def test_look_alikes_do_not_fire(agent, goal, before, cue):
    moments = list(hear(agent, speak(f"{before} {cue}, and that was that.", VOICES[0])))
    fired = pauses_at(agent, goal, moments)
    heard = next(plain_words(" ".join(words)) for seconds, words, _ in moments if seconds == fired)
    assert len(heard) >= len(before.split()) and alike("".join(heard[-8:]), "".join(plain_words(cue))) > 80, heard


def test_a_rare_name_is_heard_when_it_is_awaited(agent):
    samples = speak("I have to say that Kierkegaard came as a surprise.", VOICES[1])
    assert pauses_at(agent, "pause when they say Kierkegaard", hear(agent, samples)) is None
    assert pauses_at(agent, "pause when they say Kierkegaard", hear(agent, samples, "Kierkegaard"))


@pytest.mark.parametrize(
    ("said", "cue"), [("carrots", "parrots"), ("Lindberg", "Lindqvist"), ("Kowalski", "Kowalczyk")]
)
def test_awaiting_a_word_does_not_turn_its_neighbour_into_it(agent, said, cue):
    moments = hear(agent, speak(f"That is when we started to think about {said} again.", VOICES[1]), cue)
    assert pauses_at(agent, f'pause when they say "{cue}"', moments) is None


@pytest.mark.parametrize(
    ("heard", "told", "is_cut_off", "kept"),
    [
        ("we met Jiannis there", "well we met Giannis there", False, "we met Giannis there"),
        ("we met Jiannis", "we met Giannis", True, "we met Jiannis"),  # it may be half a word
        ("we met giants there", "we met Giannis there", False, "we met giants there"),
        ("we met Jiannis and nobody else there", "we met Giannis", False, "we met Jiannis and nobody else there"),
        ("we met Gianluca there", "we met Giannis there", False, "we met Gianluca there"),  # the other cue
    ],
)
def test_a_told_pass_replaces_only_a_garbled_word(agent, heard, told, is_cut_off, kept):
    transcript = Transcript(tuple(heard.split()), told=lambda cue: tuple(told.split()))
    respeller = Respeller(["Giannis", "Gianluca"], agent.recogniser.knows)
    assert respeller.words(transcript, is_cut_off) == tuple(kept.split())


def test_a_garbled_word_is_tried_again_once_the_next_one_is_whole(agent):
    respeller = Respeller(["Giannis"], agent.recogniser.knows)
    for heard, told, kept in [("Jianis king", "Giannis", "Jianis king"), ("Jianis came in", *["Giannis came in"] * 2)]:
        transcript = Transcript(tuple(heard.split()), told=lambda cue, told=told: tuple(told.split()))
        assert respeller.words(transcript, is_cut_off=True) == tuple(kept.split())


def test_a_sentence_that_is_written_twice_at_once_is_heard_once(agent, monkeypatch):
    """Whisper does this now and then on sound that has just stopped."""
    samples, hearing = speak("Next on the list we have voting, and you can skip this."), Hearing(agent.recogniser)
    transcribe = agent.recogniser.transcribe
    hearing.feed(samples)
    hearing.settle()
    monkeypatch.setattr(
        agent.recogniser, "transcribe", lambda *given: replace(said := transcribe(*given), words=said.words * 2)
    )
    for _ in range(4):
        hearing.feed(np.zeros(PACKET, np.float32))
        hearing.listen()
    assert plain_words(" ".join(hearing.words()[0])).count("voting") == 1


def test_a_phrase_that_recurs_loses_no_words_where_the_window_rolls(agent):
    places = ("kitchen", "garden", "library", "station", "market", "church", "forest", "castle", "school", "river")
    text = " and ".join(f"it was here that we first saw the {place}" for place in places)
    hearing, samples = Hearing(agent.recogniser), np.pad(speak(text), (0, SAMPLE_RATE))
    for start in range(0, len(samples), SAMPLE_RATE // 2):
        hearing.feed(samples[start : start + SAMPLE_RATE // 2])
        hearing.listen()
    assert tuple(word for word in plain_words(" ".join(hearing.words()[0])) if word in places) == places


def test_a_wrong_guess_before_a_roll_repeats_no_mention(agent, monkeypatch):
    said = "last summer my two brothers finally walked up to them and saw a glacier not far from the top of it"
    early, late = tuple(said.split()[:9]), tuple(said.split()[9:])
    passes = iter([(*early, "the"), early + late[:-4], early + late[:-2], late, late])
    monkeypatch.setattr(agent.recogniser, "transcribe", lambda *_: Transcript(next(passes)))
    monkeypatch.setattr("oncue.senses.hearing._PHRASE", 10**6)  # or the voice's breath would end the window first
    hearing, samples = Hearing(agent.recogniser), speak(f"{said} and {said}")
    for part in np.split(samples, [round(end * SAMPLE_RATE) for end in (3, 6.5, 7.3, 7.6, 7.9)])[:-1]:
        hearing.feed(part)
        hearing.listen()
    assert " ".join(hearing.words()[0]) == said


def test_a_sentence_is_heard_while_it_is_spoken_though_others_came_before(agent):
    sentences = {"dog": "The dog barked at everyone who walked past the gate."}
    sentences |= {"kettle": "Kettles were boiling in every house.", "doctor": "Doctors hurried along the street."}
    sentences |= {"window": "Windows rattled all through the night.", "farmer": "Farmers stayed indoors that week."}
    clips = [speak(text, VOICES[n % 2]) for n, text in enumerate(sentences.values())]
    moments = list(hear(agent, np.concatenate(clips)))
    for word, start in zip(sentences, np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE, strict=False):
        assert start < next(at for at, words, _ in moments if holds(words, word)) < start + 1.3, word


def test_voice_that_brings_no_words_is_heard_afresh(agent, monkeypatch):
    """As when Whisper stops at a sentence's end, and the next speaker leaves no pause."""
    first = speak("that was all we found in the garden")[: -SAMPLE_RATE // 2]
    samples = np.concatenate([first, speak("my own kitchen has a purple ceiling and a wooden floor", VOICES[1])])
    transcribe, opening = agent.recogniser.transcribe, samples[:100]

    def stop_short(sound, *given):
        return transcribe(sound[: len(first)] if np.array_equal(sound[:100], opening) else sound, *given)

    monkeypatch.setattr(agent.recogniser, "transcribe", stop_short)
    heard = plain_words(" ".join(list(hear(agent, samples))[-1][1]))
    assert (heard.count("found"), heard.count("purple")) == (1, 1), heard


def test_a_stall_just_before_the_window_would_roll_loses_no_words(agent, monkeypatch):
    """Here a word takes a quarter of a second, and no pass that starts well before the 26th gets past it."""
    samples = speak(" and ".join(["we walked along the river for most of the day"] * 5))[: 40 * PACKET]

    def stop_short(sound, *_):
        start = samples.tobytes().find(sound[:PACKET].tobytes()) // sound.itemsize
        first, end = round(start / PACKET), (start + len(sound)) // PACKET
        return Transcript(tuple(f"word{n}" for n in range(first, min(end, 26 if first < 24 else 40))))

    monkeypatch.setattr(agent.recogniser, "transcribe", stop_short)
    monkeypatch.setattr("oncue.senses.hearing._PHRASE", 10**6)  # or the voice's breath would end the window first
    heard = {word for _, words, _ in hear(agent, samples) for word in words}
    assert {f"word{n}" for n in range(29, 38)} <= heard


def test_a_stall_that_lasts_to_the_end_of_the_phrase_is_heard_afresh(agent, monkeypatch):
    passes = iter([("we", "walked")] * 2 + [("by", "the", "river")])
    monkeypatch.setattr(agent.recogniser, "transcribe", lambda *_: Transcript(next(passes)))
    hearing, samples = Hearing(agent.recogniser), np.pad(speak("we walked along by the wide old river"), (0, 16000))
    for part in np.split(samples, [3 * PACKET]):
        hearing.feed(part)
        hearing.listen()
    hearing.settle()
    assert " ".join(hearing.words()[0]) == "we walked by the river"


@pytest.mark.parametrize(
    ("said", "doubted", "settled"),
    [
        ("a tall child ran off", "", "a tall child"),
        ("a tall child", "", ""),  # which may be the start of "childhood"
        ("a tall child ran off", "child", ""),
        ("a tall child ran off", "tall", ""),
        ("a tall man ran off", "", ""),
    ],
)
def test_one_pass_settles_only_a_cue_that_is_sure_and_whole(agent, monkeypatch, said, doubted, settled):
    transcript = Transcript(tuple(said.split()), sure=tuple(word != doubted for word in said.split()))
    monkeypatch.setattr(agent.recogniser, "transcribe", lambda *_: transcript)
    hearing = Hearing(agent.recogniser, cues=["child"])
    hearing.feed(speak("a tall child ran off into the woods")[:SAMPLE_RATE])
    assert hearing.listen() and " ".join(hearing.words()[0]) == settled


def test_whisper_doubts_a_made_up_word_and_not_its_neighbours(agent):
    heard = agent.recogniser.transcribe(speak("This morning we went to Grolzbenth, and then we came home again."))
    sure = dict(zip(heard.words, heard.sure, strict=True))
    assert sure["went"] and sure["came"] and not heard.sure[heard.words.index("to") + 1]


def test_words_that_have_been_taken_never_come_again(agent):
    """Whisper keeps changing its mind about the start of this sentence."""
    hearing, taken = Hearing(agent.recogniser), []
    samples = np.pad(speak("We sailed from Port Arthur, then Port Said, and reached Port Moresby."), (0, SAMPLE_RATE))
    for end in range(PACKET, len(samples), PACKET):
        hearing.feed(samples[end - PACKET : end])
        hearing.listen()
        words, new = hearing.words()
        taken += plain_words(" ".join(words[len(words) - new :]))
        hearing.take()
    assert (taken.count("sailed"), taken.count("reached")) == (1, 1), taken


@pytest.mark.parametrize("treatment", ["plain", "music", "fast"])
def test_real_speech_with_music_and_at_speed(agent, real_data, treatment):
    samples, speed = read_audio(real_data / "speech" / "childhood-impressions.wav"), 1.5 if treatment == "fast" else 1
    if treatment == "music":  # 10 dB under the voice
        samples = samples + 0.32 * samples.std() * music(len(samples) / SAMPLE_RATE)
    moments = list(hear(agent, faster(samples, speed)))
    assert pauses_at(agent, "pause when they mention childhood", moments) * speed > 4.2
    assert pauses_at(agent, "pause when they mention volcanoes", moments) is None


def test_every_phrase_survives_the_windows_of_unbroken_speech(agent):
    """The cues come so thick that several lie across the places where the window rolls on."""
    cues = [
        *("yellow submarine", "garden furniture", "electric blanket", "mountain village", "wooden staircase"),
        *("morning newspaper", "chocolate factory", "broken umbrella", "silver necklace", "ancient history"),
        *("tennis racket", "frozen river", "paper airplane", "kitchen window", "leather jacket", "purple flowers"),
    ]
    samples = speak(" and then the ".join(cues), VOICES[0])
    assert len(samples) > 20 * SAMPLE_RATE
    moments = list(hear(agent, samples))
    times = []
    for cue in cues:
        nearby = [moment for moment in moments if cue.split()[0] in " ".join(moment[1][-8:]).lower()]
        times.append(pauses_at(agent, f'pause when they say "{cue}"', nearby))
    assert None not in times and times == sorted(set(times))
