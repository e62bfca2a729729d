"""The questions that a server may ask on its own credentials. No answer holds a record's content."""

import json
import sqlite3
from typing import Any, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import Field

from crmguard_mockcrm import reading, writing
from crmguard_mockcrm.api.access import crm_of
from crmguard_mockcrm.api.describing import answers, takes_a_body
from crmguard_mockcrm.api.replies import Applied, Fits, Sight, Verdicts
from crmguard_mockcrm.api.shapes import Body, Id, Line
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import KINDS, USER
from crmguard_mockcrm.schema import OperationClass
from crmguard_mockcrm.visibility import Viewer, find_viewer


class Touched(Body):
    type: Literal["deal", "contact"]
    id: Id


class Question(Body):
    operation_class: OperationClass
    records: list[Touched] = Field(min_length=1, max_length=10)


class Questions(Body):
    person: Line
    questions: list[Question] = Field(max_length=1_000)


class Expected(Touched):
    version: Id
    owner_id: Line | None = None
    note_ids: list[Id] | None = Field(None, max_length=1_000)


class Plan(Body):
    people: list[Line] = Field(max_length=10)
    records: list[Expected] = Field(max_length=10)


class Plans(Body):
    plans: list[Plan] = Field(max_length=1_000)


def _needs(scope: str) -> Any:
    async def check(request: Request) -> None:
        if scope not in crm_of(request).claims(request)["scope"].split():
            raise CrmError(403, "insufficient_scope", f"This needs the scope {scope}.")

    return Depends(check)


router = APIRouter(tags=["checks"])
WITH_A_TOKEN: dict[str, Any] = {"security": [{"token": []}]}
"""For the API's page, which would otherwise send no token to these endpoints."""


@router.get(
    "/checks/idempotency-keys/{key}",
    dependencies=[_needs("crm.keys.check")],
    openapi_extra=WITH_A_TOKEN,
    responses=answers(Applied, "insufficient_scope"),
)
async def was_applied(request: Request, key: str) -> dict[str, Any]:
    row = writing.applied(crm_of(request).db, key)
    record = row and writing.receipt(row["type"], row["record_id"], row["version"])
    return {"applied": row is not None, "record": record}


@router.get(
    "/checks/sight",
    dependencies=[_needs("crm.approvals.check")],
    openapi_extra=WITH_A_TOKEN,
    responses=answers(Sight, "insufficient_scope", "person_disabled"),
)
async def sight(request: Request, person: str) -> dict[str, list[str] | None]:
    """The owners whose records this person may see, or null for everybody. A disabled person gets a 403."""
    db = crm_of(request).db
    return {"owners": reading.owners_in_sight(db, find_viewer(db, person))}


@router.post(
    "/checks/approvals",
    dependencies=[_needs("crm.approvals.check")],
    openapi_extra=WITH_A_TOKEN,
    responses=takes_a_body(Verdicts, "insufficient_scope"),
)
async def may_approve(request: Request, asked: Questions) -> dict[str, list[bool]]:
    """A person may approve who sees every touched record, and owns them all or is on duty for the class."""
    db = crm_of(request).db
    viewer = _if_enabled(db, asked.person)
    if viewer is None:
        return {"allowed": [False] * len(asked.questions)}
    duties = json.loads(reading.get(db, viewer, USER, viewer.person))["duties"].split()
    return {"allowed": [_may_approve(db, viewer, duties, question) for question in asked.questions]}


@router.post(
    "/checks/plans",
    dependencies=[_needs("crm.approvals.check")],
    openapi_extra=WITH_A_TOKEN,
    responses=takes_a_body(Fits, "insufficient_scope"),
)
async def still_fit(request: Request, asked: Plans) -> dict[str, list[bool]]:
    """A plan still fits if its people are enabled, and its records are as it expects."""
    db = crm_of(request).db
    people = {person for plan in asked.plans for person in plan.people}
    enabled = {person for person in people if _if_enabled(db, person)}
    fit = [
        enabled.issuperset(plan.people) and all(_is_as_expected(db, record) for record in plan.records)
        for plan in asked.plans
    ]
    return {"fit": fit}


def _if_enabled(db: sqlite3.Connection, person: str) -> Viewer | None:
    try:
        return find_viewer(db, person)
    except CrmError:
        return None


def _is_as_expected(db: sqlite3.Connection, expected: Expected) -> bool:
    kind = KINDS[expected.type]
    source = f"{kind.table} {kind.join} WHERE {kind.table}.id = ? AND {kind.alive}"
    row = db.execute(f"SELECT {kind.table}.version, {kind.owner} AS owner FROM {source}", (expected.id,)).fetchone()
    if row is None or row["version"] != expected.version or expected.owner_id not in (None, row["owner"]):
        return False
    if expected.note_ids is None:
        return True
    notes = db.execute("SELECT id FROM notes WHERE deal_id = ? AND NOT deleted", (expected.id,))
    return {note["id"] for note in notes} == set(expected.note_ids)


def _may_approve(db: sqlite3.Connection, viewer: Viewer, duties: list[str], question: Question) -> bool:
    try:
        records = [reading.get(db, viewer, KINDS[each.type], each.id, deleted=True) for each in question.records]
    except CrmError:
        return False
    return question.operation_class in duties or all(json.loads(each)["owner_id"] == viewer.person for each in records)
