"""Gives `audit show` each change's old and new values. They come from the CRM, since the log holds none."""

from collections.abc import Sequence
from typing import Any

from crmguard_server.audit.entry import ChangeFacts
from crmguard_server.commands.histories import history_of
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.erased import erased_at
from crmguard_server.evidence.history import History, Unavailable, values_of
from crmguard_server.evidence.incident import Incident


def old_and_new(incident: Incident, changes: Sequence[ChangeFacts], home: Home) -> dict[str, dict[str, Any]]:
    """By the change's id: its `values`, or else the reason in `values_unknown`."""
    found: dict[str, dict[str, Any]] = {}
    for change in changes:
        try:
            history = history_of(incident.run.log, home, incident.run.first.identity)
            found[change["change_id"]] = {"values": _values(incident, change, history), "values_unknown": None}
        except SetupError as reason:
            found[change["change_id"]] = {"values": None, "values_unknown": reason.message.rstrip(".")}
    return found


def _values(incident: Incident, change: ChangeFacts, history: History | None) -> list[dict[str, Any]]:
    if history is None:
        raise Unavailable("they are in the CRM, which does not come with this log")
    if change["change_id"] in incident.of_earlier_data:
        raise Unavailable("the CRM's data has been replaced since")
    records = [*change["records"], *([change["result"]] if change["result"] else ())]
    if at := erased_at(incident.run.log, incident.run.span[0], [(each["type"], each["id"]) for each in records]):
        raise Unavailable(f"a person's values were erased from this record at {at[:16]} UTC")
    return values_of(change, history)
