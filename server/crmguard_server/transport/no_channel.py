"""What the SDK's request runner is told of a request's transport: that nothing can reach the client but the answer."""

from dataclasses import dataclass
from typing import NoReturn

import anyio
import mcp_types as types
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext


@dataclass(slots=True)
class NoChannel:
    """The SDK's `DispatchContext` for a request that is answered with one JSON body, and nothing before it."""

    request_id: types.RequestId
    message_metadata: ServerMessageMetadata
    transport = TransportContext(kind="streamable-http", can_send_request=False)
    can_send_request = False

    @property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    async def send_raw_request(self, method: str, params: object, opts: object = None) -> NoReturn:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: object, opts: object = None) -> None:
        """It is dropped, as the SDK's own transport drops it when it answers with JSON."""

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """It is dropped, like any other notification."""
