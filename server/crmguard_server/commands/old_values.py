"""Gives `audit show` each change's old and new values. They come from the CRM, since the log holds none."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from crmguard_server.audit.entry import ChangeFacts, RecordRef
from crmguard_server.commands.histories import history_of
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.erased import EVERY_VERSION, deleted_by, erased_at
from crmguard_server.evidence.history import History, Unavailable, values_of
from crmguard_server.evidence.incident import Incident


def old_and_new(incident: Incident, changes: Sequence[ChangeFacts], home: Home) -> dict[str, dict[str, Any]]:
    """By the change's id: its `values`, or else the reason in `values_unknown`."""

    @cache
    def history() -> History | None:
        """Only a run with changes needs it, and finding it may load the whole integration."""
        return history_of(incident.run.log, home, incident.run.first.identity)

    found: dict[str, dict[str, Any]] = {}
    for change in changes:
        try:
            found[change["change_id"]] = {"values": _values(incident, change, history()), "values_unknown": None}
        except SetupError as reason:
            found[change["change_id"]] = {"values": None, "values_unknown": reason.message.rstrip(".")}
    return found


def _values(incident: Incident, change: ChangeFacts, history: History | None) -> list[dict[str, Any]]:
    if history is None:
        raise Unavailable("they are in the CRM, which does not come with this log")
    if change["change_id"] in incident.of_earlier_data:
        raise Unavailable("the CRM's data has been replaced since")
    whole: list[RecordRef] = [{**each, "version": EVERY_VERSION} for each in change["records"]]
    if change["change_id"] in deleted_by(incident.erasures) or erased_at(incident.erasures, whole):
        raise Unavailable("they concerned a person who has been erased")
    return values_of(change, history)
