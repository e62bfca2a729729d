"""The desk for programs, such as `crmguard approvals`. It takes bearer tokens only, so no other site can drive it."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic_core import to_json

from crmguard_server.desk import history, views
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
Before = Annotated[float | None, Query(allow_inf_nan=False)]
Person = Annotated[str, Depends(_person)]
TheDesk = Annotated[Desk, Depends(_desk)]


@router.get("/proposals")
async def waiting(desk: TheDesk, person: Person) -> Response:
    items = [views.whole(desk.base, shown) for shown in await desk.waiting(person)]
    content = {"items": items, "total": len(items), "warning": await desk.fatigue_warning(person)}
    return Response(to_json(content), media_type="application/json")  # FastAPI's own encoder is slow on a long list


@router.get("/proposals/{proposal_id}")
async def one(desk: TheDesk, person: Person, proposal_id: str) -> dict[str, Any]:
    shown = await desk.find(person, proposal_id)
    earlier = await history.earlier_decisions(desk.base, person, shown.proposal)
    return views.whole(desk.base, shown) | {"earlier_decisions": earlier}


@router.post("/proposals/{proposal_id}/decision")
async def decide(desk: TheDesk, person: Person, proposal_id: str, decision: Decision) -> dict[str, Any]:
    shown = await desk.decide(person, proposal_id, decision)
    return views.whole(desk.base, shown) | {"warning": await desk.fatigue_warning(person)}


@router.post("/proposals/{proposal_id}/withdrawal")
async def withdraw(desk: TheDesk, person: Person, proposal_id: str) -> dict[str, Any]:
    return views.whole(desk.base, await desk.withdraw(person, proposal_id))


@router.get("/history/{side}")
async def past(desk: TheDesk, person: Person, side: history.Side, before: Before = None) -> dict[str, Any]:
    return await history.of_person(desk.base, person, side, before or math.inf)


@router.get("/doubts")
async def in_doubt(doubts: TheDoubts, person: Person) -> dict[str, Any]:
    items = [doubts.show(change) for change in await doubts.waiting(person)]
    return {"items": items, "total": len(items)}


@router.post("/doubts/{change_id}/settlement")
async def settle(doubts: TheDoubts, person: Person, change_id: str, settlement: Settlement) -> dict[str, str]:
    await doubts.settle(person, change_id, settlement)
    return {"change_id": change_id, "outcome": settlement.outcome}
