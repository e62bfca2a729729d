"""Reads records as one viewer. SQLite builds each record's JSON, which the API sends on untouched."""

import json
import re
import sqlite3
from dataclasses import dataclass, field
from typing import Any

from crmguard_mockcrm.errors import CrmError, not_found
from crmguard_mockcrm.kinds import CONTACT, DEAL, Kind, money, timestamp
from crmguard_mockcrm.schema import STAGES
from crmguard_mockcrm.visibility import OWNERS, Viewer, visible

MAX_SEARCH_WORDS = 8
_SEARCHED = {
    "deal": "deals.name || ' ' || deals.kind || ' ' || deals.next_step",
    "account": "accounts.name || ' ' || accounts.city || ' ' || accounts.tax_id",
    "contact": "contacts.name || ' ' || contacts.email || ' ' || contacts.phone",
}


@dataclass
class Query:
    limit: int = 200
    cursor: str | None = None
    """The id after which the page starts. A search puts the rank in front: `rank:id`."""
    search: str | None = None
    only: str | None = None
    """One of the table's own fields, to send in place of the whole record."""
    conditions: list[str] = field(default_factory=list)
    parameters: dict[str, object] = field(default_factory=dict)

    def where(self, condition: str, value: object) -> None:
        """Add a condition with one `?`, unless its value is absent."""
        if value is not None:
            name = f"p{len(self.conditions)}"
            self.conditions.append(condition.replace("?", f":{name}"))
            self.parameters[name] = value


def get(db: sqlite3.Connection, viewer: Viewer, kind: Kind, record_id: int | str, *, deleted: bool = False) -> str:
    viewer.require("read", kind)
    row = db.execute(
        f"{_select(viewer, kind)} WHERE {kind.table}.id = :id AND {visible(viewer, kind)}"
        f" AND (:deleted OR {kind.alive})",
        viewer.parameters | {"id": record_id, "deleted": deleted},
    ).fetchone()
    if row is None:
        raise not_found(kind.name)
    record: str = row[0]
    return record


def page(db: sqlite3.Connection, viewer: Viewer, kind: Kind, query: Query) -> str:
    viewer.require("read", kind)
    key = f"{kind.table}.id"
    parameters = viewer.parameters | query.parameters | {"after": query.cursor or "", "limit": query.limit + 1}
    where = " AND ".join([visible(viewer, kind), kind.alive, *query.conditions])
    position, order, after = key, key, f"{key} > :after"
    if rank := _rank(kind, query.search, parameters):
        where += f" AND {rank} < 0"
        position, order = f"{rank} || ':' || {key}", f"{rank}, {key}"
        after = f"({rank}, {key}) > (:after_rank, CAST(:after AS INTEGER))"
        after_rank, _, parameters["after"] = (query.cursor or "0:0").partition(":")
        if not re.fullmatch(r"-?[0-9]{1,3}", after_rank):
            raise CrmError(400, "bad_cursor", "This cursor does not belong to a search.")
        parameters["after_rank"] = int(after_rank)
    count = f"SELECT count(*) FROM {kind.table} {kind.join} WHERE {where}"
    if query.cursor:
        where += f" AND {after}"
    select = _select_only(kind, query.only, position) if query.only else _select(viewer, kind, position)
    # The inner query picks the page, so that only its records are turned into JSON.
    rows = db.execute(
        f"{select} WHERE {key} IN"
        f" (SELECT {key} FROM {kind.table} {kind.join} WHERE {where} ORDER BY {order} LIMIT :limit) ORDER BY {order}",
        parameters,
    ).fetchall()
    next_cursor = str(rows[query.limit - 1][1]) if len(rows) > query.limit else None
    total = db.execute(count, parameters).fetchone()[0] if query.cursor or next_cursor else len(rows)
    items = ",".join(row[0] for row in rows[: query.limit])
    return f'{{"items":[{items}],"total":{total},"next_cursor":{json.dumps(next_cursor)}}}'


def require_owner(db: sqlite3.Connection, viewer: Viewer, kind: Kind, owner_id: str | None) -> None:
    """An owner who is misspelt or out of sight must not pass for one who owns nothing."""
    viewer.require("read", kind)
    if owner_id is None:
        return
    in_sight = f"SELECT 1 FROM users WHERE id = :owner AND id {OWNERS[viewer.level]}"
    if viewer.task is not None:
        in_sight = f"SELECT 1 FROM {kind.table} WHERE {kind.owner} = :owner AND {visible(viewer, kind)}"
    if db.execute(in_sight, viewer.parameters | {"owner": owner_id}).fetchone() is None:
        raise not_found("owner")


