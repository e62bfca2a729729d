"""The staff directory."""

from fastapi import APIRouter, Request

from crmguard_mockcrm import reading
from crmguard_mockcrm.api import shapes
from crmguard_mockcrm.api.access import Viewing
from crmguard_mockcrm.api.describing import OF_A_PERSON, answers
from crmguard_mockcrm.api.replies import Page, User
from crmguard_mockcrm.api.shapes import Json, Limit
from crmguard_mockcrm.errors import not_found
from crmguard_mockcrm.kinds import USER
from crmguard_mockcrm.writing import Writer

router = APIRouter(tags=["people"])


@router.get("/users", responses=answers(Page[User], *OF_A_PERSON))
async def list_users(request: Request, viewer: Viewing, limit: Limit = 200, cursor: str | None = None) -> Json:
    found = reading.Query(limit, cursor, conditions=["users.enabled"])
    return await shapes.list_of(request, viewer, USER, found, narrow=viewer.level != "all")


@router.get("/users/{login}", responses=answers(User, *OF_A_PERSON, "not_found"))
async def get_user(request: Request, viewer: Viewing, login: str) -> Json:
    return shapes.one(request, viewer, USER, login)


def require_colleague(writer: Writer, login: str) -> None:
    """A record can be handed only to somebody whom the writer sees in the directory."""
    if not writer.current(USER, login)["enabled"]:
        raise not_found("user")
