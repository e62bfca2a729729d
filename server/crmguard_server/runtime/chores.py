"""Work that a server does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from crmguard_server.refusal import Refusal

logger = logging.getLogger(__name__)


@asynccontextmanager
async def repeating(chore: Callable[[], Awaitable[None]], seconds: float) -> AsyncIterator[None]:
    """Runs the chore at the start, at each interval, and at the end. After a failure it waits for its next turn."""
    closing = asyncio.Event()

    async def attempt() -> None:
        try:
            with suppress(Refusal):
                await chore()
        except Exception:
            logger.exception("A background chore failed")

    async def repeat() -> None:
        while not closing.is_set():
            await attempt()
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), seconds)
        await attempt()

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        closing.set()
        await task