def owners_in_sight(db: sqlite3.Connection, viewer: Viewer) -> list[str] | None:
    """`None` stands for everybody."""
    if viewer.level == "all":
        return None
    return [row[0] for row in db.execute(f"SELECT id FROM users WHERE id {OWNERS[viewer.level]}", viewer.parameters)]


def pipeline(db: sqlite3.Connection, viewer: Viewer, owner_id: str) -> list[dict[str, Any]]:
    """Count and add up one owner's deals: every stage, in each currency that the owner has deals in."""
    require_owner(db, viewer, DEAL, owner_id)
    if viewer.task is not None:
        raise CrmError(403, "one_deal_only", "A token for one deal cannot add up a pipeline.")
    rows = db.execute(
        f"SELECT stage, count(*) AS count, {money('sum(amount)')} AS amount, currency FROM deals"
        f" WHERE owner_id = :owner AND {visible(viewer, DEAL)} AND NOT deleted GROUP BY currency, stage",
        viewer.parameters | {"owner": owner_id},
    )
    found = {(row["currency"], row["stage"]): dict(row) for row in rows}
    return [
        found.get((currency, stage), {"stage": stage, "count": 0, "amount": "0.00", "currency": currency})
        for currency in sorted({currency for currency, _ in found})
        for stage in STAGES
    ]


def history(db: sqlite3.Connection, viewer: Viewer, kind: Kind, record_id: int | str) -> list[dict[str, Any]]:
    """Each change to a record, oldest first. `version` is the one that the change made."""
    get(db, viewer, kind, record_id, deleted=True)
    rows = db.execute(
        f"SELECT version, action, account, on_behalf_of, {timestamp('at')} AS at, idempotency_key, old_values"
        " FROM history WHERE type = ? AND record_id = ? ORDER BY id",
        (kind.name, str(record_id)),
    )
    return [dict(row) | {"old_values": json.loads(row["old_values"])} for row in rows]


def version(db: sqlite3.Connection, viewer: Viewer, kind: Kind, record_id: int | str, wanted: int) -> dict[str, Any]:
    """The record as it was, rebuilt by walking its history backwards."""
    record: dict[str, Any] = json.loads(get(db, viewer, kind, record_id, deleted=True))
    if not 1 <= wanted <= record["version"]:
        raise not_found("version")
    for change in reversed(history(db, viewer, kind, record_id)):
        if change["version"] > wanted:
            record |= change["old_values"]
    return record


def contains(text: str, needle: str, value: str | None) -> str:
    """SQL for a literal match in any case. SQLite folds ASCII itself, far quicker than Python, row by row."""
    value = value or ""
    fold = "lower" if value.isascii() and "ss" not in value.lower() else "casefold"  # STRASSE is Straße
    return f"instr({fold}({text}), {fold}({needle})) > 0"


def _select(viewer: Viewer, kind: Kind, also: str = "NULL") -> str:
    if kind is not DEAL:
        return f"SELECT {kind.json}, {also} FROM {kind.table} {kind.join}"
    # A deal comes with its buyer's details, for a viewer who could read that contact anyway.
    buyer = visible(viewer, CONTACT) if viewer.may("read", CONTACT) else "0"
    return (
        f"SELECT iif(custom_fields IS NULL, {kind.json}, json_patch({kind.json}, custom_fields)), {also} FROM deals"
        f" LEFT JOIN accounts ON accounts.id = deals.account_id AND {buyer}"
        " LEFT JOIN contacts ON contacts.id = deals.contact_id AND contacts.account_id = accounts.id"
        " AND NOT contacts.deleted"
    )


def _select_only(kind: Kind, name: str, also: str) -> str:
    identity = f"'id', {kind.table}.id, 'object', '{kind.name}', 'version', {kind.table}.version"
    return f"SELECT json_object({identity}, '{name}', {kind.fields[name]}), {also} FROM {kind.table} {kind.join}"


def _rank(kind: Kind, search: str | None, parameters: dict[str, object]) -> str | None:
    """A loose search, as vendors offer it: any word may match, and a matching id comes first. Lower is better."""
    words = (search or "").casefold().split()[:MAX_SEARCH_WORDS]
    parameters.update({f"word{n}": word for n, word in enumerate(words)})
    hits = [
        f"({contains(_SEARCHED[kind.name], f':word{n}', word)}) + 10 * ({kind.table}.id = :word{n})"
        for n, word in enumerate(words)
    ]
    return f"-({' + '.join(hits)})" if hits else None
