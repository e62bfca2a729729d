"""Rebuilds a reply from the CRM's history, and proves it against the digest that was logged in its place."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from crmguard_server.audit.describing import digest_of
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.config.home import SetupError
from crmguard_server.connector import Connector
from crmguard_server.evidence.history import Unavailable, no_such_version
from crmguard_server.masking.masker import Masker
from crmguard_server.refusal import Refusal
from crmguard_server.tools.tool import Tool

TOKEN = "CRMGUARD_HISTORY_TOKEN"


async def reconstruct(entry: Entry, tools: Mapping[str, Tool], masker: Masker, crm: Connector) -> list[dict[str, Any]]:
    """The records, exactly as the agent got them. Raises with the reason if they cannot be proved."""
    if not crm.capabilities.history:
        raise _cannot("this CRM keeps no history. The log still says which records and fields were read")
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
    try:
        records = [await as_it_was(crm, record) for record in entry.records]
    except Unavailable as reason:
        raise _cannot(reason.message) from None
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


async def as_it_was(crm: Connector, record: RecordRef) -> dict[str, Any]:
    if not crm.capabilities.history:
        raise Unavailable("this CRM keeps no history")
    try:
        return (await crm.as_it_was(record["type"], record["id"], record["version"])).fields
    except Refusal as refusal:
        if refusal.code == "not_found":
            raise Unavailable(no_such_version(record)) from None
        raise Unavailable(why_refused(refusal)) from None


def why_refused(refusal: Refusal) -> str:
    advice = f". If it needs a token, put one for the read server in {TOKEN}" if refusal.outcome == "refused" else ""
    return f"the request for the CRM's history ended in {refusal.code}{advice}"


def _cannot(reason: str) -> SetupError:
    return SetupError(f"This reply cannot be rebuilt: {reason}.")
