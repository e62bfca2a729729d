"""What the audit commands ask of the CRM. The log holds no values, so names and old values must come from there."""

from typing import Any, Protocol

from crmguard_server.audit.entry import ChangeFacts, RecordRef
from crmguard_server.config.home import SetupError
from crmguard_server.records import DataSubject

_BOOKKEEPING = ("id", "object", "version", "created_at", "updated_at")


class Unavailable(SetupError):
    """The message says why, as a part of a sentence."""


class History(Protocol):
    person_type: str
    """Empty if the integration names none."""

    def people(self, who: str) -> list[DataSubject] | None:
        """`None` if the CRM cannot be searched."""

    def as_it_was(self, record: RecordRef) -> dict[str, Any]:
        """Raises `Unavailable`."""

    def erase(self, person: DataSubject) -> bool:
        """False if that is not for crmguard to do, as in any CRM but the mock."""


def no_such_version(record: RecordRef) -> str:
    return f"the CRM has no version {record['version']!a} of {record['type']!a} {record['id']!a}"


def values_of(change: ChangeFacts, history: History) -> list[dict[str, Any]]:
    """Each field before and after. A record that the change created has nothing before. Raises `Unavailable`."""
    first, result = change["records"][0], change["result"]
    if result is None:
        raise Unavailable("the write is still in doubt")
    after = history.as_it_was(result)
    if (result["type"], result["id"]) != (first["type"], first["id"]):
        own = [name for name in after if name not in _BOOKKEEPING and not name.endswith("_id")]
        return [{"field": name, "before": None, "after": after[name]} for name in own]
    before = history.as_it_was(first)
    changed = [name for name in after if name not in _BOOKKEEPING and before.get(name) != after[name]]
    return [{"field": name, "before": before.get(name), "after": after[name]} for name in changed]
