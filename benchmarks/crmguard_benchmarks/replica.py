"""More MCP servers for a stack that runs. They take the same tokens, on ports of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from crmguard_server.runtime.serving import listen
from crmguard_simulator.stack import Stack


class Replica(Stack):
    def __init__(self, first: Stack, services: Sequence[str], **changed_settings: object) -> None:
        super().__init__(first.home, first.settings, start_method=first.start_method)
        self._plan = replace(first._plan, settings=first._plan.settings | changed_settings)
        self._services = services

    def __enter__(self) -> Self:
        for service in self._services:
            listener = listen(0)
            self.ports[service] = listener.getsockname()[1]
            self.urls[service] = f"http://127.0.0.1:{self.ports[service]}/mcp"
            self._start({service: listener})
            self._cleanup.callback(self.stop, service)
        return self

    def ready(self) -> Self:
        """The home's note of what runs stays that of the first stack."""
        for service in self.children:
            self._await_answer(service)
        return self
