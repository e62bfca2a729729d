"""One HTTP exchange with a service behind this one: bounded in time, never redirected, and read as JSON."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from pydantic_core import from_json

_TRACE_SHAPES = {
    "traceparent": re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"),
    "tracestate": re.compile(r"[ -~]{1,512}"),
}


class Unreachable(Exception):
    """No usable answer came. A write may or may not have happened."""


class Answer(NamedTuple):
    status: int
    body: dict[str, Any]
    headers: Mapping[str, str]


def open_session(timeout: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # The limit is for each host, so that a CRM that hangs leaves connections for the issuer.
        # The keep-alive is shorter than any common server's, so that a write never lands on a closing connection.
        connector=aiohttp.TCPConnector(limit=0, limit_per_host=64, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=timeout, ceil_threshold=timeout + 1),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def ask(http: aiohttp.ClientSession, method: str, url: str, **request: Any) -> Answer:
    try:
        response = await http.request(method, url, allow_redirects=False, **request)
        body = from_json(await response.read())  # which releases the connection, however it ends
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise Unreachable from error
    if response.status >= 500 or response.status == 429 or not isinstance(body, dict):
        raise Unreachable
    return Answer(response.status, body, response.headers)


def trace_headers(meta: object) -> dict[str, str]:
    """W3C trace context, from a request's `_meta` to the CRM and the log. A malformed value is dropped."""
    if not (isinstance(meta, Mapping) and "traceparent" in meta):
        return {}
    valid = {
        name: meta[name]
        for name, shape in _TRACE_SHAPES.items()
        if isinstance(meta.get(name), str) and shape.fullmatch(meta[name])
    }
    return valid if "traceparent" in valid else {}
