"""What only the administrator may do, in person: switch people and flows off, and run a SQL report."""

import sqlite3
import time
from itertools import islice
from typing import Any

from fastapi import APIRouter, Depends, Request
from pydantic_core import to_json

from crmguard_mockcrm.api import shapes
from crmguard_mockcrm.api.access import Viewing, Writing, crm_of
from crmguard_mockcrm.api.describing import OF_A_PERSON, takes_a_body, writes
from crmguard_mockcrm.api.replies import Flow, Page, Receipt, User
from crmguard_mockcrm.api.shapes import Body, Json, Line, Versioned
from crmguard_mockcrm.errors import CrmError, not_found
from crmguard_mockcrm.kinds import USER
from crmguard_mockcrm.schema import OperationClass
from crmguard_mockcrm.visibility import Level

REPORT_ROWS = 10_000
REPORT_SECONDS = 5
REPORT_VALUE_BYTES = 2_000_000
REPORT_COLUMNS = 100
REPORT_BYTES = 64 * 1024 * 1024
_READ_ONLY = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


class FlowChange(Body):
    enabled: bool


class UserChange(Versioned):
    enabled: bool | None = None
    visibility: Level | None = None
    duties: list[OperationClass] | None = None


class Report(Body):
    sql: Line


async def _require_admin(viewer: Viewing) -> None:
    if viewer.role != "admin" or viewer.account is not None or viewer.task is not None:
        raise CrmError(403, "admin_only", "Only the administrator may do this, and not through a flow.")


router = APIRouter(prefix="/admin", tags=["admin"], dependencies=[Depends(_require_admin)])


@router.patch("/flows/{flow}", responses=takes_a_body(Flow, *OF_A_PERSON, "admin_only", "not_found"))
async def update_flow(request: Request, flow: str, change: FlowChange) -> dict[str, Any]:
    if not crm_of(request).db.execute("UPDATE flows SET enabled = ? WHERE id = ?", (change.enabled, flow)).rowcount:
        raise not_found("flow")
    return {"id": flow, "enabled": change.enabled}


@router.patch("/users/{login}", responses=writes(User | Receipt, "admin_only", "version_conflict"))
async def update_user(writer: Writing, login: str, change: UserChange) -> Json:
    values = change.changes()
    if change.duties is not None:
        values["duties"] = " ".join(change.duties)
    return shapes.written(writer, USER, lambda: writer.update(writer.current(USER, login, change.version), values))


@router.post("/sql", responses=takes_a_body(Page[dict[str, Any]], *OF_A_PERSON, "admin_only", "bad_sql"))
async def run_report(request: Request, report: Report) -> Json:
    """One read-only statement, within 5 seconds; the first 10,000 rows come back."""

    def run(db: sqlite3.Connection) -> list[bytes]:
        deadline = time.monotonic() + REPORT_SECONDS
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READ_ONLY else sqlite3.SQLITE_DENY)
        db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, REPORT_VALUE_BYTES)
        db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, REPORT_COLUMNS)
        rows, size = [], 0
        try:
            for row in islice(db.execute(report.sql), REPORT_ROWS):
                rows.append(to_json(dict(row), bytes_mode="hex", inf_nan_mode="strings"))
                if (size := size + len(rows[-1])) > REPORT_BYTES:
                    raise CrmError(400, "bad_sql", f"The report is larger than {REPORT_BYTES} bytes.")
        except sqlite3.Error as error:
            raise CrmError(400, "bad_sql", f"The report failed: {error}.") from None
        return rows

    rows = await crm_of(request).off_the_loop(run)
    return Json(b'{"items":[%b],"total":%d,"next_cursor":null}' % (b",".join(rows), len(rows)))
