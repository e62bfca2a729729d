"""Ctrl-C, SIGTERM and a closed terminal. All three stop a command in the same orderly way."""

import os
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType


@contextmanager
def stoppable() -> Iterator[None]:
    """Inside, SIGTERM and SIGHUP do whatever Ctrl-C would do. Under `nohup`, SIGHUP stays ignored."""
    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    stopping = False

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal stopping
        _leave_dead_terminal()
        if not stopping:  # a closing terminal sends SIGHUP twice, and the second must not cut the stop short
            stopping = True
            _interrupt(number)

    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        if not stopping:
            for number, handler in previous.items():
                signal.signal(number, handler)


@contextmanager
def noting_stops() -> Iterator[list[int]]:
    """Inside, a request to stop interrupts nothing. It is only added to the list."""
    requests: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # Python interrupts no other thread
        yield requests
        return
    previous = signal.signal(signal.SIGINT, lambda number, frame: requests.append(number))
    try:
        yield requests
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A request to stop waits for the end of the block.

    This is for work that must not be left half done, and for large imports, which can lose a `KeyboardInterrupt` or
    turn it into another error.
    """
    with noting_stops() as requests:
        yield
    if requests:
        _interrupt(requests[0])


@contextmanager
def sheltering_children() -> Iterator[None]:
    """Processes that start inside never get the terminal's signals. Their parent gets them, and stops each in turn."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    else:
        from multiprocessing import resource_tracker

        from_terminal = {signal.SIGINT, signal.SIGHUP}
        previous = signal.pthread_sigmask(signal.SIG_BLOCK, from_terminal)
        try:
            resource_tracker.ensure_running()  # the first child would start this helper, which unblocks SIGINT
            signal.pthread_sigmask(signal.SIG_BLOCK, from_terminal)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _interrupt(number: int) -> None:
    """Through the handler of Ctrl-C, which an event loop or a server replaces with a gentler one while it runs."""
    handler = signal.getsignal(signal.SIGINT)
    if callable(handler):
        handler(number, None)
    elif number != signal.SIGINT:  # a script's background job ignores Ctrl-C, but must obey the others
        raise KeyboardInterrupt


def _leave_dead_terminal() -> None:
    """A closed terminal is still a device but no longer a terminal, and every write to it fails."""
    for stream in (1, 2):
        with suppress(OSError):
            if stat.S_ISCHR(os.fstat(stream).st_mode) and not os.isatty(stream):
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), stream)
