"""Changes records as one viewer. A change, its history and its idempotency key commit together."""

import json
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from crmguard_mockcrm import reading
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import DEAL, KINDS, USER, Kind
from crmguard_mockcrm.visibility import SCOPES, Viewer

Record = dict[str, Any]


@dataclass(frozen=True)
class Writer:
    db: sqlite3.Connection
    viewer: Viewer
    idempotency_key: str | None
    request: str
    """A digest of the request, so that one key cannot stand for two different writes."""

    def once(self, kind: Kind, change: Callable[[], Record]) -> tuple[Record, bool]:
        """Run `change` in one transaction, unless its key was applied before. The flag says that it was."""
        self.viewer.require("write", kind)
        actor = f"{self.viewer.account or ''}/{self.viewer.person}"
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            if earlier := applied(self.db, self.idempotency_key):
                if (earlier["actor"], earlier["request"]) != (actor, self.request):
                    raise CrmError(422, "idempotency_key_reused", "This key was used for another request.")
                return self._as_written(earlier), True
            record = change()
            if self.idempotency_key:
                self.db.execute(
                    "INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?, ?, strftime('%s'))",
                    (self.idempotency_key, actor, self.request, record["object"], record["id"], record["version"]),
                )
        return record, False

    def current(self, kind: Kind, record_id: int | str, expected_version: int | None = None) -> Record:
        """The record that is about to be written, which must be visible and at the version that the caller saw."""
        record: Record = json.loads(reading.get(self.db, self.viewer, kind, record_id))
        if expected_version not in (None, record["version"]):
            raise CrmError(409, "version_conflict", f"The {kind.name} is now at version {record['version']}.")
        return record

    def create(self, kind: Kind, values: Record) -> Record:
        now = int(time.time())
        values = values | {"created_at": now, "updated_at": now}
        row = self.db.execute(
            f"INSERT INTO {kind.table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
            list(values.values()),
        )
        record = self.current(kind, row.lastrowid or 0)
        self._remember(record, "create", {})
        return record

    def update(self, record: Record, values: Record, action: str = "update") -> Record:
        kind = KINDS[record["object"]]
        if kind is DEAL and self._already_holds(kind, record["id"], values):
            # A new version would void approvals and undos for nothing. The history still accounts for the write.
            self._remember(record, "no_change", {name: record[name] for name in values if name in record})
            return record
        assignments = "".join(f"{name} = ?, " for name in values)
        self.db.execute(
            f"UPDATE {kind.table} SET {assignments} updated_at = strftime('%s'), version = version + 1 WHERE id = ?",
            [*values.values(), record["id"]],
        )
        try:
            changed: Record = json.loads(reading.get(self.db, self.viewer, kind, record["id"], deleted=True))
        except CrmError:  # handed to an owner whose rows this viewer cannot see
            changed = receipt(kind.name, record["id"], record["version"] + 1)
        names = [*values, "updated_at", "version"]
        if "custom_fields" in values:
            names += [name for name in record | changed if name.startswith("x_")]
        old_values = {name: record.get(name) for name in names if name in record or name in changed}
        self._remember(changed, action, old_values)
        return changed

    def delete(self, record: Record, action: str = "delete") -> Record:
        return self.update(record, {"deleted": 1}, action)

    def follow_merge(self, drop: Record, keep: Record) -> None:
        """Point every deal at the kept contact: the CRM's own bookkeeping, whoever owns those deals."""
        system = replace(self, viewer=replace(self.viewer, level="all", scopes=SCOPES, task=None))
        deals = self.db.execute(
            "SELECT id FROM deals WHERE account_id = ? AND contact_id = ? AND NOT deleted",
            (drop["account_id"], drop["id"]),
        )
        for (deal_id,) in deals.fetchall():
            system.update(system.current(DEAL, deal_id), {"contact_id": keep["id"]}, "merge")

    def _already_holds(self, kind: Kind, record_id: int | str, values: Record) -> bool:
        same = "".join(f" AND {name} IS ?" for name in values)
        found = self.db.execute(f"SELECT 1 FROM {kind.table} WHERE id = ?{same}", [record_id, *values.values()])
        return found.fetchone() is not None

    def _as_written(self, earlier: sqlite3.Row) -> Record:
        try:
            return reading.version(
                self.db, self.viewer, KINDS[earlier["type"]], earlier["record_id"], earlier["version"]
            )
        except CrmError:
            return receipt(earlier["type"], earlier["record_id"], earlier["version"])

    def _remember(self, record: Record, action: str, old_values: Record) -> None:
        self.db.execute(
            "INSERT INTO history (type, record_id, version, action, old_values, account, on_behalf_of, at,"
            " idempotency_key) VALUES (?, ?, ?, ?, ?, ?, ?, strftime('%s'), ?)",
            (
                *(record["object"], record["id"], record["version"], action, json.dumps(old_values)),
                *(self.viewer.account, self.viewer.person, self.idempotency_key),
            ),
        )


def applied(db: sqlite3.Connection, key: str | None) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute("SELECT * FROM idempotency_keys WHERE id = ?", (key,)).fetchone()
    return row


def receipt(kind: str, record_id: int | str, version: int) -> Record:
    return {"id": record_id if kind == USER.name else int(record_id), "object": kind, "version": version}
