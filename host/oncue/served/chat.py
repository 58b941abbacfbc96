"""Asking a server for an action, through the official client."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import openai

from oncue.media import encode_audio, to_jpeg
from oncue.served.address import KEY_VARIABLE, Server
from oncue.served.replies import UnusableReply, read_action
from oncue_device.actions import WAIT, Action
from oncue_device.arrays import Floats, Image
from oncue_device.errors import InputError, OnCueError
from oncue_device.feed import Notify

_TRIES = 3  # for a usable reply, and for each request that meets a 429, a 5xx or a timeout
_QUOTED = 200  # characters of a reply or a complaint
_MEDIA = [  # tried in this order
    set(media.split())
    for media in ("sound pictures clips", "pictures clips", "sound pictures", "pictures", "sound", "")
]
_MAY_BE_THE_MEDIA = (400, 413, 415, 422, 500, 501)  # servers do not agree on how to refuse one
_TOO_LONG = re.compile(r"context (size|length|window)|maximum model length")
_MORE_CONTEXT = "Give the server a context of 16,384 tokens or more"
_CUT_OFF = "it was cut off"


@dataclass(frozen=True)
class Question:
    instructions: str
    text: str
    pictures: tuple[Image, ...] = ()  # earlier frames, and then the screen
    sound: Floats | None = None

    def parts(self) -> list[tuple[str, dict[str, Any]]]:
        def coded(content: bytes) -> str:
            return base64.b64encode(content).decode()

        urls = [f"data:image/jpeg;base64,{coded(to_jpeg(picture))}" for picture in self.pictures]
        media = ["clips"] * (len(urls) - 1) + ["pictures"]
        parts = [(m, {"type": "image_url", "image_url": {"url": url}}) for m, url in zip(media, urls, strict=False)]
        if self.sound is not None:
            audio = {"data": coded(encode_audio(self.sound, "wav")), "format": "wav"}
            parts.append(("sound", {"type": "input_audio", "input_audio": audio}))
        return parts


class Chat:
    def __init__(self, server: Server) -> None:
        self._server, self._key = server, server.key
        self._client = openai.OpenAI(
            base_url=server.url, api_key=self._key or "none", timeout=server.timeout_s, max_retries=_TRIES - 1
        )
        self._takes: dict[str, bool] = {}  # each medium that has been tried
        self.model = server.model or self._only_model()

    def _only_model(self) -> str:
        with self._explained():
            names = [model.id for model in self._client.models.list().data]
        if len(names) != 1:
            listed = self._quote(", ".join(names)) or "no models"
            raise InputError(f"{self._server.host} offers {listed}. Choose one with --model-name.")
        return names[0]

    def ask(
        self, question: Question, notify: Notify, is_stopped: Callable[[], bool] = bool
    ) -> tuple[Action, str | None]:
        """And the reply that it stood in."""
        parts, later = question.parts(), list[dict[str, str]]()
        for _ in range(_TRIES):
            if is_stopped():
                return WAIT, None
            with self._explained():
                choice = self._complete(question, parts, later, notify).choices[0]
                calls = (
                    f"<tool_call>{call.function.arguments}</tool_call>" for call in choice.message.tool_calls or ()
                )
                reply = self._without_key((choice.message.content or "") + "".join(calls))
            try:
                if choice.finish_reason == "length":
                    raise UnusableReply(_CUT_OFF)
                return read_action(reply), reply
            except UnusableReply as error:
                fault = str(error)
            later = [
                {"role": "assistant", "content": reply[-_QUOTED:] or "..."},
                {"role": "user", "content": f"That cannot be used: {fault}. Answer with just one JSON action."},
            ]
        fix = f"{_MORE_CONTEXT}, or use a model that does not think" if fault == _CUT_OFF else "Use a stronger model"
        raise OnCueError(
            f"{self.model} gave no usable action in {_TRIES} tries. The last was {self._quote(reply)!r}, "
            f"and {fault}. {fix}."
        )

    def _complete(
        self, question: Question, parts: list[tuple[str, dict[str, Any]]], later: list[dict[str, str]], notify: Notify
    ) -> Any:
        """No server says which media a model takes, so each is offered until it has once been taken or refused."""
        offered = {medium for medium, _ in parts if self._takes.get(medium, True)}
        known = {medium for medium in offered if medium in self._takes}
        attempts = [media for media in _MEDIA if known <= media <= offered]
        for media in attempts:
            sent = [part for medium, part in parts if medium in media]
            content = [*sent, {"type": "text", "text": question.text}] if sent else question.text
            messages: Any = [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": content},
                *later,
            ]
            try:
                completion = self._client.chat.completions.create(model=self.model, messages=messages)
                break
            except openai.APIStatusError as error:
                is_other = error.status_code not in _MAY_BE_THE_MEDIA or _TOO_LONG.search(error.response.text)
                if is_other or media is attempts[-1]:
                    raise
                complaint = self._quote(error.response.text)
        self._takes |= {medium: medium in media for medium in offered}
        if refused := offered - media:
            notify(f"{self.model} takes no {' or '.join(sorted(refused))}, so it does without. It said: {complaint}")
        return completion

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "{key}") if self._key and len(self._key) > 7 else text  # not a stand-in: "EMPTY"

    def _quote(self, text: str) -> str:
        return " ".join(self._without_key(text).split())[:_QUOTED]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The client's errors are not chained, since a server may repeat the key in one."""
        host, address = self._server.host, "Check the URL, which usually ends in /v1"
        try:
            yield
        except openai.APITimeoutError:
            waited = f"{self._server.timeout_s:g} s, {_TRIES} times"
            raise OnCueError(f"{host} timed out after {waited}. Check its load, or raise --model-timeout.") from None
        except openai.APIConnectionError:
            raise OnCueError(f"Cannot reach {host}. Start the server, or correct the URL.") from None
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            cause = "refuses the key" if self._key else "needs a key"
            raise InputError(f"{host} {cause} ({error.status_code}). Put a valid one in {KEY_VARIABLE}.") from None
        except openai.APIStatusError as error:
            fixes = {404: f"{address}, and --model-name", 429: "That is its rate limit: wait, or raise the quota"}
            fix = fixes.get(
                error.status_code, _MORE_CONTEXT if _TOO_LONG.search(error.response.text) else "See the server's log"
            )
            raise OnCueError(
                f"{host} answered {error.status_code}: {self._quote(error.response.text)}. {fix}."
            ) from None
        except (openai.APIError, AttributeError, IndexError, TypeError, ValueError):  # the client checks no shapes
            raise OnCueError(f"{host} does not answer as an OpenAI-compatible server would. {address}.") from None
