"""A TCP proxy on loopback that sees each round trip, so that it can count them or make them longer."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

CHUNK = 2**16

OnTrip = Callable[[int, bytes], None]
"""Gets the client's port and the start of its message. The message is passed on when it returns."""


@contextmanager
def relay(port: int, on_trip: OnTrip) -> Iterator[int]:
    """Yields the port on which it stands in for the server on `port`."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                _join(self.request, server, on_trip)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def _join(client: socket.socket, server: socket.socket, on_trip: OnTrip) -> None:
    """A round trip begins whenever the client speaks after the server has."""
    name, was_answered = client.getpeername()[1], True
    with selectors.DefaultSelector() as selector:
        for source, target in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(source, selectors.EVENT_READ, (source, target))
        while True:
            for ready, _ in selector.select():
                source, target = ready.data
                if not (data := source.recv(CHUNK)):
                    return
                if source is client and was_answered:
                    on_trip(name, data)
                was_answered = source is server
                target.sendall(data)
