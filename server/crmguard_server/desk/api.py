"""The desk for programs, such as `crmguard approvals`. It takes bearer tokens only, so no other site can drive it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from crmguard_server.desk.decisions import Decision, Desk

router = APIRouter(prefix="/api")


async def _person(request: Request, bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    return str(await request.app.state.sessions.person_of_token(bearer.credentials))


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


Person = Annotated[str, Depends(_person)]
TheDesk = Annotated[Desk, Depends(_desk)]


@router.get("/proposals")
async def waiting(desk: TheDesk, person: Person) -> dict[str, Any]:
    items = [desk.show(proposal) for proposal in await desk.waiting(person)]
    return {"items": items, "total": len(items), "warning": await desk.fatigue_warning(person)}


@router.get("/proposals/{proposal_id}")
async def one(desk: TheDesk, person: Person, proposal_id: str) -> dict[str, Any]:
    return desk.show(await desk.find(person, proposal_id))


@router.post("/proposals/{proposal_id}/decision")
async def decide(desk: TheDesk, person: Person, proposal_id: str, decision: Decision) -> dict[str, Any]:
    proposal = await desk.decide(person, proposal_id, decision)
    return desk.show(proposal) | {"warning": await desk.fatigue_warning(person)}
