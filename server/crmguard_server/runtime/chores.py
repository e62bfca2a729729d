"""Work that a server does in the background."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from crmguard_server.refusal import Refusal

Chore = Callable[[], Awaitable[None]]
logger = logging.getLogger(__name__)


@asynccontextmanager
async def repeating(chore: Chore, seconds: float, last: Chore | None = None) -> AsyncIterator[None]:
    """Runs the chore at the start and at each interval, and it or `last` at the end. A failure only costs that turn."""
    closing = asyncio.Event()

    async def attempt(work: Chore) -> None:
        try:
            with suppress(Refusal):
                await work()
        except Exception:
            logger.exception("A background chore failed")

    async def repeat() -> None:
        while not closing.is_set():
            await attempt(chore)
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), seconds)
        await attempt(last or chore)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        closing.set()
        await task
