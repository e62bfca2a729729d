"""Deals, their notes, and the pipeline report."""

import json
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import Field

from crmguard_mockcrm import reading
from crmguard_mockcrm.api import shapes
from crmguard_mockcrm.api.access import Viewing, Writing, crm_of
from crmguard_mockcrm.api.describing import reads, writes
from crmguard_mockcrm.api.people import require_colleague
from crmguard_mockcrm.api.replies import Deal, DealName, Note, Page, Pipeline, Receipt
from crmguard_mockcrm.api.shapes import Body, FilterId, Id, Json, Limit, Line, Money, PathId, Search, Text, Versioned
from crmguard_mockcrm.kinds import ACCOUNT, DEAL, NOTE
from crmguard_mockcrm.schema import Stage
from crmguard_mockcrm.writing import Record

router = APIRouter(tags=["deals"])


class NewDeal(Body):
    account_id: Id
    name: Line
    amount: Money
    close_date: date
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] = "PLN"
    stage: Stage = "lead"
    next_step: Line = ""


class DealChange(Versioned):
    name: Line | None = None
    owner_id: Line | None = None
    stage: Stage | None = None
    amount: Money | None = None
    margin: Money | None = None
    payment_terms: Line | None = None
    close_date: date | None = None
    next_step: Line | None = None
    custom_fields: dict[Annotated[str, Field(pattern="^x_[a-z_]{1,40}$")], Line] | None = Field(
        None, max_length=20, description="Replaces the deal's custom fields, which appear beside the built-in ones."
    )


class NewNote(Versioned):
    """`version` is the deal's."""

    body: Text


@router.get("/deals/{deal_id}", responses=reads(Deal, "not_found"))
async def get_deal(request: Request, viewer: Viewing, deal_id: PathId) -> Json:
    return shapes.one(request, viewer, DEAL, deal_id)


@router.get("/deals", responses=reads(Page[Deal] | Page[DealName], "not_found", "bad_cursor"))
async def list_deals(
    request: Request,
    viewer: Viewing,
    query: Search = None,
    owner_id: str | None = None,
    account_id: FilterId = None,
    stage: Stage | None = None,
    name_contains: str | None = None,
    changed_within_days: Annotated[int | None, Query(ge=0, le=100_000)] = None,
    only: Annotated[Literal["name"] | None, Query(description="Send just this field, the id and the version.")] = None,
    limit: Limit = 200,
    cursor: str | None = None,
) -> Json:
    reading.require_owner(crm_of(request).db, viewer, DEAL, owner_id)
    found = reading.Query(limit, cursor, query, only)
    found.where("deals.owner_id = ?", owner_id)
    found.where("deals.account_id = ?", account_id)
    found.where("deals.stage = ?", stage)
    found.where(reading.contains("deals.name", "?", name_contains), name_contains)
    found.where("deals.updated_at >= strftime('%s') - 86400 * ?", changed_within_days)
    return await shapes.list_of(request, viewer, DEAL, found, narrow=bool(owner_id or account_id))


@router.post("/deals", status_code=201, responses=writes(Deal | Receipt, status=201))
async def create_deal(writer: Writing, deal: NewDeal) -> Json:
    def create() -> Record:
        writer.current(ACCOUNT, deal.account_id)
        values = deal.model_dump(mode="json") | {"owner_id": writer.viewer.person, "kind": "new opportunity"}
        return writer.create(DEAL, values | {"margin": 0, "discount_percent": 0})

    return shapes.written(writer, DEAL, create, 201)


@router.patch("/deals/{deal_id}", responses=writes(Deal | Receipt, "version_conflict"))
async def update_deal(writer: Writing, deal_id: PathId, change: DealChange) -> Json:
    def update() -> Record:
        deal = writer.current(DEAL, deal_id, change.version)
        values = change.changes()
        if change.owner_id is not None:
            require_colleague(writer, change.owner_id)
        if change.custom_fields is not None:
            values["custom_fields"] = json.dumps(change.custom_fields)
        return writer.update(deal, values)

    return shapes.written(writer, DEAL, update)


@router.delete("/deals/{deal_id}", responses=writes(Deal | Receipt, "version_conflict"))
async def delete_deal(writer: Writing, deal_id: PathId, expected: Versioned | None = None) -> Json:
    return shapes.deleted(writer, DEAL, deal_id, expected)


@router.get("/deals/{deal_id}/notes", responses=reads(Page[Note], "not_found"))
async def list_notes(
    request: Request, viewer: Viewing, deal_id: PathId, limit: Limit = 200, cursor: str | None = None
) -> Json:
    shapes.one(request, viewer, DEAL, deal_id)
    found = reading.Query(limit, cursor)
    found.where("notes.deal_id = ?", deal_id)
    return await shapes.list_of(request, viewer, NOTE, found, narrow=True)


@router.post(
    "/deals/{deal_id}/notes", status_code=201, responses=writes(Note | Receipt, "version_conflict", status=201)
)
async def create_note(writer: Writing, deal_id: PathId, note: NewNote) -> Json:
    def create() -> Record:
        writer.current(DEAL, deal_id, note.version)
        return writer.create(NOTE, {"deal_id": deal_id, "author_id": writer.viewer.person, "body": note.body})

    return shapes.written(writer, NOTE, create, 201)


@router.get("/notes/{note_id}", responses=reads(Note, "not_found"))
async def get_note(request: Request, viewer: Viewing, note_id: PathId) -> Json:
    return shapes.one(request, viewer, NOTE, note_id)


@router.delete("/notes/{note_id}", responses=writes(Note | Receipt, "version_conflict"))
async def delete_note(writer: Writing, note_id: PathId, expected: Versioned | None = None) -> Json:
    return shapes.deleted(writer, NOTE, note_id, expected)


@router.get("/reports/pipeline", responses=reads(Pipeline, "not_found", "one_deal_only"))
async def pipeline_report(request: Request, viewer: Viewing, owner_id: str) -> dict[str, Any]:
    return {"owner_id": owner_id, "stages": reading.pipeline(crm_of(request).db, viewer, owner_id)}
