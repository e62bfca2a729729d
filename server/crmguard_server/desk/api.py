"""The desk for programs, such as `crmguard approvals`. It takes bearer tokens only, so no other site can drive it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from crmguard_server.desk.decisions import Decision, Desk
from crmguard_server.desk.doubts import Doubts, Settlement

router = APIRouter(prefix="/api")


async def _person(request: Request, bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    return str(await request.app.state.sessions.person_of_token(bearer.credentials))


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


async def _doubts(request: Request) -> Doubts:
    doubts: Doubts = request.app.state.doubts
    return doubts


TheDoubts = Annotated[Doubts, Depends(_doubts)]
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


@router.get("/doubts")
async def in_doubt(doubts: TheDoubts, person: Person) -> dict[str, Any]:
    items = [doubts.show(change) for change in await doubts.waiting(person)]
    return {"items": items, "total": len(items)}


@router.post("/doubts/{change_id}/settlement")
async def settle(doubts: TheDoubts, person: Person, change_id: str, settlement: Settlement) -> dict[str, str]:
    await doubts.settle(person, change_id, settlement)
    return {"change_id": change_id, "outcome": settlement.outcome}
