"""The way to a model's server: where the key goes, and what is said when the server fails."""

import json
import socket

import pytest

from crmguard_agent import model as model_module
from crmguard_agent.errors import ModelError
from crmguard_agent.model import Model
from tests.stand_in_model import Raw, says, stand_in

pytestmark = pytest.mark.anyio
KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\r\n")


async def ask(url):
    return await Model.at("stand-in", url).reply([{"role": "user", "content": "Hello"}], [])


async def failure(url):
    with pytest.raises(ModelError) as raised:
        await ask(url)
    [line] = str(raised.value).splitlines()
    return line


@pytest.mark.parametrize(
    ("url", "gets_the_key"),
    [
        (None, False),
        ("http://localhost:1/v1", True),
        ("http://[::1]:1/v1", True),
        ("https://models.example/v1", True),
        ("http://models.example/v1", False),
        ("http://127.0.0.1.example/v1", False),
        ("http://192.0.2.1/v1", False),
    ],
)
def test_the_key_is_only_for_a_named_address_that_is_encrypted_or_on_this_machine(url, gets_the_key):
    model = Model.at("any", url)  # this connects to nothing
    assert model.key == KEY * gets_the_key
    assert KEY not in repr(model)


async def test_a_server_gets_the_key_and_nothing_else_from_the_environment(monkeypatch):
    with stand_in(says("Hi")) as named, stand_in(says("Wrong")) as other:
        for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: private")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "")
        await ask(named.url)
        monkeypatch.setattr(model_module, "OLLAMA", named.url)
        await ask(None)
    assert [headers.get("authorization") for headers in named.headers] == [f"Bearer {KEY}", None]
    assert ("private" in str(named.headers), other.requests) == (False, [])


async def test_a_redirect_is_not_followed():
    with stand_in(says("Wrong")) as other, stand_in(Raw(307, "", {"Location": f"{other.url}/chat/completions"})) as one:
        assert "HTTP 307" in await failure(one.url)
    assert other.requests == []


async def test_a_key_that_the_server_repeats_is_not_shown():
    with stand_in(Raw(401, json.dumps({"error": {"message": f"Wrong key {KEY}\n\x1b[2J"}})), says(KEY)) as server:
        assert "HTTP 401: 'Wrong key (the key) \\x1b[2J'. Check OPENAI_API_KEY." in await failure(server.url)
        assert (await ask(server.url)).content == "(the key)"


@pytest.mark.parametrize("url", ["https://me:hunter2@models.example/v1", "https://models.example/v1?key=hunter2"])
def test_a_secret_in_the_address_is_refused_and_not_repeated(url):
    with pytest.raises(ModelError, match="OPENAI_API_KEY") as raised:
        Model.at("any", url)
    assert "hunter2" not in str(raised.value)


async def test_a_passing_429_is_waited_out():
    with stand_in(Raw(429, ""), says("Hi")) as server:
        assert (await ask(server.url)).content == "Hi"


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Raw(429, '{"error": {"message": "Slow down"}}'), "HTTP 429: 'Slow down'. That is its rate limit"),
        (Raw(404, '{"error": {"message": "model not found"}}'), "after --model"),
        (Raw(400, '{"error": "x does not support tools"}'), "does not support tools"),
        (Raw(500, "<html>\n" * 1000), "HTTP 500"),
        (Raw(200, "<html>"), "OpenAI-style"),
        (Raw(200, '{"choices": ['), "OpenAI-style"),
        (Raw(200, '{"choices": []}'), "OpenAI-style"),
    ],
)
async def test_a_server_that_fails_is_named_in_one_line(response, words):
    with stand_in(response) as server:
        line = await failure(server.url)
    assert (server.url in line, words in line, len(line) < 400) == (True, True, True), line


async def test_a_server_that_never_replies_is_given_up(monkeypatch):
    monkeypatch.setattr(model_module, "TURN_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "did not reply" in await failure(f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
