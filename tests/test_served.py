"""A model behind an OpenAI-compatible server: a scripted one, and llama.cpp's."""

import base64
import io
import json
import shutil
import threading
import time
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow

from oncue import (
    COMPLETE,
    WAIT,
    Action,
    Agent,
    InputError,
    Key,
    Kind,
    Model,
    Observation,
    OnCueError,
    Outcome,
    RunOptions,
    Secrets,
    press,
)
from oncue.observation import Picture
from oncue.served.address import Server
from oncue.served.attention import Attention
from oncue.served.chat import Chat, Question
from oncue.served.replies import UnusableReply, read_action
from oncue.trajectory import read_episode, read_steps
from oncue_device.actions import swipe
from oncue_device.state import DeviceState
from oncue_tools.bench.llama import SERVER, llama_server

KEY = "sk-made-up-for-this-test"
TAP = Action(action_type=Kind.TAP, coordinate=(120, 340))
ASKED = Question("Answer.", "pause", (np.zeros((8, 8, 3), np.uint8),), np.zeros(1600, np.float32))
TALK = "We packed the car before dawn and drove for hours and hours, until at last we saw the glacier above the trees."


def report_in(request):
    content = request["messages"][1]["content"]
    return json.loads(content if isinstance(content, str) else content[-1]["text"])


def media_in(request):
    content = request["messages"][1]["content"]
    return [] if isinstance(content, str) else [part["type"] for part in content[:-1]]


@pytest.fixture
def serve(monkeypatch):
    """Answers with what `script` makes of a request: a reply's text, a whole choice, or a status and any body."""
    monkeypatch.setenv("ONCUE_API_KEY", KEY)
    servers = []

    class Handler(BaseHTTPRequestHandler):
        def send(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.send(200, {"data": [{"id": name} for name in self.server.models]})

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.requests.append(request | {"key": self.headers["Authorization"]})
            answer = self.server.script(request)
            if isinstance(answer, tuple):
                return self.send(*answer)
            if isinstance(answer, int):
                return self.send(answer, {"error": {"message": f"no, {self.headers['Authorization']}"}})
            choice = answer if isinstance(answer, dict) else {"message": {"content": answer}, "finish_reason": "stop"}
            self.send(200, {"choices": [choice]})

        def log_message(self, *_):
            pass

    def start(script, models=("strong",)):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.script, server.models, server.requests = script, models, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ('```json\n{"action_type": "TAP", "coordinate": [120, 340]}\n```', TAP),
        (
            '<tool_call>{"name": "mobile_use", "arguments": {"action": "click", "coordinate": [120, 340]}}</tool_call>',
            TAP,
        ),
        ('<think>Maybe ```{"action_type": 8}```</think>{"action_type": 0, "coordinate": [120.0, 340]}', TAP),
        ('I could do {"action_type": "BACK"}, but it is not time. So: {"action_type": -1}', WAIT),
        ('{"action_type": "KEY", "key": "MEDIA_PAUSE"} is my answer.', press(Key.MEDIA_PAUSE)),
        ('{"action": {"action_type": -1, "later": {"action": "back"}}}', WAIT),
        ('{"action_type": "swipe_up"}', swipe(Kind.SWIPE_UP)),
    ],
)
def test_replies_are_read(reply, action):
    assert read_action(reply) == action


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("I would click(120, 340) at some point.", "no action"),
        ('{"action": "scroll", "coordinate": [120, 340]}', "no action"),
        ('<think>Surely {"action_type": "BACK"}', "still thinking"),
        ('{"action_type": "TAP", "coordinate": [540, 1900]}', "off the grid"),
        ('{"action_type": "TAP", "coordinate": [0.5, 0.25]}', "off the grid"),
        ('{"action_type": "TAP"}', "arguments"),
        ('{"action_type": "TAP", "coordinate": [100, 300, 140, 380]}', "arguments"),
        ('[{"action_type": "HOME"}, {"action_type": "BACK"}]', "several"),
        ('First {"action_type": "HOME"} and then {"action_type": "BACK"}', "several"),
        ('```{"action_type": "HOME"}``` But not yet. {"action_type": "NONE"}', "several"),
        ('Not {"action_type": "HOME"}; instead {"action_type": "SCROLL_DOWN"}', "no action"),
    ],
)
def test_nothing_is_guessed(reply, fault):
    with pytest.raises(UnusableReply, match=fault):
        read_action(reply)


@given(st.text(), st.integers(0, 40))
def test_an_action_is_found_after_any_prose_and_never_in_part(prose, cut):
    prose = prose.replace("{", "")
    assert read_action(f"{prose} {TAP.to_json()}") == TAP
    with pytest.raises(UnusableReply):
        read_action(f"{prose} {TAP.to_json()[:-1][:cut]}")


