"""Prevents work from piling up in one process, as it would behind a CRM that hangs. What does not fit is refused."""

from crmguard_server.refusal import Refusal

MAX_CALLS_IN_FLIGHT = 2048
MAX_LARGE_BODIES, LARGE_BODY_BYTES = 64, 32 * 1024
"""Every connection may hold an ordinary body, but only a few at a time a large one."""


class Limit:
    """`with limit:` takes one of a fixed number of places, or refuses if none is free."""

    def __init__(self, count: int) -> None:
        self._free = count

    def __enter__(self) -> None:
        if not self._free:
            message = "The server is too busy, and did nothing. Try the same call again in a few seconds."
            raise Refusal("overloaded", message, retry_after=5)
        self._free -= 1

    def __exit__(self, *error: object) -> None:
        self._free += 1
