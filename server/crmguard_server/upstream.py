"""One HTTP exchange with a service behind this one: bounded in time, never redirected, and read as JSON."""

import logging
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
from cachetools import TTLCache
from pydantic_core import from_json

_TRACE_SHAPES = {
    "traceparent": re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"),
    "tracestate": re.compile(r"[ -~]{1,512}"),
}


logger = logging.getLogger(__name__)
_lately_reported: TTLCache[tuple[str, str], bool] = TTLCache(maxsize=1_000, ttl=10)


class Unreachable(Exception):
    """No usable answer came."""

    def __init__(self, *, sent: bool) -> None:
        self.sent = sent
        """Whether the request may have arrived, so that a write may have happened."""


class Answer(NamedTuple):
    status: int
    json: Any
    """`None` if the answer had no body, or was an error page that is not JSON."""
    headers: Mapping[str, str]

    @property
    def body(self) -> dict[str, Any]:
        """The JSON object, or an empty one if the answer is anything else."""
        return self.json if isinstance(self.json, dict) else {}

    @property
    def retry_after(self) -> int:
        """Seconds, from a header that may give them or a date."""
        given = self.headers.get("Retry-After", "")
        try:
            seconds = int(given) if given.isdecimal() else parsedate_to_datetime(given).timestamp() - time.time()
        except ValueError:
            seconds = 5
        return max(1, math.ceil(seconds))


def open_session(timeout: float, *more: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # The limit is for each host, so that a CRM that hangs leaves connections for the issuer.
        # The keep-alive is shorter than any common server's, so that a write never lands on a closing connection.
        connector=aiohttp.TCPConnector(limit=0, limit_per_host=64, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=timeout, ceil_threshold=timeout + 1),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=(_never_resend_a_write, *more),
    )


async def _never_resend_a_write(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After these two errors aiohttp sends a PUT or a DELETE again by itself, though the first may have arrived."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET" or isinstance(error, aiohttp.ClientConnectorError):
            raise
        raise aiohttp.ClientConnectionError from error


async def ask(http: aiohttp.ClientSession, method: str, url: str, **request: Any) -> Answer:
    try:
        response = await http.request(method, url, allow_redirects=False, **request)
        content = await response.read()  # which releases the connection, however it ends
    except aiohttp.ClientConnectorError as error:
        report(url, f"{type(error).__name__}: {error}")  # it names the host and the system's reason, and no more
        raise Unreachable(sent=False) from error
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        report(url, f"no whole answer came ({type(error).__name__})")
        raise Unreachable(sent=True) from error
    status = response.status
    if status >= 500:
        report(url, f"it answered with HTTP {status}")
        raise Unreachable(sent=True)
    try:
        return Answer(status, from_json(content) if content else None, response.headers)
    except ValueError:
        if status >= 300:
            return Answer(status, None, response.headers)
        report(url, f"it answered with HTTP {status}, but not with JSON")
        raise Unreachable(sent=True) from None


def report(url: str, cause: str) -> None:
    """Tell the operator, at most once in ten seconds. Only the host is named: the rest of a URL may hold a value."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    if (host, cause) not in _lately_reported:
        _lately_reported[host, cause] = True
        logger.error("A request to %s failed: %s.", host, cause)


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
