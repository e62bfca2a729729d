"""When the CRM's data was replaced. On the two sides of that moment, one id means two different records."""

from collections.abc import Iterator
from contextlib import contextmanager

from crmguard_server.audit.entry import Entry
from crmguard_server.config.home import SetupError
from crmguard_server.evidence.reader import Log


def replaced_at(replacements: list[Entry], seq: int) -> str | None:
    """When the data that this entry is about was replaced, or `None` if it is the current data."""
    return next((each.at for each in replacements if each.seq > seq), None)


def earlier_data(at: str) -> str:
    return f"In earlier data, which was replaced at {at[:19].replace('T', ' ')} UTC, where ids meant other records:"


@contextmanager
def explaining_replacement(log: Log, entry: Entry) -> Iterator[None]:
    """Gives the true reason when a reply from earlier data cannot be rebuilt from the current data's history."""
    try:
        yield
    except SetupError:
        if entry.records and (at := replaced_at(log.replacements(entry.seq), entry.seq)):
            raise SetupError(
                f"This reply cannot be rebuilt: it came from earlier data, which was replaced at {at!a}."
            ) from None
        raise
