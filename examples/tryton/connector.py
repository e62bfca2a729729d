"""All that crmguard knows of Tryton. It speaks Tryton's REST API, with a key for each person."""

import json
import os
from base64 import urlsafe_b64encode
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import TTLCache

import crmguard_server as guard
from crmguard_server import Operation, Page, Record, Sight, Window, Written

OPPORTUNITY, NOTE = "opportunity", "note"
MODELS = {OPPORTUNITY: "sale.opportunity", NOTE: "ir.note"}
FIELDS = {
    OPPORTUNITY: ["description", "party.name", "state", "amount", "currency.code", "end_date", "employee"],
    NOTE: ["message", "resource", "create_uid.login"],
}
BUTTONS = {"lost": "lost", "cancelled": "cancel"}
SERVICE = "crmguard"
"""The account that answers the server's own questions. It can read opportunities, and cannot change them."""
NOBODY = "nobody"
"""The owner of a lead that has not been given to an employee."""
ROWS_AT_ONCE = 200
STAFF_SECONDS = 2
"""How long reads rely on the list of users, and so how long a user who was deactivated can still read."""


class Staff(NamedTuple):
    active: set[str]
    employees: dict[str, int]

    def owner(self, employee: int | None) -> str:
        for login, each in self.employees.items():
            if each == employee:
                return login
        return f"employee-{employee}" if employee else NOBODY


_recent_staff: TTLCache[str, Staff] = TTLCache(maxsize=8, ttl=STAFF_SECONDS)


class Tryton(guard.Connector):
    record_types = (OPPORTUNITY, NOTE)
    # A key has no scopes, REST ignores versions, and Tryton has neither idempotency keys nor a rule on approvers.
    capabilities = guard.Capabilities(visibility=True, totals=True, history=True)

    async def get(self, record_type: str, record_id: int | str) -> Record:
        staff = await self._staff_with(self.caller.person)
        row = await self._rest(self.caller.person, "GET", path_of(record_type, record_id), asked_of(record_type))
        if record_type == OPPORTUNITY:
            return as_record(OPPORTUNITY, row, staff.owner(row["employee"]))
        model, parent = row["resource"].split(",")
        if model != MODELS[OPPORTUNITY]:
            raise guard.NotFound
        return as_record(NOTE, row, (await self.get(OPPORTUNITY, int(parent))).owner)

    async def as_it_was(self, record_type: str, record_id: int | str, version: int | str) -> Record:
        """Tryton keeps no history of notes, so a note is found only while it is unchanged."""
        moment = datetime.fromisoformat(str(version))
        parts = ("year", "month", "day", "hour", "minute", "second", "microsecond")
        context = {"_datetime": {"__class__": "datetime"} | {part: getattr(moment, part) for part in parts}}
        # The service reads it, because the log must still be provable when the reader has left the company.
        row = await self._rest(SERVICE, "GET", path_of(record_type, record_id), asked_of(record_type), context=context)
        record = as_record(record_type, row, (await self._staff()).owner(row.get("employee")))
        if record.version != version:
            raise guard.NotFound
        return record

    async def page(self, record_type: str, window: Window, **filters: Any) -> Page:
        person, staff = self.caller.person, await self._staff_with(self.caller.person)
        domain: list[Any]
        if record_type == NOTE:
            owner = (await self.get(OPPORTUNITY, filters["opportunity_id"])).owner
            domain = [["resource", "=", f"sale.opportunity,{filters['opportunity_id']}"]]
        else:
            owner = filters["owner"]
            if owner not in staff.employees and owner != NOBODY:
                raise guard.NotFound
            domain = [["employee", "=", staff.employees.get(owner)]]
            domain += [["state", "=", filters["state"]]] if filters.get("state") else []

        # The count in Content-Range stops early, and search_count does not.
        total = await self._rest(person, "POST", f"{MODELS[record_type]}/search_count", body={"domain": domain})
        if not total and owner and not (await self.sight(person)).covers([owner]):
            raise guard.NotFound
        domain.append(["id", ">", int(window.after or 0)])
        rows = await self._search(person, MODELS[record_type], domain, asked_of(record_type), window.limit + 1)
        records = [as_record(record_type, row, owner) for row in rows[: window.limit]]
        return Page(records, total=total, more=len(rows) > window.limit, owner=owner)

    async def sight(self, person: str) -> Sight:
        """Tryton's row rules decide: this asks, as that person, for the rows of owners who are not known yet."""
        staff = await self._staff_with(person, fresh=True)
        seen: set[int | None] = set()
        while True:
            domain: list[Any] = [["employee", "!=", None]] if None in seen else []
            domain.append(["OR", ["employee", "=", None], ["employee", "not in", [each for each in seen if each]]])
            rows = await self._search(person, MODELS[OPPORTUNITY], domain, ["employee"], ROWS_AT_ONCE)
            seen.update(row["employee"] for row in rows)
            if len(rows) < ROWS_AT_ONCE:
                return Sight({person, *map(staff.owner, seen)})

    async def confirm_access(self) -> None:
        await self._staff_with(self.caller.person, fresh=True)

    async def write(self, operation: Operation, key: str) -> Written:
        """Each write is one request, and so one transaction in Tryton: none can be left half made."""
        try:
            await self.confirm_access()
        except (guard.Unavailable, guard.BadReply):
            raise guard.Unavailable(sent=False) from None  # only a read has been sent so far
        person, [touched] = self.caller.person, operation.touched
        match operation.action:
            case "add_note":
                message = f"{operation.values['message']}\n\n{last_line(key)}"
                note = {"resource": f"sale.opportunity,{touched.id}", "message": message}
                row = await self._rest(person, "POST", MODELS[NOTE], asked_of(NOTE), body=note)
                return Written(as_record(NOTE, row, touched.owner))
            case "delete_note":  # REST's DELETE looks a note up by its id alone, which only administrators may do
                parent = path_of(OPPORTUNITY, operation.values["opportunity_id"])
                values = {"notes": [["delete", [touched.id]]]}
                await self._rest(person, "POST", f"{parent}/write", ["id"], body={"values": values})
                return Written(Record(NOTE, touched.id, "deleted", {}, touched.owner))
            case "close":  # Tryton refuses the button if somebody has closed it meanwhile
                button = f"{path_of(OPPORTUNITY, touched.id)}/{BUTTONS[operation.values['state']]}"
                row = await self._rest(person, "POST", button, asked_of(OPPORTUNITY), body={})
                return Written(as_record(OPPORTUNITY, row, touched.owner))
        raise ValueError(f"Tryton has no action {operation.action!r}")

    async def find_out(self, operation: Operation, key: str) -> Record | None:
        """Only the key is proof. A closed opportunity or a missing note could be somebody's work by hand."""
        if operation.action != "add_note":
            return None
        [touched] = operation.touched
        domain = [["resource", "=", f"sale.opportunity,{touched.id}"], ["message", "like", f"%{last_line(key)}"]]
        rows = await self._search(SERVICE, MODELS[NOTE], domain, asked_of(NOTE), limit=1)
        return as_record(NOTE, rows[0], touched.owner) if rows else None

    async def _staff_with(self, person: str, *, fresh: bool = False) -> Staff:
        """Tryton goes on accepting the key of a user who was deactivated, so the connector has to look."""
        staff = await self._staff(fresh=fresh)
        if person not in staff.active or person not in rest_keys() or person == SERVICE:
            raise guard.AccessRevoked
        return staff

    async def _staff(self, *, fresh: bool = False) -> Staff:
        if not fresh and (staff := _recent_staff.get(self.settings.crm_url)):
            return staff
        everybody = [["active", "in", [True, False]]]
        users = await self._search(SERVICE, "res.user", everybody, ["login", "active", "employee"], limit=None)
        staff = _recent_staff[self.settings.crm_url] = Staff(
            active={user["login"] for user in users if user["active"]},
            employees={user["login"]: user["employee"] for user in users if user["employee"]},
        )
        return staff

    async def _search(self, login: str, model: str, domain: list[Any], fields: list[str], limit: int | None) -> Any:
        query = {"d": encoded(domain), "o": encoded([["id", "ASC"]])} | ({"s": str(limit)} if limit else {})
        return await self._rest(login, "GET", model, fields, query)

    async def _rest(
        self,
        login: str,
        method: str,
        path: str,
        fields: list[str] | None = None,
        query: dict[str, str] | None = None,
        body: dict[str, Any] | None = None,
        context: dict[str, Any] | None = None,
    ) -> Any:
        headers = {"Authorization": f"Bearer {rest_keys()[login]}"}
        if context:
            headers["X-Tryton-Context"] = encoded(context)
        parameters = [("f", field) for field in fields or []] + list((query or {}).items())
        url = f"{self.settings.crm_url}/rest/model/{path}"
        answer = await self.ask(method, url, headers, params=parameters, json=body)
        if answer.status == 404:
            raise guard.NotFound
        if answer.status in (400, 401, 403):  # with each of these, Tryton has rolled the transaction back
            raise guard.AccessDenied("Tryton refuses this. Tell the person, and do not try again.")
        if answer.status != 200:
            raise guard.BadReply
        return answer.json


