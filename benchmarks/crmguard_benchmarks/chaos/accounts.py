"""The three accounts of a run. Each comes from its own source, and none from another."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter

from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_mockcrm import reading
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.schema import OperationClass
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.evidence.verify import Verification
from crmguard_simulator.mock_history import INVESTIGATOR


@dataclass
class Write:
    """One line of the CRM's history, or all the lines of one merge."""

    key: str | None
    person: str
    action: str
    record: RecordRef
    value: str | None
    """For a merge, the id of the contact that went."""
    gated_as: OperationClass | None
    """By what it did, whatever the server says of it."""


@dataclass
class Kill:
    service: str
    moment: str
    at: float


@dataclass
class Accounts:
    attempts: list[Attempt]
    writes: list[Write]
    entries: list[Entry]
    chain: Verification
    kills: list[Kill]
    spoilt: dict[str, dict[str, int]]
    """Requests to the CRM and to the issuer that met each trouble."""
    healed_at: float


ACCOUNTS = TypeAdapter(Accounts)


def writes_in(crm_database: Path) -> list[Write]:
    with closing(connect(crm_database)) as db:
        history = db.execute("SELECT * FROM history ORDER BY id").fetchall()
        return [_write(db, list(lines)) for _, lines in groupby(history, _transaction)]


def _transaction(line: sqlite3.Row) -> object:
    """A merge has a line for the contact that goes, one for each deal that moves, and last the contact that stays."""
    return line["idempotency_key"] if line["action"] == "merge" else line["id"]


def _write(db: sqlite3.Connection, lines: list[sqlite3.Row]) -> Write:
    first, last = lines[0], lines[-1]
    record: RecordRef = {"type": last["type"], "id": int(last["record_id"]), "version": last["version"]}
    value = first["record_id"] if last["action"] == "merge" else _value(db, last)
    key = last["idempotency_key"] and last["idempotency_key"].partition(".")[0]  # see `weakened/keyless.py`
    return Write(key, last["on_behalf_of"], last["action"], record, value, _gated_as(last, value))


def _value(db: sqlite3.Connection, line: sqlite3.Row) -> str | None:
    after = reading.version(db, INVESTIGATOR, KINDS[line["type"]], int(line["record_id"]), line["version"])
    changed = json.loads(line["old_values"]).keys() - {"updated_at", "version"}
    values = [after["body"]] if line["action"] == "create" else [after.get(name) for name in changed]
    return values[0] if line["action"] != "delete" else None


def _gated_as(line: sqlite3.Row, value: str | None) -> OperationClass | None:
    if line["action"] == "merge":
        return "merge"
    if line["type"] == "email":
        return "email"
    if "owner_id" in json.loads(line["old_values"]):
        return "reassign"
    return "close" if value in ("won", "lost") else None
