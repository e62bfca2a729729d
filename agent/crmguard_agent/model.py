"""A language model, behind the OpenAI-style API that Ollama, llama.cpp and hosted services share."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, Self

import anyio
import httpx2
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crmguard_agent.errors import ModelError

OLLAMA = "http://127.0.0.1:11434/v1"
KEY_VARIABLE = "OPENAI_API_KEY"
TURN_SECONDS = 600
SHORTEST_SECRET = 8
"""People give local servers keys such as `x`, which are no secret and occur in every text."""


class Function(BaseModel):
    name: str = ""
    arguments: Any = None
    """JSON in a string, if the model and its server keep to the API."""


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="allow")  # some services want their own additions back
    id: str | None = None
    function: Function


class Part(BaseModel):
    text: str = ""


class Reply(BaseModel):
    content: str | list[Part] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        said = "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        return (said or self.refusal or "").strip()


class Choice(BaseModel):
    message: Reply


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)


@dataclass(frozen=True)
class Model:
    name: str
    url: httpx2.URL
    key: str = field(default="", repr=False)

    @classmethod
    def at(cls, name: str, url: str | None = None) -> Self:
        """The key goes only to an address that the person named, and never unencrypted to another machine."""
        address = _checked(OLLAMA if url is None else url)
        may_have_key = url is not None and (address.scheme == "https" or _is_loopback(address.host))
        key = os.environ.get(KEY_VARIABLE, "").strip() if may_have_key else ""
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{KEY_VARIABLE} holds a character that no key has. Copy it again.")
        return cls(name, address, key)

    async def reply(self, messages: list[Any], tools: list[Any]) -> Reply:
        """One turn. The SDK tries three times if the server is busy or absent."""
        import openai

        http = httpx2.AsyncClient(
            follow_redirects=False,
            trust_env=self.url.scheme == "https",  # a proxy could read a plain request
            event_hooks={"request": [self._send_no_other_secret]},
        )
        try:
            with anyio.fail_after(TURN_SECONDS):
                async with openai.AsyncOpenAI(base_url=self.url, api_key="set later", http_client=http) as api:
                    chat = api.chat.completions.with_raw_response
                    answer = await chat.create(model=self.name, messages=messages, tools=tools or openai.omit)
            return Completion.model_validate_json(self._without_key(answer.text)).choices[0].message
        except TimeoutError:
            raise ModelError(f"The model at {self.url} did not reply within {TURN_SECONDS} seconds.") from None
        except openai.APIConnectionError as error:
            cause = self._without_key(str(error.__cause__ or "")).rstrip(".") or "no connection"
            advice = "Start the model's server, such as `ollama serve`, or name another with --model-url."
            raise ModelError(f"Nothing answers at {self.url} ({cause}). {advice}") from None
        except openai.APIStatusError as error:
            raise ModelError(self._explain(error.status_code, error.body)) from None
        except ValidationError:
            raise ModelError(f"{self.url} did not answer as an OpenAI-style API does. Check --model-url.") from None

    async def _send_no_other_secret(self, request: httpx2.Request) -> None:
        """The SDK makes headers of several OPENAI_ variables, whichever server it talks to."""
        for name in set(request.headers) - {"host", "accept", "content-type", "content-length", "user-agent"}:
            if not name.startswith("x-stainless-"):  # the SDK reads these back
                del request.headers[name]
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key}"

    def _without_key(self, text: str) -> str:
        return text.replace(self.key, "(the key)") if len(self.key) >= SHORTEST_SECRET else text

    def _explain(self, status: int, body: object) -> str:
        said = self._without_key(str(body.get("message", body) if isinstance(body, dict) else body or ""))
        no_key = f"No key was sent. {KEY_VARIABLE} goes only to a --model-url that is https or on this machine."
        advice = {
            401: f"Check {KEY_VARIABLE}." if self.key else no_key,
            404: "Check the name after --model, and that --model-url has its whole path, which often ends in /v1.",
            429: "That is its rate limit or your quota. Try again later.",
        }
        quoted = f": {' '.join(said.split())[:200]!a}" if said else ""
        return f"{self.url} answered HTTP {status}{quoted}. {advice.get(status, '')}".strip()


def _checked(url: str) -> httpx2.URL:
    """No message repeats the URL, which may hold a secret."""
    try:
        address = httpx2.URL(url)
    except (httpx2.InvalidURL, UnicodeError):
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host or not 0 <= (address.port or 0) < 2**16:
        raise ModelError(f"--model-url takes an address such as {OLLAMA}.")
    if address.userinfo or address.query or address.fragment:
        raise ModelError(f"--model-url takes no password and nothing after its path. Put a key in {KEY_VARIABLE}.")
    return address


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
