"""Every change to a record, and any earlier version of it."""

from typing import Any, Literal

from fastapi import APIRouter, Request

from crmguard_mockcrm import reading
from crmguard_mockcrm.api.access import Viewing, crm_of
from crmguard_mockcrm.api.describing import reads
from crmguard_mockcrm.api.replies import Account, Change, Contact, Deal, Email, Note, Page, User
from crmguard_mockcrm.api.shapes import PathId
from crmguard_mockcrm.kinds import KINDS

router = APIRouter(tags=["history"])
Table = Literal["deals", "notes", "accounts", "contacts", "emails", "users"]
_BY_TABLE = {kind.table: kind for kind in KINDS.values()}


@router.get("/{table}/{record_id}/history", responses=reads(Page[Change], "not_found"))
async def list_changes(request: Request, viewer: Viewing, table: Table, record_id: str) -> dict[str, Any]:
    changes = reading.history(crm_of(request).db, viewer, _BY_TABLE[table], record_id)
    return {"items": changes, "total": len(changes), "next_cursor": None}


@router.get(
    "/{table}/{record_id}/versions/{version}",
    responses=reads(Deal | Note | Account | Contact | Email | User, "not_found"),
)
async def get_version(
    request: Request, viewer: Viewing, table: Table, record_id: str, version: PathId
) -> dict[str, Any]:
    return reading.version(crm_of(request).db, viewer, _BY_TABLE[table], record_id, version)