@cache
def rest_keys() -> dict[str, str]:
    """From each login to its key, in the JSON file that TRYTON_KEYS names."""
    return dict(json.loads(Path(os.environ["TRYTON_KEYS"]).read_bytes()))


def path_of(record_type: str, record_id: int | str) -> str:
    if not str(record_id).isdecimal():
        raise guard.NotFound
    return f"{MODELS[record_type]}/{int(record_id)}"


def asked_of(record_type: str) -> list[str]:
    return [*FIELDS[record_type], "create_date", "write_date"]


def encoded(value: object) -> str:
    return urlsafe_b64encode(json.dumps(value).encode()).decode()


def last_line(key: str) -> str:
    """It follows the agent's text, so no other note by an agent can end with this key."""
    return f"[crmguard {key}]"


def as_record(record_type: str, row: dict[str, Any], owner: str | None) -> Record:
    fields = {name: plain(value) for name, value in row.items()}
    if record_type == OPPORTUNITY:
        fields |= {"customer": row["party"] and row["party"]["name"], "currency": row["currency"]["code"]}
    else:
        fields |= {"author": row["create_uid"]["login"], "created_at": fields["create_date"][:19] + "Z"}
    return Record(record_type, row["id"], fields["write_date"] or fields["create_date"], fields, owner)


def plain(value: Any) -> Any:
    """Tryton sends amounts, days and moments as objects. Its moments are in UTC."""
    if not isinstance(value, dict):
        return value
    parts = {name: part for name, part in value.items() if name != "__class__"}
    match value.get("__class__"):
        case "Decimal":
            return parts["decimal"]
        case "date":
            return date(**parts).isoformat()
        case "datetime":
            return datetime(**parts).isoformat(timespec="microseconds")  # noqa: DTZ001  # as Tryton has it
    return value
