"""The only file that knows the mock CRM's paths, parameters and errors."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from crmguard_server import (
    UNKNOWN_OWNER,
    AccessDenied,
    AccessRevoked,
    Answer,
    BadReply,
    Capabilities,
    Connector,
    Embedded,
    NotFound,
    Operation,
    Page,
    Question,
    Record,
    RecordChanged,
    Refusal,
    Report,
    Sight,
    Window,
    Written,
)

WRITES = {
    "update_deal": ("PATCH", "/deals/{}"),
    "add_note": ("POST", "/deals/{}/notes"),
    "delete_note": ("DELETE", "/notes/{}"),
    "merge_contacts": ("POST", "/contacts/{}/merge"),
    "send_email": ("POST", "/contacts/{}/emails"),
}
QUESTIONS_AT_ONCE = 1_000
NOTES = "notes that the new owner will read"
NOTE_IDS = "note numbers"
MAX_NOTES, MAX_NOTE_CHARACTERS = 1_000, 500_000


class MockCrm(Connector):
    record_types = ("deal", "note", "account", "contact", "user")
    embedded: ClassVar = {
        "deal": [Embedded("contact", "contact_id", {f"contact_{name}": name for name in ("name", "email", "phone")})],
        "contact": [Embedded("account", "account_id", {"account_name": "name"})],
    }
    person_type = "contact"
    capabilities = Capabilities(
        visibility=True,
        read_only_credential=True,
        totals=True,
        conditional_writes=True,
        idempotency_keys=True,
        approval_rule=True,
        history=True,
    )

    async def get(self, record_type: str, record_id: int | str) -> Record:
        answer = await self.request("GET", f"/{record_type}s/{quote(str(record_id), safe='')}")
        return _record(answer.body)

    async def page(self, record_type: str, window: Window, **filters: Any) -> Page:
        """The filter `below` is the path of the record that the list belongs to, such as `/deals/4821`."""
        path = f"{filters.pop('below', '')}/{record_type}s"
        asked = filters | {"limit": window.limit, "cursor": window.after, "only": window.only}
        answer = await self.request(
            "GET", path, params={name: each for name, each in asked.items() if each is not None}
        )
        match answer.body:
            case {"items": list(items), "total": int(total), "next_cursor": cursor}:
                return Page([_record(item) for item in items], total, cursor is not None, filters.get("owner_id"))
        raise BadReply

    async def pipeline(self, owner_id: str) -> Report:
        answer = await self.request("GET", "/reports/pipeline", params={"owner_id": owner_id})
        return Report(answer.body, owners=[owner_id], only_sums=True)

    async def deals_of_contact(self, contact_id: int | str) -> list[int]:
        match (await self.request("GET", f"/contacts/{contact_id}/deals")).body:
            case {"deal_ids": list(numbers)}:
                return numbers
        raise BadReply

    async def write(self, operation: Operation, key: str) -> Written:
        first, *others = operation.touched
        method, path = WRITES[operation.action]
        body: dict[str, object] = {"version": first.version, **operation.values}
        for dropped in others:
            body |= {"drop_id": dropped.id, "drop_version": dropped.version}
        answer = await self.request(method, path.format(first.id), {"Idempotency-Key": key}, json=body)
        return Written(_record(answer.body), replayed="Idempotent-Replayed" in answer.headers)

    async def obstacle(self, operation: Operation) -> str | None:
        if "owner_id" not in operation.values:
            return None
        new_owner = await self.find("user", operation.values["owner_id"])
        if not (new_owner and new_owner.fields["enabled"]):
            return "owner_id must be somebody from colleague_list."
        if NOTES in operation.about:  # a note leaves its deal's version alone
            now = await self.notes_for_review(operation.touched[0].id)
            if now[NOTES] != operation.about[NOTES]:
                return "The deal's notes have changed. Try again."
        return None

    async def notes_for_review(self, deal_id: int | str) -> dict[str, str]:
        notes = await self.page("note", Window(MAX_NOTES), below=f"/deals/{deal_id}")
        text = "\n".join(f"{each.fields['author_id']}: {each.fields['body']}" for each in notes.records)
        if notes.more or len(text) > MAX_NOTE_CHARACTERS:
            raise Refusal("result_too_large", "Nobody could review this deal's notes. A person must hand it over.")
        return {NOTE_IDS: ", ".join(str(each.id) for each in notes.records) or "none", NOTES: text or "none"}

    async def as_it_was(self, record_type: str, record_id: int | str, version: int | str) -> Record:
        path = f"/{record_type}s/{quote(str(record_id), safe='')}/versions/{quote(str(version), safe='')}"
        return _record((await self.request("GET", path)).body)

    async def confirm_access(self) -> None:
        """The CRM checks the person and the flow on every request, so any request will do."""
        await self.find("user", self.caller.person)

    async def applied(self, key: str) -> Record | None:
        match await self._check("GET", f"/checks/idempotency-keys/{key}"):
            case {"applied": bool(applied), "record": record}:
                return _record(record) if applied else None
        raise BadReply

    async def sight(self, person: str) -> Sight:
        match await self._check("GET", "/checks/sight", params={"person": person}):
            case {"owners": None}:
                return Sight(everybody=True)
            case {"owners": list(owners)}:
                return Sight(frozenset(owners))
        raise BadReply

    async def may_approve(self, person: str, questions: Sequence[Question]) -> list[bool]:
        asked = [
            {"operation_class": kind, "records": [{"type": each.type, "id": each.id} for each in operation.touched]}
            for kind, operation in questions
        ]
        return await self._check_each("/checks/approvals", {"person": person}, "questions", asked, "allowed")

    async def still_fit(self, asked: Sequence[tuple[str, Operation]]) -> list[bool]:
        plans = [_plan(person, operation) for person, operation in asked]
        return await self._check_each("/checks/plans", {}, "plans", plans, "fit")

    async def token(self) -> str:
        return await self.credentials.for_caller(self.caller)

    async def request(self, method: str, path: str, headers: dict[str, str] | None = None, **request: Any) -> Answer:
        """Ask as the caller."""
        headers = {"Authorization": f"Bearer {await self.token()}", **(headers or {})}
        answer = await self.ask(method, self.settings.crm_url + path, headers, **request)
        if answer.status == 401:
            raise await self.credentials.why_refused(self.caller)
        if answer.status >= 300:
            raise _refusal(answer)
        return answer

    async def _check_each(self, path: str, body: dict[str, Any], name: str, items: list[Any], reply: str) -> list[Any]:
        """Sends the items under one name, a batch at a time, and gathers the answers from under another."""
        gathered: list[Any] = []
        for start in range(0, len(items), QUESTIONS_AT_ONCE):
            batch = items[start : start + QUESTIONS_AT_ONCE]
            answers = (await self._check("POST", path, json=body | {name: batch})).get(reply)
            if not isinstance(answers, list):
                raise BadReply
            gathered += answers
        return gathered

    async def _check(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        """Ask as the server. The CRM may hear of a withdrawn key first, so a refused token is fetched afresh once."""
        for afresh in (False, True):
            headers = {"Authorization": f"Bearer {await self.credentials.for_server(afresh=afresh)}"}
            answer = await self.ask(method, self.settings.crm_url + path, headers, **request)
            if answer.status < 300:
                return answer.body
            if answer.status != 401:
                raise _refusal(answer)
        raise await self.credentials.why_refused(None)


def _plan(person: str, operation: Operation) -> dict[str, Any]:
    """What must still be so: the people enabled, the records unchanged, and the notes those that were reviewed."""
    records: list[dict[str, Any]] = [
        {"type": each.type, "id": each.id, "version": each.version}
        | ({} if each.owner == UNKNOWN_OWNER else {"owner_id": each.owner})
        for each in operation.touched
    ]
    if NOTE_IDS in operation.about:
        records[0]["note_ids"] = [int(number) for number in re.findall("[0-9]+", operation.about[NOTE_IDS])]
    return {"people": [person, operation.values.get("owner_id", person)], "records": records}


def _refusal(answer: Answer) -> Refusal:
    match answer.body.get("error"):
        case "not_found":
            return NotFound()
        case "version_conflict":
            return RecordChanged()
        case "person_disabled":
            return AccessRevoked()
        case "account_disabled":
            return AccessRevoked("This flow's account has been disabled. Stop, and tell the person.")
        case "one_deal_only":
            return AccessDenied("This token reaches one deal only, so the answer is not known. Say so.")
    if answer.status == 404:
        return NotFound()
    return AccessDenied() if answer.status == 403 else BadReply()


def _record(fields: Any) -> Record:
    if isinstance(fields, dict):  # not `match`, which takes five times as long for each row
        record_type, record_id, version = fields.get("object"), fields.get("id"), fields.get("version")
        if isinstance(record_type, str) and isinstance(record_id, (int, str)) and isinstance(version, int):
            owner = None if record_type == "user" else str(fields.get("owner_id") or UNKNOWN_OWNER)
            return Record(record_type, record_id, version, fields, owner)
    raise BadReply
