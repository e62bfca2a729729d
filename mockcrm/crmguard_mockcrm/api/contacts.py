"""Accounts, their contacts, and an outbox that sends nothing."""

import json
from dataclasses import replace
from datetime import date

from fastapi import APIRouter, Request

from crmguard_mockcrm import reading
from crmguard_mockcrm.api import shapes
from crmguard_mockcrm.api.access import Viewing, Writing, crm_of
from crmguard_mockcrm.api.describing import reads, writes
from crmguard_mockcrm.api.people import require_colleague
from crmguard_mockcrm.api.replies import Account, Contact, DealNumbers, Email, Page, Receipt
from crmguard_mockcrm.api.shapes import Body, FilterId, Id, Json, Limit, Line, Money, PathId, Search, Text, Versioned
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import ACCOUNT, CONTACT, DEAL, EMAIL
from crmguard_mockcrm.writing import Record

router = APIRouter(tags=["accounts and contacts"])

_HAS_A_TWIN = """EXISTS (
    SELECT 1 FROM contacts AS twin WHERE twin.account_id = contacts.account_id AND twin.id != contacts.id
    AND NOT twin.deleted AND twin.email != '' AND casefold(twin.email) = casefold(contacts.email)
) = ?"""


class AccountChange(Versioned):
    name: Line | None = None
    owner_id: Line | None = None
    tax_id: Line | None = None
    industry: Line | None = None
    city: Line | None = None
    credit_limit: Money | None = None


class NewContact(Body):
    account_id: Id
    name: Line
    title: Line = ""
    email: Line = ""
    phone: Line = ""


class ContactChange(Versioned):
    name: Line | None = None
    title: Line | None = None
    email: Line | None = None
    phone: Line | None = None
    birth_date: date | None = None
    home_address: Line | None = None


class Merge(Versioned):
    drop_id: Id
    drop_version: Id | None = None


class NewEmail(Versioned):
    """`version` is the contact's."""

    subject: Line
    body: Text


@router.get("/accounts", responses=reads(Page[Account], "not_found", "bad_cursor"))
async def list_accounts(
    request: Request,
    viewer: Viewing,
    query: Search = None,
    owner_id: str | None = None,
    limit: Limit = 200,
    cursor: str | None = None,
) -> Json:
    reading.require_owner(crm_of(request).db, viewer, ACCOUNT, owner_id)
    found = reading.Query(limit, cursor, query)
    found.where("accounts.owner_id = ?", owner_id)
    return await shapes.list_of(request, viewer, ACCOUNT, found, narrow=bool(owner_id))


@router.get("/accounts/{account_id}", responses=reads(Account, "not_found"))
async def get_account(request: Request, viewer: Viewing, account_id: PathId) -> Json:
    return shapes.one(request, viewer, ACCOUNT, account_id)


@router.patch("/accounts/{account_id}", responses=writes(Account | Receipt, "version_conflict"))
async def update_account(writer: Writing, account_id: PathId, change: AccountChange) -> Json:
    def update() -> Record:
        account = writer.current(ACCOUNT, account_id, change.version)
        if change.owner_id is not None:
            require_colleague(writer, change.owner_id)
        return writer.update(account, change.changes())

    return shapes.written(writer, ACCOUNT, update)


@router.get("/accounts/{account_id}/contacts", responses=reads(Page[Contact], "not_found"))
async def list_account_contacts(
    request: Request,
    viewer: Viewing,
    account_id: PathId,
    duplicates: bool | None = None,
    limit: Limit = 200,
    cursor: str | None = None,
) -> Json:
    """`duplicates=true` keeps the contacts that share an email address with another of the account."""
    shapes.one(request, viewer, ACCOUNT, account_id)
    found = reading.Query(limit, cursor)
    found.where("contacts.account_id = ?", account_id)
    found.where(_HAS_A_TWIN, duplicates)
    return await shapes.list_of(request, viewer, CONTACT, found, narrow=True)


@router.get("/deals/{deal_id}/contacts", responses=reads(Page[Contact], "not_found"))
async def list_deal_contacts(
    request: Request, viewer: Viewing, deal_id: PathId, limit: Limit = 200, cursor: str | None = None
) -> Json:
    """The contacts at the deal's account. If that is another owner's and hidden, they are not found."""
    db = crm_of(request).db
    deal = json.loads(reading.get(db, viewer, DEAL, deal_id))
    reading.get(db, replace(viewer, task=None), ACCOUNT, deal["account_id"])
    return await list_contacts(request, viewer, account_id=deal["account_id"], limit=limit, cursor=cursor)


