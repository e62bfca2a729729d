"""The CRM adapter: the only file that knows the vendor's paths, parameters and errors. A real CRM plugs in here."""

from dataclasses import dataclass
from typing import Any

import aiohttp

from crmguard_server.credentials import Credential, not_accepted
from crmguard_server.records import Page, Record, Window
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller
from crmguard_server.upstream import Answer, Unreachable, ask

# The CRM's own error texts are never passed on: they could quote a record.
_REFUSALS = {
    "not_found": ("not_found", "No such record is visible to you. Check the id, or look it up with a list tool."),
    "account_disabled": ("access_revoked", "This flow's account has been disabled. Stop, and tell the person."),
    "person_disabled": ("access_revoked", "This person's access has been withdrawn. Stop, and tell them."),
}
_FORBIDDEN = ("access_denied", "The CRM does not let this server's token do that. Do not try again.")


@dataclass(frozen=True, slots=True)
class Crm:
    """The CRM as one caller sees it."""

    http: aiohttp.ClientSession
    url: str
    credential: Credential
    caller: Caller

    async def get(self, record_type: str, record_id: int | str) -> Record:
        return _record((await self.request("GET", f"/{record_type}s/{record_id}")).body)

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

    async def pipeline(self, owner_id: str) -> dict[str, Any]:
        return (await self.request("GET", "/reports/pipeline", params={"owner_id": owner_id})).body

    async def page(self, path: str, window: Window, **filters: str | int | None) -> Page:
        asked = filters | {"limit": window.limit, "cursor": window.after}
        answer = await self.request(
            "GET", path, params={name: each for name, each in asked.items() if each is not None}
        )
        match answer.body:
            case {"items": list(items), "total": int(total), "next_cursor": cursor}:
                return Page([_record(item) for item in items], total, cursor is not None)
        raise bad_reply()

    async def request(self, method: str, path: str, headers: dict[str, str] | None = None, **request: Any) -> Answer:
        token = await self.credential(self.caller)
        return await _send(self.http, method, self.url + path, token, self.caller, headers or {}, **request)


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
        raise not_accepted(caller, "crm")
    if answer.status < 300:
        return answer
    known = _REFUSALS.get(str(answer.body.get("error")), _FORBIDDEN if answer.status == 403 else None)
    raise Refusal(*known, stopped_at="crm") if known else bad_reply()


def _record(fields: Any) -> Record:
    match fields:
        case {"object": str(record_type), "id": int(record_id) | str(record_id), "version": int(version)}:
            return Record(record_type, record_id, version, fields)
    raise bad_reply()


def bad_reply() -> Refusal:
    message = "The CRM answered in a form that this server does not know, so nothing was passed on. Tell the person."
    return Refusal("crm_bad_reply", message)
