"""Prevents a sender from holding memory or a socket for as long as it likes, which uvicorn alone would let it do.

What is refused here never became a whole request, so it has no caller and no audit entry.
"""

import asyncio
from http import HTTPStatus

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 4096
MAX_HEAD_BYTES = 32 * 1024
"""The URL and the headers together."""
MAX_HEADERS = 100
REQUEST_SECONDS = 10
"""For a whole request to arrive, from its first byte or from connecting."""
IDLE_SECONDS = 75
"""For a client to read its answer and begin another request. A proxy must give up its idle connections sooner."""


class Connection(HttpToolsProtocol):
    _arriving, _deaf = True, False
    _seconds = _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._clock = self.loop.call_later(1, self._tick)
        if len(self.connections) > MAX_CONNECTIONS:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clock.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Fed in pieces, because the parser keeps a header to itself until it ends. A body's trailers are headers too.
        while data and not self._deaf:
            if not self._arriving:
                self._arriving, self._seconds = True, 0
            room = MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            data = self._parse(piece) + data
            if self._head_bytes >= MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    def _parse(self, piece: bytes) -> bytes:
        """Returns what must be parsed again."""
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(piece)
        except httptools.HttpParserUpgrade as upgrade:
            return self._ignore_upgrade() + piece[upgrade.args[0] :]
        except httptools.HttpParserError:
            self._refuse(HTTPStatus.BAD_REQUEST)
        return b""

    def _ignore_upgrade(self) -> bytes:
        """Java's client offers `Upgrade: h2c`, and the parser then skips the body. So a new one gets the head again."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":  # an upgrade even without the header
            self._refuse(HTTPStatus.BAD_REQUEST)
        self.parser, self._head_bytes = httptools.HttpRequestParser(self), 0
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets up its own
        headers = b"".join(b"%b:%b\r\n" % (name, value) for name, value in self.headers if name != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, headers)

    def on_message_begin(self) -> None:
        if self.pipeline:
            # Uvicorn would queue requests without end. This one is dropped, and the last answer says so by closing.
            self._deaf, self.cycle.keep_alive = True, False
            raise ConnectionAbortedError  # the only way to stop the parser
        self._arriving = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
            raise ConnectionAbortedError
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._arriving, self._seconds, self._head_bytes = False, 0, 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            self.cycle.body.clear()  # one that nobody read would be kept until the next request
        super().on_response_complete()

    def _tick(self) -> None:
        """Counted rather than timed: that costs a call nothing, and a stalled server does not blame its clients."""
        self._clock = self.loop.call_later(1, self._tick)
        working = self.cycle and not (self._arriving or self.cycle.response_complete or self.flow.write_paused)
        self._seconds = 0 if working else self._seconds + 1
        if self._seconds > IDLE_SECONDS:
            self.transport.abort()  # `close` would wait for a client that does not read
        elif self._arriving and self._seconds > REQUEST_SECONDS:
            self._refuse(HTTPStatus.REQUEST_TIMEOUT)

    def _refuse(self, status: HTTPStatus) -> None:
        if self._deaf:
            return
        self._deaf = True
        if self.cycle:
            self.cycle.disconnected = True  # or its answer could follow this one
        if not self.transport.is_closing():
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n".encode()
            )
            self.transport.close()
