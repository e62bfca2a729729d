"""The CRM adapter: the only file that knows the vendor's paths, parameters and errors. A real CRM plugs in here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp

from crmguard_server.credentials import Credential, RenewedToken, why_refused
from crmguard_server.records import UNKNOWN_OWNER, Page, Record, Report, Sight, Window
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller
from crmguard_server.upstream import Answer, Unreachable, ask
from crmguard_server.writes.operation import Operation, Touched
from crmguard_server.writes.states import Proposal

# The CRM's own error texts are never passed on: they could quote a record.
_REFUSALS = {
    "not_found": ("not_found", "No such record or owner is visible to you. Check it, or look it up with a list tool."),
    "one_deal_only": ("access_denied", "This token reaches one deal only, so the answer is not known. Say so."),
    "account_disabled": ("access_revoked", "This flow's account has been disabled. Stop, and tell the person."),
    "person_disabled": ("access_revoked", "This person's access has been withdrawn. Stop, and tell them."),
}
_FORBIDDEN = ("access_denied", "The CRM does not let this server's token do that. Do not try again.")

_WRITES = {
    "update_deal": ("PATCH", "/deals/{}"),
    "add_note": ("POST", "/deals/{}/notes"),
    "delete_note": ("DELETE", "/notes/{}"),
    "merge_contacts": ("POST", "/contacts/{}/merge"),
    "send_email": ("POST", "/contacts/{}/emails"),
}
QUESTIONS_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Crm:
    """The CRM as one caller sees it."""

    http: aiohttp.ClientSession
    url: str
    credential: Credential
    caller: Caller
    trace: dict[str, str]

    async def get(self, record_type: str, record_id: int | str) -> Record:
        return _record((await self.request("GET", f"/{record_type}s/{record_id}")).body)

    async def find(self, record_type: str, record_id: int | str) -> Record | None:
        try:
            return await self.get(record_type, record_id)
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            return None

    async def is_colleague(self, login: str) -> bool:
        user = await self.find("user", login)
        return bool(user and user.fields["enabled"])

    async def confirm_access(self) -> None:
        """Raises `access_revoked` if the person or the flow has been disabled."""
        await self.find("user", self.caller.person)

    async def is_possible(self, operation: Operation) -> bool:
        """Whether what the operation needs, besides the records that it touches, is still there."""
        new_owner = operation.values.get("owner_id")
        return new_owner is None or await self.is_colleague(new_owner)

    async def deals(self, window: Window, **filters: str | int | None) -> Page:
        return await self.page("/deals", window, **filters)

    async def notes(self, window: Window, deal_id: int) -> Page:
        return await self.page(f"/deals/{deal_id}/notes", window)

    async def deal_contacts(self, window: Window, deal_id: int) -> Page:
        return await self.page(f"/deals/{deal_id}/contacts", window)

    async def accounts(self, window: Window, owner_id: str | None) -> Page:
        return await self.page("/accounts", window, owner_id=owner_id)

    async def duplicate_contacts(self, window: Window, account_id: int) -> Page:
        return await self.page(f"/accounts/{account_id}/contacts", window, duplicates="true")

    async def colleagues(self, window: Window) -> Page:
        return await self.page("/users", window)

    async def pipeline(self, owner_id: str) -> Report:
        answer = await self.request("GET", "/reports/pipeline", params={"owner_id": owner_id})
        return Report(answer.body, owners=[owner_id])

    async def write(self, operation: Operation, key: str) -> tuple[Touched, bool]:
        """The record that was written, and whether the CRM had seen this key before.

        The CRM must check the key first and the versions second, in the transaction that makes the change.
        """
        first, *others = operation.touched
        method, path = _WRITES[operation.action]
        body: dict[str, object] = {"version": first.version, **operation.values}
        for dropped in others:
            body |= {"drop_id": dropped.id, "drop_version": dropped.version}
        answer = await self.request(method, path.format(first.id), {"Idempotency-Key": key}, json=body)
        return Touched.of(_record(answer.body)), "Idempotent-Replayed" in answer.headers

    async def page(self, path: str, window: Window, **filters: str | int | None) -> Page:
        asked = filters | {"limit": window.limit, "cursor": window.after, "only": window.only}
        answer = await self.request(
            "GET", path, params={name: each for name, each in asked.items() if each is not None}
        )
        match answer.body:
            case {"items": list(items), "total": int(total), "next_cursor": cursor}:
                owner = str(filters["owner_id"]) if filters.get("owner_id") else None
                return Page([_record(item) for item in items], total, cursor is not None, owner)
        raise bad_reply()

    async def request(self, method: str, path: str, headers: dict[str, str] | None = None, **request: Any) -> Answer:
        token = await self.credential(self.caller)
        return await _send(
            self.http, method, self.url + path, token, self.caller, self.trace | (headers or {}), **request
        )


@dataclass(frozen=True)
class Checks:
    """The questions that a server may ask on its own credentials."""

    http: aiohttp.ClientSession
    url: str
    token: RenewedToken

    async def applied(self, key: str) -> Touched | None:
        match await self._ask("GET", f"/checks/idempotency-keys/{key}"):
            case {"applied": bool(applied), "record": record}:
                return Touched.of(_record(record)) if applied else None
        raise bad_reply()

    async def sight(self, person: str) -> Sight:
        """Raises `access_revoked` for a person who has been disabled."""
        match await self._ask("GET", "/checks/sight", params={"person": person}):
            case {"owners": None}:
                return Sight(frozenset(), everybody=True)
            case {"owners": list(owners)}:
                return Sight(frozenset(owners))
        raise bad_reply()

    async def may_approve(self, person: str, proposals: Sequence[Proposal]) -> list[bool]:
        questions = [
            {
                "operation_class": proposal.operation_class,
                "records": [each.model_dump(include={"type", "id"}) for each in proposal.operation.touched],
            }
            for proposal in proposals
        ]
        allowed: list[bool] = []
        for start in range(0, len(questions), QUESTIONS_AT_ONCE):
            asked = {"person": person, "questions": questions[start : start + QUESTIONS_AT_ONCE]}
            answers = (await self._ask("POST", "/checks/approvals", json=asked)).get("allowed")
            allowed += answers if isinstance(answers, list) else []
        if len(allowed) != len(questions) or not all(isinstance(answer, bool) for answer in allowed):
            raise bad_reply()
        return allowed

    async def _ask(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        try:
            return await self._ask_once(method, path, **request)
        except Refusal as refusal:
            if refusal.code != "access_denied":
                raise
        self.token.forget()  # the CRM may have heard of a withdrawn key before this server
        return await self._ask_once(method, path, **request)

    async def _ask_once(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        token = await self.token.get()
        if token is None:
            raise await why_refused(None, "issuer")
        return (await _send(self.http, method, self.url + path, token, None, {}, **request)).body


async def _send(
    http: aiohttp.ClientSession,
    method: str,
    url: str,
    token: str,
    caller: Caller | None,
    headers: dict[str, str],
    **request: Any,
) -> Answer:
    try:
        answer = await ask(http, method, url, headers=headers | {"Authorization": f"Bearer {token}"}, **request)
    except Unreachable:
        message = "The CRM is not answering. Try the same call again in a few seconds."
        raise Refusal("crm_unavailable", message, stopped_at="crm", retry_after=5) from None
    if answer.status == 401:
        raise await why_refused(caller, "crm")
    if answer.status < 300:
        return answer
    if answer.body.get("error") == "version_conflict":
        raise record_changed("crm")
    known = _REFUSALS.get(str(answer.body.get("error")), _FORBIDDEN if answer.status == 403 else None)
    raise Refusal(*known, stopped_at="crm") if known else bad_reply()


def _record(fields: Any) -> Record:
    if isinstance(fields, dict):  # not `match`, which takes five times as long for each row
        record_type, record_id, version = fields.get("object"), fields.get("id"), fields.get("version")
        if isinstance(record_type, str) and isinstance(record_id, (int, str)) and isinstance(version, int):
            owner = None if record_type == "user" else str(fields.get("owner_id") or UNKNOWN_OWNER)
            return Record(record_type, record_id, version, fields, owner)
    raise bad_reply()


def record_changed(stopped_at: str) -> Refusal:
    message = "The record has changed in the meantime, so nothing was written. Read it again, and decide afresh."
    return Refusal("record_changed", message, stopped_at=stopped_at)


def bad_reply() -> Refusal:
    message = "The CRM answered in a form that this server does not know, so nothing was passed on. Tell the person."
    return Refusal("crm_bad_reply", message)