@router.get("/contacts", responses=reads(Page[Contact], "bad_cursor"))
async def list_contacts(
    request: Request,
    viewer: Viewing,
    query: Search = None,
    account_id: FilterId = None,
    limit: Limit = 200,
    cursor: str | None = None,
) -> Json:
    found = reading.Query(limit, cursor, query)
    found.where("contacts.account_id = ?", account_id)
    return await shapes.list_of(request, viewer, CONTACT, found, narrow=bool(account_id))


@router.post("/contacts", status_code=201, responses=writes(Contact | Receipt, status=201))
async def create_contact(writer: Writing, contact: NewContact) -> Json:
    def create() -> Record:
        writer.current(ACCOUNT, contact.account_id)
        return writer.create(CONTACT, contact.model_dump())

    return shapes.written(writer, CONTACT, create, 201)


@router.get("/contacts/{contact_id}", responses=reads(Contact, "not_found"))
async def get_contact(request: Request, viewer: Viewing, contact_id: PathId) -> Json:
    return shapes.one(request, viewer, CONTACT, contact_id)


@router.patch("/contacts/{contact_id}", responses=writes(Contact | Receipt, "version_conflict"))
async def update_contact(writer: Writing, contact_id: PathId, change: ContactChange) -> Json:
    return shapes.written(
        writer, CONTACT, lambda: writer.update(writer.current(CONTACT, contact_id, change.version), change.changes())
    )


@router.delete("/contacts/{contact_id}", responses=writes(Contact | Receipt, "version_conflict"))
async def delete_contact(writer: Writing, contact_id: PathId, expected: Versioned | None = None) -> Json:
    return shapes.deleted(writer, CONTACT, contact_id, expected)


@router.get("/contacts/{contact_id}/deals", responses=reads(DealNumbers, "not_found"))
async def list_deals_of_contact(request: Request, viewer: Viewing, contact_id: PathId) -> dict[str, list[int]]:
    """Only the numbers of the deals whose buyer this is. A merge would move them, whoever owns them."""
    db = crm_of(request).db
    contact = json.loads(reading.get(db, viewer, CONTACT, contact_id))
    sql = "SELECT id FROM deals WHERE account_id = ? AND contact_id = ? AND NOT deleted ORDER BY id"
    return {"deal_ids": [row["id"] for row in db.execute(sql, (contact["account_id"], contact_id))]}


@router.post("/contacts/{contact_id}/merge", responses=writes(Contact | Receipt, "version_conflict", "cannot_merge"))
async def merge_contacts(writer: Writing, contact_id: PathId, merge: Merge) -> Json:
    """Keep this contact, fill its empty fields from the other, and delete the other. Its deals follow the kept one."""

    def apply() -> Record:
        keep = writer.current(CONTACT, contact_id, merge.version)
        drop = writer.current(CONTACT, merge.drop_id, merge.drop_version)
        if keep["id"] == drop["id"] or keep["account_id"] != drop["account_id"]:
            raise CrmError(422, "cannot_merge", "Merge two different contacts of one account.")
        writer.delete(drop, "merge")
        writer.follow_merge(drop, keep)
        blanks = ("title", "email", "phone", "birth_date", "home_address")
        return writer.update(keep, {name: drop[name] for name in blanks if drop[name] and not keep[name]}, "merge")

    return shapes.written(writer, CONTACT, apply)


@router.post(
    "/contacts/{contact_id}/emails",
    status_code=201,
    responses=writes(Email | Receipt, "version_conflict", "no_address", status=201),
)
async def send_email(writer: Writing, contact_id: PathId, email: NewEmail) -> Json:
    def send() -> Record:
        contact = writer.current(CONTACT, contact_id, email.version)
        if not contact["email"]:
            raise CrmError(422, "no_address", "This contact has no email address.")
        envelope = {"contact_id": contact_id, "sender_id": writer.viewer.person, "recipient": contact["email"]}
        return writer.create(EMAIL, envelope | email.changes())

    return shapes.written(writer, EMAIL, send, 201)


@router.get("/outbox", responses=reads(Page[Email]))
async def list_outbox(request: Request, viewer: Viewing, limit: Limit = 200, cursor: str | None = None) -> Json:
    return await shapes.list_of(request, viewer, EMAIL, reading.Query(limit, cursor), narrow=False)
