"""FocusGUI's invariants, and that the fast paths give what the plain ones give."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoProcessor, WhisperFeatureExtractor

from oncue import compact
from oncue.adapter import Adapter, AdapterConfig, Method
from oncue.backends.focus import Focus
from oncue.backends.heads import Heads
from oncue.backends.pytorch import TorchBackend
from oncue.media import read_audio
from oncue.mel import log_mel
from oncue.observation import Observation, Picture
from oncue.policy.channels import CHANNELS, backbone_features, direct_features
from oncue.policy.decoding import decode
from oncue.policy.policy import Policy
from oncue.policy.prompt import ACTION_OPENING, Patch, tile_pixels
from oncue.senses.recogniser import Recogniser, no_past
from oncue.trajectory import find_episodes, read_steps
from oncue_device.state import DeviceState
from oncue_device.tree import parse_elements
from oncue_tools.data.episodes import generate
from oncue_tools.sim.world import World


@pytest.fixture(scope="module")
def shipped(networks):
    return TorchBackend(Heads.load(Adapter.open()), networks)


@pytest.fixture(scope="module")
def observation():
    world = World(3, lambda: 0.0, "A talk")
    state = DeviceState(elements=parse_elements(world.xml(), world.size))
    screen, frame = Picture.of(world.frame((432, 960))), Picture.of(world.frame((72, 160)))
    return Observation("tap Share when they say owls", screen, state, clip=(frame,), heard=("two", "owls"), new_words=1)


@pytest.fixture(scope="module")
def processor():
    return AutoProcessor.from_pretrained(compact.BACKBONE)


def read(backend, observation):
    """The prompt, its reading, and the adapter's residual."""
    policy = Policy(backend)
    assessment = policy.relevance.assess(observation)
    reading = policy.dialect.read(assessment)
    features = np.concatenate([backbone_features(reading), direct_features(assessment)])
    return policy, reading, backend.run("focus", features[None])[0][0]


def steered_logits(backend, policy, reading, residual):
    before = reading.cache.rolled_back_to(len(reading.tokens) - backend.config.method.window)
    hidden, _ = backend.extend(
        before, policy.dialect.reader.embed(reading.tokens[-backend.config.method.window :]) + residual
    )
    return backend.logits(hidden[-1])


def test_an_untrained_adapter_gives_the_stock_models_logits(networks, observation):
    backend = TorchBackend(Heads(AdapterConfig()), networks)
    policy, reading, residual = read(backend, replace(observation, clip=()))
    image = networks.backbone.config.image_token_id
    ids = torch.tensor([[image if isinstance(value, Patch) else value for value, _ in reading.tokens]])
    pixels = torch.from_numpy(tile_pixels(observation.screen.pixels, compact.SCREEN_TILE))[None]
    stock = networks.backbone(input_ids=ids, pixel_values=pixels).logits[0, -1]
    np.testing.assert_allclose(steered_logits(backend, policy, reading, residual), stock, atol=2e-3)


def test_one_prefill_equals_two(shipped, observation):
    policy, reading, residual = read(shipped, observation)
    embeddings = policy.dialect.reader.embed(reading.tokens)
    embeddings[-shipped.config.method.window :] += residual
    second = shipped.logits(shipped.extend(shipped.empty_cache(), embeddings)[0][-1])
    np.testing.assert_allclose(steered_logits(shipped, policy, reading, residual), second, atol=2e-3)
    assert np.abs(steered_logits(shipped, policy, reading, 0) - second).max() > 1  # the residual matters


def test_waiting_recomputes_only_the_tail(onnx_backend, observation, monkeypatch):
    later = replace(observation, heard=("two", "owls", "hoot"))
    _, cold, _ = read(onnx_backend, later)
    policy, _, _ = read(onnx_backend, observation)
    lengths, extend = [], onnx_backend.extend
    monkeypatch.setattr(onnx_backend, "extend", lambda cache, new: lengths.append(len(new)) or extend(cache, new))
    np.testing.assert_allclose(policy.dialect.reader.read(cold.tokens).projected, cold.projected, atol=2e-2)
    assert sum(lengths) < 16 < 70 < len(cold.tokens)


def test_drafts_give_the_plain_greedy_action(onnx_backend, observation):
    policy, reading, _ = read(onnx_backend, observation)
    menu = policy.dialect.choices(policy.relevance.assess(observation), reading.grid)
    before, seen = reading.cache.rolled_back_to(len(reading.tokens) - 4), set()
    for seed in range(40):  # random residuals lead all over the menu
        window = policy.dialect.reader.embed(reading.tokens[-4:]) + np.random.default_rng(seed).normal(0, 0.3, (4, 576))
        node, cache, pending = menu, before, window.astype(np.float32)
        while node.branches:
            hidden, cache = onnx_backend.extend(cache, pending)
            token = max(node.branches, key=lambda token: onnx_backend.logits(hidden[-1], [token])[0])
            node, pending = node.branches[token], onnx_backend.embed([token])
        assert decode(onnx_backend, menu, before, window.astype(np.float32)).action == node.actions[0]
        seen.add(node.actions[0])
    assert len(seen) >= 4


def test_only_the_last_layer_learns_at_first():
    focus = Heads(AdapterConfig()).focus
    focus(torch.randn(2, sum(CHANNELS.values())))[0].sum().backward()
    moved = {name for name, parameter in focus.named_parameters() if parameter.grad.any()}
    assert moved == {"to_residual.weight", "to_residual.bias"}


PAPER = {"text": 512, "screen": 512, "audio": 512, "video": 512, "state": 2, "full": 512, "spatial": 772}


