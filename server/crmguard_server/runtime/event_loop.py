"""The PostgreSQL driver cannot run on the event loop that Python uses on Windows by default."""

import asyncio
import sys


def choose_event_loop(database_url: str) -> None:
    """Call it before the loop starts. The other loop takes only 512 sockets, so SQLite keeps the default."""
    if sys.platform == "win32" and database_url:
        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