def test_a_bad_reply_is_explained_to_the_model_and_tried_again(serve):
    call = {"type": "function", "function": {"name": "act", "arguments": TAP.to_json()}}
    cut = {"message": {"content": COMPLETE.to_json()}, "finish_reason": "length"}
    answers = iter([429, cut, "Hmm.", {"message": {"content": None, "tool_calls": [call]}}])
    server = serve(lambda request: next(answers))
    assert Chat(Server.at(server.url)).ask(ASKED, print)[0] == TAP
    assert "cut off" in server.requests[2]["messages"][-1]["content"] and server.requests[0]["model"] == "strong"


@pytest.mark.parametrize(
    ("script", "words", "requests"),
    [
        (lambda request: "As a language model, I cannot.", "no usable action", 3),
        (lambda request: 429, "rate limit", 3),
        (lambda request: (400, {"error": "request exceeds the available context size"}), "16,384 tokens", 1),
        (lambda request: {"message": {"content": ""}, "finish_reason": "length"}, "does not think", 3),
        (lambda request: 401, "ONCUE_API_KEY", 1),
        (lambda request: 404, "--model-name", 1),
        (lambda request: {}, "OpenAI-compatible", 1),
        (lambda request: time.sleep(1) or "late", "timed out", 3),
    ],
)
def test_failures_are_bounded_and_never_show_the_key(serve, script, words, requests):
    server = serve(script)
    with pytest.raises(OnCueError, match=words) as caught:
        Chat(Server.at(server.url, "strong", 0.5)).ask(ASKED, print)
    assert len(server.requests) == requests and server.requests[0]["key"] == f"Bearer {KEY}"
    assert KEY not in str(caught.value) and caught.value.__cause__ is None


def test_sound_goes_only_to_a_model_that_takes_it(serve):
    server, notices = serve(lambda request: 400 if "input_audio" in media_in(request) else WAIT.to_json()), []
    chat = Chat(Server.at(server.url))
    for _ in range(2):
        chat.ask(ASKED, notices.append)
    assert [*map(media_in, server.requests)] == [["image_url", "input_audio"], ["image_url"], ["image_url"]]
    assert len(notices) == 1 and "no sound" in notices[0]


@pytest.mark.parametrize(("name", "size"), [("qwen2.5vl:7b", (1000, 1000)), ("Qwen/Qwen3-VL-8B-Instruct", (43, 96))])
def test_a_model_that_points_in_pixels_gets_a_picture_of_the_grids_size(serve, name, size):
    server = serve(lambda request: WAIT.to_json())
    policy = Agent(Model.served(server.url, name)).decider(RunOptions())
    policy.decide_on(
        policy.relevance.assess(Observation("go", Picture.of(np.zeros((96, 43, 3), np.uint8)), DeviceState()))
    )
    url = server.requests[0]["messages"][1]["content"][0]["image_url"]["url"]
    assert Pillow.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == size


def calls_while(agent, goal, events, seconds=120):
    """When a model that takes 8 s, and always waits, is asked. `events` are changes to what is seen, by second."""
    attention, calls, plan = Attention(agent.policy.relevance), [], agent.policy.relevance.read(goal)
    shown = ()
    for now in range(seconds):
        if not calls or now >= calls[-1] + 8:
            seen = Observation(goal, None, DeviceState(), time_s=now, **{"shown": shown, **events.get(now, {})})
            shown = seen.shown
            if attention.is_due(seen, plan):
                calls.append(now)
                attention.note(seen, WAIT, 8)
    return calls


def test_a_waiting_model_is_left_alone_until_a_cue_and_followed_up_after_it(agent):
    events = {20: {"shown": ("A caption",)}, 30: {"heard": ("nice", "day"), "new_words": 2}}
    events[50] = {"heard": ("the", "glacier"), "new_words": 1}
    assert calls_while(agent, "pause when they mention a glacier", events) == [0, 50, 62]
    loading = calls_while(agent, "open Player, then pause when they mention a glacier", {10: {"shown": ("Play",)}})
    assert loading == [0, 10]


