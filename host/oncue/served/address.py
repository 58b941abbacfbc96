"""Where a served model is, and which key it may be given."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from oncue_device.errors import InputError

KEY_VARIABLE = "ONCUE_API_KEY"
TIMEOUT_S = 60.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_url(name: str) -> bool:
    return name.strip().lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class Server:
    url: str
    model: str | None = None  # None takes the only one that it has
    timeout_s: float = TIMEOUT_S  # for each request

    @classmethod
    def at(cls, url: str, model: str | None = None, timeout_s: float = TIMEOUT_S) -> "Server":
        """Takes the address as servers print it: bare, with /v1, or as far as /chat/completions."""
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        # Neither error repeats the address, which may hold a key.
        if not is_valid:
            raise InputError("--model is not a valid URL. Give one such as http://localhost:8000/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(f"The model's URL may hold no password or query. Put the key in {KEY_VARIABLE}.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(f"{parts.scheme}://{parts.netloc}{path}", model, timeout_s)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def key(self) -> str | None:
        """OPENAI_API_KEY is often set for other work, so it does not go to just any server."""
        own = urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com")
        given = urlsplit(self.url)
        is_trusted = given[:2] == own[:2] or given.hostname in _LOOPBACK
        key = (os.environ.get(KEY_VARIABLE) or os.environ.get("OPENAI_API_KEY", "") * is_trusted).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds a line break or a character outside ASCII. Copy it again.")
        return key or None