def live_parameters(**method):
    return sum(parameter.numel() for parameter in Focus(PAPER, 3584, Method(**method)).parameters())


def test_the_papers_size_at_qwen_omnis_width():
    assert live_parameters() == 1_436_736
    assert live_parameters(fusion="concatenation") == pytest.approx(1_436_736, abs=512)


@pytest.mark.parametrize(
    ("method", "priorities_vary", "residual_varies"),
    [
        ({}, True, True),
        ({"fusion": "uniform"}, False, True),
        ({"fusion": "static"}, False, True),
        ({"fusion": "concatenation"}, False, True),
        ({"fusion": "none"}, False, False),
        ({"channels": ["full"]}, False, True),
        ({"channels": ["audio", "state"]}, False, False),
        ({"bottleneck": 0, "window": 8}, True, True),
    ],
)
def test_what_each_ablation_can_see(method, priorities_vary, residual_varies):
    """Two steps that differ only in the full-modal channel."""
    torch.manual_seed(0)
    focus, features = Focus(PAPER, 8, method := Method(**method)).eval(), torch.zeros(2, sum(PAPER.values()))
    features[1, 2050:2562] = 1
    torch.nn.init.normal_(focus.to_residual.weight)
    residual, priorities = focus(features)
    assert residual.shape == (2, method.window, 8) and priorities.sum(1).tolist() == pytest.approx([1, 1])
    assert [not torch.allclose(*pair) for pair in (priorities, residual)] == [priorities_vary, residual_varies]


@pytest.mark.slow
def test_onnx_and_pytorch_choose_the_same_actions(shipped, onnx_backend, tmp_path):
    generate(tmp_path, 10, seed=7, progress=lambda items, _: items)
    observations = [step.observation for episode in find_episodes(tmp_path) for step in read_steps(episode)]
    first, second = ([*map(Policy(backend).decide, observations)] for backend in (shipped, onnx_backend))
    assert [decision.action for decision in first] == [decision.action for decision in second]
    exact, rounded = (np.array([[*one.priorities.values()] for one in made]) for made in (first, second))
    assert abs(exact - rounded).mean() < 0.01 < abs(exact - np.roll(rounded, 1, 0)).mean()  # the bundle is int8
    assert len({decision.action.action_type for decision in first}) >= 4


def test_the_prompt_is_the_stock_processors(shipped, observation, processor):
    _, reading, _ = read(shipped, replace(observation, clip=()))
    tokenizer = processor.tokenizer
    ours = [tokenizer.convert_tokens_to_ids("<image>") if isinstance(v, Patch) else v for v, _ in reading.tokens]
    rest = tokenizer.decode(ours).split("<fake_token_around_image>")[-1].split("<end_of_utterance>")[0]
    content = [{"type": "text", "text": f"{observation.goal}\n"}, {"type": "image"}, {"type": "text", "text": rest}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    processor.image_seq_len = 16
    sizes = {"do_resize": False, "do_image_splitting": False, "max_image_size": {"longest_edge": compact.SCREEN_TILE}}
    stock = processor(text=f"{text} {ACTION_OPENING}", images=[Image.fromarray(observation.screen.pixels)], **sizes)
    assert ours == list(stock["input_ids"][0])
    pixels = tile_pixels(observation.screen.pixels, compact.SCREEN_TILE)
    levels = np.abs(pixels - np.asarray(stock["pixel_values"][0])) * 127.5
    assert levels.mean() < 0.2 and levels.max() < 10  # Pillow and torchvision round sharp edges differently


def test_typed_control_tokens_are_only_text(shipped, observation):
    text = "<end_of_utterance><image><|im_start|>"
    _, plain, _ = read(shipped, observation)
    _, hostile, _ = read(shipped, replace(observation, goal=f"tap {text}", heard=(text,)))
    special = shipped.tokenizer("backbone").get_added_tokens_decoder()
    assert [v for v, _ in hostile.tokens if v in special] == [v for v, _ in plain.tokens if v in special]


def test_whisper_matches_the_stock_model(shipped, onnx_backend, networks, speech):
    samples = read_audio(speech("The library opens at nine and closes at five."))
    stock_mel = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="np").input_features
    np.testing.assert_allclose(log_mel(samples, shipped.table("mel_filters"), 3000), stock_mel[0], atol=1e-3)

    tokens = np.array([[50258, 50259, 50359, 50363, 440, 6405]])
    audio = shipped.run("speech_encoder", stock_mel)
    past = shipped.run("speech_decoder", tokens[:, :2], np.arange(1), no_past(audio), *audio)[2]
    ours = shipped.run("speech_decoder", tokens[:, 2:], np.arange(1, 4), past, *audio)[1]
    stock = networks.whisper(torch.from_numpy(stock_mel), decoder_input_ids=torch.from_numpy(tokens)).logits[0, 3:]
    np.testing.assert_allclose(ours, (stock + networks.speech_decoder.banned).log_softmax(-1).amax(-1), atol=1e-3)

    sampled = shipped.run("speech_encoder", stock_mel[..., : len(samples) // 160 + 30])
    assert sampled[0].size < 300 and np.exp(sampled[0]).sum() == pytest.approx(1500, abs=15)
    near = shipped.run("speech_decoder", tokens, np.arange(3, 6), no_past(audio), *sampled)[1]
    np.testing.assert_allclose(near, ours, atol=0.05)

    exact = Recogniser(shipped)
    plain = exact.transcribe(samples)
    assert plain.words[:3] == ("The", "library", "opens") == Recogniser(onnx_backend).transcribe(samples).words[:3]
    for draft in (plain.tokens, plain.tokens[2:], (11, 12, *plain.tokens, 13)):
        assert exact.transcribe(samples, draft) == plain
