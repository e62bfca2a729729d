"""Brings what format 1 stored up to date. The statements are the same on SQLite and PostgreSQL."""

from collections.abc import Callable
from typing import Any

from crmguard_server.records import UNKNOWN_OWNER


def statements(value: Callable[[str], str]) -> list[str]:
    """They fill in the tables of format 2. `value` reads a path in an entry's body, in one database's SQL."""
    before, after = "change.records[0]", "change.result"
    moved_from = f"{value(f'{before}.type')} || ' ' || {value(f'{before}.id')} || '@' || {value(f'{before}.version')}"
    record = f"{value('proposal.records[0].type')} || ' ' || {value('proposal.records[0].id')}"
    was_edited = " AND ".join(
        f"{value(f'{before}.{name}')} {comparison} {value(f'{after}.{name}')}"
        for name, comparison in (("type", "="), ("id", "="), ("version", "!="))
    )
    return [
        # Format 1 did not note whose records it delivered, so whoever has read anything may have read anybody's.
        f"INSERT INTO deliveries SELECT person, '{UNKNOWN_OWNER}', max(second) FROM spending"
        " WHERE unit = 'row' GROUP BY person",
        f"UPDATE changes SET moved_from = logged.moved_from FROM (SELECT change_id, {moved_from} AS moved_from"
        f" FROM entries WHERE (proposal_id != '' OR change_id != '') AND {was_edited}) AS logged"
        " WHERE logged.change_id = changes.id",
        f"UPDATE proposals SET record = logged.record FROM (SELECT proposal_id, {record} AS record"
        " FROM entries WHERE proposal_id != '') AS logged WHERE logged.proposal_id = proposals.id",
    ]


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """A proposal or a change. They are encrypted, so they are upgraded as they are read."""
    operation = stored["operation"]
    if "inverse" in operation:
        return stored
    if operation["action"] == "add_note":
        operation["inverse"] = {"action": "delete_note"}
    elif operation["action"] == "update_deal":
        before = {line["field"]: line["before"] for line in operation["diff"]}
        operation["inverse"] = {"action": "update_deal", "values": before}
    elif operation["action"] == "merge_contacts":
        operation["headings"] = ["Deleted", "Remains"]
    if "operation_class" in stored:
        stored |= {"had_read": [UNKNOWN_OWNER], "carries_text": stored["operation_class"] == "email"}
    return stored
