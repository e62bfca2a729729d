"""The limits at the socket. They hold for whatever `serving.serve` runs."""

import re
import socket
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import repeat
from select import select
from urllib.parse import urlsplit

import anyio
import pytest
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from crmguard_server.runtime import connection
from tests.sites import in_a_thread
from tests.support import bearer, eventually, http

GET = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = (
    b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
)
MEGABYTE = b"x" * 2**20


@contextmanager
def sent(url, data=b""):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as client:
        with suppress(ConnectionError):
            client.sendall(data)
        yield client


def statuses(client):
    """Of all the answers, once the server has closed the connection."""
    received = b""
    with suppress(ConnectionError):
        while chunk := client.recv(65536):
            received += chunk
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+)", received)]


def trickle(client, byte):
    """Until the server has something to say."""
    with suppress(ConnectionError):
        eventually(lambda: select([client], [], [], 0)[0] or not client.send(byte))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "REQUEST_SECONDS", 1)


@pytest.mark.parametrize("service", ["read", "desk"])
def test_huge_and_broken_heads_are_refused(site, service):
    for status, data in [
        (200, GET + b"Cookie: " + b"x" * 30_000 + b"\r\nConnection: close\r\n\r\n"),
        (431, GET + b"Cookie: " + b"x" * 33_000 + b"\r\nConnection: close\r\n\r\n"),
        (431, GET + b"Cookie: " + MEGABYTE),
        (431, b"GET /" + MEGABYTE),
        (431, GET + b"a: b\r\n" * 200),
        (431, GET + b"a: b\r\n" * 200 + b"\r\n" + GET + b"Connection: close\r\n\r\n"),
        (400, b"GET /\xff\xfe HTTP/1.1\r\n\r\n"),
        (400, b"\x16\x03\x01\x02\x00"),
    ]:
        with sent(site.url(service), data) as client:
            assert statuses(client) == [status]


def test_a_bodys_trailers_are_bounded_as_headers_are(site):
    with sent(site.url("read"), CHUNKED + b"1\r\n{\r\n0\r\nTrailer: " + MEGABYTE) as client:
        assert statuses(client) == [431]


@pytest.mark.usefixtures("impatient")
def test_silent_and_slow_senders_are_cut_off(site):
    to_the_desk = CHUNKED.replace(b"/mcp", b"/api/proposals/1/decision")
    with (
        sent(site.url("read")) as silent,
        sent(site.url("read"), GET + b"\r\n" + GET) as second_request,
        sent(site.url("read"), CHUNKED + b"ffff\r\n") as body,
        sent(site.url("desk"), to_the_desk + b"fff\r\n") as desk_body,
        sent(site.url("desk"), GET + b"Cookie: ") as head,
    ):
        trickle(head, b"x")
        assert [statuses(each) for each in (silent, body, desk_body, head)] == [[408]] * 4
        assert statuses(second_request) == [200, 408]
    with sent(site.url("read"), CHUNKED + b"ffff\r\n") as body:
        trickle(body, b" ")
        assert statuses(body) == [408]
    eventually(lambda: [entry["code"] for entry in site.log()] == ["slow_request"] * 2)


@pytest.mark.usefixtures("impatient")
def test_a_slow_answer_is_not_cut_off(monkeypatch):
    async def slow(scope, receive, send):
        await anyio.sleep(2.5)
        await Response()(scope, receive, send)

    monkeypatch.setattr(connection, "IDLE_SECONDS", 1)
    with in_a_thread(nullcontext(slow)) as url, sent(url, GET + b"\r\n") as client:
        assert statuses(client) == [200]


def test_a_client_that_never_reads_is_dropped(monkeypatch):
    ended = []

    async def endless(scope, receive, send):
        await StreamingResponse(repeat(MEGABYTE, 64))(scope, receive, send)
        ended.append(True)

    monkeypatch.setattr(connection, "IDLE_SECONDS", 1)
    with in_a_thread(nullcontext(endless)) as url, sent(url, GET + b"\r\n"):
        assert eventually(lambda: ended)


def test_requests_sent_without_waiting_do_not_queue_up(site):
    with sent(site.url("read"), (GET + b"\r\n") * 200) as client:
        assert statuses(client) == [200, 200]


def test_many_connections_are_served_and_too_many_are_refused_until_some_leave(site, monkeypatch):
    monkeypatch.setattr(connection, "MAX_CONNECTIONS", 100)
    url = site.url("desk")
    with ExitStack() as crowd:
        for _ in range(100):
            assert crowd.enter_context(sent(url, GET + b"\r\n")).recv(12) == b"HTTP/1.1 200"
        with sent(url) as one_more:
            assert statuses(one_more) == [503]

    def is_served():
        with sent(url, GET + b"Connection: close\r\n\r\n") as client:
            return statuses(client) == [200]

    eventually(is_served)


def test_the_desk_refuses_huge_deep_and_broken_bodies(company, site):
    headers = bearer(company.token(None, "rep", "desk")) | {"Content-Type": "application/json"}
    for status, body in [
        (413, b" " * 33_000),
        (400, b"[" * 30_000),
        (400, b'{"decision": "\xff\xfe"}'),
        (422, b'{"decision": "approve", "digest": "\\ud800"}'),
    ]:
        response = http.post(f"{site.url('desk')}/api/proposals/1/decision", content=body, headers=headers)
        assert response.status_code == status


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("with_the_head", [False, True])
def test_an_offer_to_upgrade_gets_an_ordinary_answer_and_the_connection_goes_on(chunked, with_the_head):
    bodies = []

    async def app(scope, receive, send):
        bodies.append(await Request(scope, receive).body())
        await Response()(scope, receive, send)

    head = b"POST /?a=b HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    head += b"Transfer-Encoding: chunked\r\n\r\n" if chunked else b"Content-Length: 5\r\n\r\n"
    body = b"5\r\nhello\r\n0\r\n\r\n" if chunked else b"hello"
    with in_a_thread(nullcontext(app)) as url, sent(url, head + body * with_the_head) as client:
        if not with_the_head:
            http.get(url)  # by its answer, the server has read the head
            client.sendall(body)
        assert client.recv(65536).startswith(b"HTTP/1.1 200")
        client.sendall(GET + b"Connection: close\r\n\r\n")
        assert statuses(client) == [200]
    assert bodies[-2:] == [b"hello", b""]


def test_a_request_for_a_tunnel_is_refused(site):
    with sent(site.url("read"), b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n") as client:
        assert statuses(client) == [400]
