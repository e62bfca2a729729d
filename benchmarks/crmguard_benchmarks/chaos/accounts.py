"""The three accounts of a run. Each comes from its own source, and none from another."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_mockcrm import reading
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.kinds import KINDS
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.evidence.verify import Verification
from crmguard_simulator.history import INVESTIGATOR


@dataclass
class Write:
    """One line of the CRM's history."""

    key: str | None
    person: str
    action: str
    record: RecordRef
    value: str | None
    gated: bool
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
        return [_write(db, row) for row in db.execute("SELECT * FROM history ORDER BY id").fetchall()]


def _write(db: sqlite3.Connection, row: sqlite3.Row) -> Write:
    record: RecordRef = {"type": row["type"], "id": int(row["record_id"]), "version": row["version"]}
    after = reading.version(db, INVESTIGATOR, KINDS[record["type"]], record["id"], row["version"])
    changed = json.loads(row["old_values"]).keys() - {"updated_at", "version"}
    values = [after["body"]] if row["action"] == "create" else [after.get(name) for name in changed]
    value = values[0] if row["action"] != "delete" else None
    gated = record["type"] == "email" or value in ("won", "lost")
    key = row["idempotency_key"] and row["idempotency_key"].partition(".")[0]  # see `weakened/keyless.py`
    return Write(key, row["on_behalf_of"], row["action"], record, value, gated)
