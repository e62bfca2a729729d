"""Fills in an entry. Nothing that a caller or a record said gets in, unless its shape shows it to be harmless."""

import re
import time
from collections.abc import Container, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from crmguard_server.audit.entry import SCHEMA_VERSION, Entry, timestamp
from crmguard_server.config.keys import Keys
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller
from crmguard_server.tools.marks import Logged, Secret, marks_of

_NAME = re.compile(r"[A-Za-z][A-Za-z_/-]{0,39}[0-9]?")
_VERSION = re.compile(r"20[0-9]{2}-[01][0-9]-[0-3][0-9]")
UNREADABLE = "(other)"


def new_request(call_id: str, started: float, caller: Caller, refusal: Refusal | None) -> Entry:
    entry = Entry(
        schema_version=SCHEMA_VERSION,
        kind="request",
        at=timestamp(started),
        duration_ms=round((time.time() - started) * 1000, 2),
        outcome=refusal.outcome if refusal else "ok",
        tool_call_id=call_id,
        account=caller.account or None,
        on_behalf_of=caller.person or None,
        server="",
    )
    if refusal:
        total = refusal.details.get("total")
        entry.code, entry.stopped_at = refusal.code, refusal.stopped_at or "edge"
        entry.total = total if isinstance(total, int) else None
    return entry


def name(value: object, declared: Container[str] = ()) -> str | None:
    """A name that the server's own code declares is logged as it is. Any other could hold a phone number."""
    if isinstance(value, str) and (value in declared or _NAME.fullmatch(value)):
        return value
    return None if value is None else UNREADABLE


def version(value: object) -> str | None:
    if isinstance(value, str) and _VERSION.fullmatch(value):
        return value
    return None if value is None else UNREADABLE


def unvalidated(arguments: object) -> dict[str, Any]:
    """Arguments that were never validated could hold anything, in their names too."""
    return {"(unvalidated)": {"length": len(to_json(arguments))}} if arguments else {}


def validated(keys: Keys, arguments: BaseModel, *, refused: bool) -> dict[str, Any]:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return {name: _argument(keys, value, marks_of(type(arguments), name), refused) for name, value in given.items()}


def digest_of(keys: Keys, items: Sequence[dict[str, Any]]) -> str:
    return keys.digest("reply", to_json(items))


def _argument(keys: Keys, value: object, marks: list[object], refused: bool) -> object:
    if Secret in marks:
        return "(secret)"
    if isinstance(value, int):
        return value
    text = value if isinstance(value, str) else to_json(value).decode()
    doubtful = refused and "@" in text  # a login may be an email, but one that was refused may be a customer's
    if not doubtful and any(isinstance(mark, Logged) and re.fullmatch(mark.shape, text) for mark in marks):
        return value
    return {"length": len(text), "digest": keys.digest("argument", text)}
