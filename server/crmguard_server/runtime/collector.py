"""Keeps the garbage collector away from what a server imports, all of which lives as long as the process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Collecting takes an eighth of the time in which a host waits for a stdio server's tools."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
