"""A stand-in for a model's server, on loopback. A test says what it replies, turn by turn."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response that is no completion."""

    status: int
    body: str
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


def says(text):
    return {"role": "assistant", "content": text}


def call(tool, /, **arguments):
    return written(tool, json.dumps(arguments))


def written(tool, arguments):
    return {"type": "function", "function": {"name": tool, "arguments": arguments}}


def calls(*wanted):
    numbered = [each | {"id": f"call_{number}"} for number, each in enumerate(wanted)]
    return {"role": "assistant", "content": None, "tool_calls": numbered}


def results_in(messages):
    return [each["content"] for each in messages if each["role"] == "tool"]


@dataclass
class StandIn:
    replies: list
    """Each is a message, a `Raw`, or a function from the conversation to either. The last is repeated for ever."""
    url: str = ""
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)

    def respond(self, request, headers):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        self.headers.append({name.lower(): value for name, value in headers.items()})
        reply = reply(request["messages"]) if callable(reply) else reply
        return reply if isinstance(reply, Raw) else Raw(200, json.dumps({"choices": [{"message": reply}]}))


@contextmanager
def stand_in(*replies):
    model = StandIn(list(replies))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = model.respond(request, self.headers) if self.path == "/v1/chat/completions" else Raw(404, "")
            self.send_response(response.status)
            for name, value in ({"Content-Type": "application/json"} | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield model
        finally:
            server.shutdown()
