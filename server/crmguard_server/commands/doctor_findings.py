"""What `doctor` reports."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from crmguard_server.config.home import SetupError


class Finding(NamedTuple):
    status: Literal["ok", "note", "fault"]
    subject: str
    message: str
    fix: str = ""


def fault_from(subject: str, error: SetupError) -> Finding:
    """The last sentence of such an error is its fix."""
    cause, _, fix = error.message.rpartition(". ")
    return Finding("fault", subject, f"{cause}.", fix) if cause else Finding("fault", subject, fix, "Correct it.")


class Causes(logging.Handler):
    """Keeps what a server would have told its operator, which says more than a refusal for a model does."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(record.getMessage())

    def latest(self, otherwise: str) -> str:
        return self._messages[-1] if self._messages else otherwise


@contextmanager
def hearing_causes() -> Iterator[Causes]:
    logger, causes = logging.getLogger("crmguard_server"), Causes()
    logger.addHandler(causes)
    try:
        yield causes
    finally:
        logger.removeHandler(causes)