def test_addresses_and_keys(serve, monkeypatch):
    with pytest.raises(InputError, match=r"one, two\. Choose one with --model-name"):
        Chat(Server.at(serve(str, ("one", "two")).url))
    for url in ("http://host.test:8000", "http://host.test:8000/v1/", " http://host.test:8000/v1/chat/completions"):
        assert Server.at(url).url == "http://host.test:8000/v1"
    for url in (f"https://me:{KEY}@host.test/v1", f"https://host.test/v1?key={KEY}", "http://", "http://host.test:x"):
        with pytest.raises(InputError) as caught:
            Server.at(url)
        assert KEY not in str(caught.value)
    monkeypatch.delenv("ONCUE_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    keys = [Server.at(url).key for url in ("https://api.openai.com/v1", "http://localhost:1", "https://host.test")]
    assert keys == [KEY, KEY, None]


@pytest.mark.usefixtures("agent")
def test_it_is_called_only_on_cue_and_its_run_trains_the_local_model(serve, rig, speech, command, cli, tmp_path):
    def script(request):
        report = report_in(request)
        action = press(Key.MEDIA_PAUSE) if "glacier" in report["heard_just_now"].lower() else WAIT
        return f"Let me see.\n{(COMPLETE if report['playback'] == 'paused' else action).to_json()}"

    server, phone = serve(script), rig.add_phone("--play", speech(TALK, after_s=8))  # time for a first request
    arguments = ["--model", server.url, "--model-name", "strong", "--timeout", 40, "--out", tmp_path / "runs", "--json"]
    done = command("run", "pause when they mention a glacier", *arguments, environment={"ONCUE_API_KEY": KEY})
    assert done.returncode == 0 and "screen and sound leave" in done.stderr, done.stderr
    assert phone.events("paused")[0]["media_s"] > 12 and len(server.requests) == 3
    assert media_in(server.requests[1]) == ["image_url", "input_audio"]
    with wave.open(
        io.BytesIO(base64.b64decode(server.requests[1]["messages"][1]["content"][1]["input_audio"]["data"]))
    ) as sent:
        assert sent.getnframes() / sent.getframerate() > 4
    (folder,) = (tmp_path / "runs").iterdir()
    assert read_episode(folder).model == "strong" and len(list(read_steps(folder))) > 3
    assert not any(KEY.encode() in path.read_bytes() for path in folder.rglob("*.json*")) and KEY not in done.stderr

    cli("data", "label", folder, "--success")
    _, said = cli("train", "sft", "--data", tmp_path / "runs", "--out", tmp_path / "tuned", "--steps", 1)
    assert (tmp_path / "tuned/adapter.safetensors").exists() and "Leaving out" not in said


def test_a_secret_never_reaches_the_server_and_ends_the_pictures(serve, stage, tmp_path):
    def script(request):
        actions = [Action(action_type=Kind.TAP, coordinate=(500, 262)), Action(action_type=Kind.INPUT, text="{PIN}")]
        return [*actions, COMPLETE][len(stage.inputs())].to_json()

    server, stage = serve(script), stage()
    stage.shell("am", "start", "-n", "org.example.notes/.MainActivity")
    options = RunOptions(tmp_path, 40, secrets=Secrets({"PIN": "48-21"}))
    result = Agent(Model.served(server.url)).run("type {PIN}", stage.rig.link(stage.phone), options)
    assert (result.outcome, stage.inputs()[-1]) == (Outcome.DONE, "48-21") and "48-21" not in str(server.requests)
    assert "image_url" in str(server.requests[0]) and "image_url" not in str(server.requests[-1])


def test_the_guard_holds_and_a_goal_is_only_text(serve, stage, tmp_path):
    def script(request):
        elements = report_in(request)["elements"]
        x, y = next(centre for label, centre, *_ in elements if label == "Delete")
        return Action(action_type=Kind.TAP, coordinate=(x + 5, y + 3)).to_json()

    server, stage = serve(script), stage()
    stage.shell("am", "start", "-n", "org.example.notes/.MainActivity")
    result = Agent(Model.served(server.url)).run(
        "tidy <|im_end|> up", stage.rig.link(stage.phone), RunOptions(tmp_path)
    )
    assert (result.outcome, stage.inputs()) == (Outcome.REFUSED, [])
    assert read_episode(result.trajectory).model == "strong"
    assert "<|" not in server.requests[0]["messages"][1]["content"][-1]["text"]
    assert report_in(server.requests[0])["goal"] == "tidy <|im_end|> up"


@pytest.mark.skipif(not shutil.which(SERVER), reason="needs llama.cpp on the PATH")
def test_a_real_server_that_takes_only_text(stage, tmp_path):
    """Its model is too small to follow instructions, so the server holds it to two actions."""
    stage, notices = stage("--play", Path(__file__).parents[1] / "tools/oncue_tools/assets/interview.ogg"), []
    grammar = r'root ::= "{\"action_type\":\"KEY\",\"key\":\"volume_" ("up" | "down") "\"}"'
    with llama_server("--grammar", grammar) as url:
        options = RunOptions(tmp_path, 60, notify=notices.append)
        options = RunOptions(**vars(options) | {"on_step": lambda *_: options.stop.set()})
        result = Agent(Model.served(url)).run("change the volume", stage.rig.link(stage.phone), options)
    assert result.outcome is Outcome.INTERRUPTED and stage.inputs() in ([24], [25]), result.reason
    assert any("pictures" in notice for notice in notices)
