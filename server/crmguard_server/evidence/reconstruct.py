"""Rebuilds a reply from the CRM's history, and proves it against the digest that was logged in its place."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from crmguard_server.audit.describing import digest_of
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.config.home import SetupError
from crmguard_server.masking.masker import Masker
from crmguard_server.tools.tool import Tool


def reconstruct(
    entry: Entry, tools: Mapping[str, Tool], masker: Masker, as_it_was: Callable[[RecordRef], dict[str, Any] | None]
) -> list[dict[str, Any]]:
    """The records, exactly as the agent got them. Raises with the reason if they cannot be proved."""
    if entry.outcome != "ok":
        raise _cannot(f"it was {entry.outcome} ({entry.code!a}), so no record was sent")
    if entry.change or entry.proposal:
        raise _cannot("it concerns a write, whose old and new values are in the CRM's history")
    if entry.digest is None:
        raise _cannot("it was no tool call, so no record was sent")
    tool = tools.get(entry.tool or "")
    if tool is None:
        raise _cannot(f"{entry.tool!a} is not here. If it is your own, pass --tool")
    if entry.total is None and not entry.records:
        raise _cannot("its reply was a sum over records, and the log does not list those")
    records = []
    for record in entry.records:
        if (found := as_it_was(record)) is None:
            raise _cannot(f"the CRM has no version {record['version']} of {record['type']!a} {record['id']!a}")
        records.append(found)
    try:
        items = tool.project(records, masker)
        if tool.version != entry.tool_version:  # it may have gained fields since, and the digest will tell
            items = [{name: item.get(name) for name in entry.fields} for item in items]
    except ValidationError:
        items = None
    if items is None or digest_of(masker.keys, items) != entry.digest:
        raise _cannot(
            "what the CRM's history gives does not match the logged digest. The data was reseeded or altered without "
            "history, the tool or its masking has changed, or the reply held another record's fields"
        )
    return items


def _cannot(reason: str) -> SetupError:
    return SetupError(f"This reply cannot be rebuilt: {reason}.")
