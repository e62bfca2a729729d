"""The desk for people: plain forms that work without a script, and nothing from another site."""

import math
from collections.abc import Awaitable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.templating import Jinja2Templates

from crmguard_server.desk import history, views
from crmguard_server.desk.api import Before, TheDesk, TheDoubts
from crmguard_server.desk.decisions import MAX_COMMENT, Decision, Desk
from crmguard_server.desk.doubts import Settlement
from crmguard_server.desk.sessions import Sessions
from crmguard_server.masking.plain_text import plain
from crmguard_server.refusal import Refusal

TEMPLATES = Path(__file__).with_name("templates")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
MOST_CARDS = 100
TOO_LATE = {"already_decided": 409, "record_changed": 409, "cannot_withdraw": 409, "proposal_expired": 410}
"""Refusals after which the proposal can still be shown, and their statuses."""

router = APIRouter(include_in_schema=False)
templates = Jinja2Templates(TEMPLATES)
templates.env.filters["plain"] = plain


class DecisionForm(Decision):
    csrf: str = ""


class SettlementForm(Settlement):
    csrf: str = ""


def page(request: Request, name: str, status: int = 200, **context: Any) -> Response:
    context |= {"person": request.session.get("person"), "csrf": request.session.get("csrf")}
    return templates.TemplateResponse(request, name, context, status, HEADERS)


def _sessions(request: Request) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions


@router.get("/")
async def waiting(request: Request, desk: TheDesk, doubts: TheDoubts) -> Response:
    if not (person := await _sessions(request).signed_in(request)):
        return await _sessions(request).send_to_sign_in(request, "/")
    shown = await desk.waiting(person)
    return page(
        request,
        "waiting.html",
        proposals=[views.whole(desk.base, each) for each in shown[:MOST_CARDS]],
        total=len(shown),
        in_doubt=[doubts.show(change) for change in await doubts.waiting(person)],
        warning=await desk.fatigue_warning(person),
    )


@router.get("/proposals/{proposal_id}")
async def one(request: Request, desk: TheDesk, proposal_id: str) -> Response:
    if not (person := await _sessions(request).signed_in(request)):
        return await _sessions(request).send_to_sign_in(request, f"/proposals/{quote(proposal_id[:64])}")
    return await _proposal_page(request, desk, person, proposal_id)


@router.post("/proposals/{proposal_id}")
async def decide(request: Request, desk: TheDesk, proposal_id: str, form: Annotated[DecisionForm, Form()]) -> Response:
    person = await _sessions(request).sender_of_form(request, form.csrf)
    wanted = "approved" if form.decision == "approve" else "rejected"
    return await _after(
        desk.decide(person, proposal_id, form), (wanted, form.comment), request, desk, person, proposal_id
    )


@router.post("/proposals/{proposal_id}/withdrawal")
async def withdraw(request: Request, desk: TheDesk, proposal_id: str, csrf: Annotated[str, Form()] = "") -> Response:
    person = await _sessions(request).sender_of_form(request, csrf)
    return await _after(desk.withdraw(person, proposal_id), ("withdrawn", ""), request, desk, person, proposal_id)


async def _after(
    move: Awaitable[object], wanted: tuple[str, str], request: Request, desk: Desk, person: str, proposal_id: str
) -> Response:
    """A second tap, with the same decision and comment, is a success. Any other late move shows how things stand."""
    try:
        await move
    except Refusal as refusal:
        if refusal.code not in TOO_LATE:
            raise
        proposal = (await desk.find(person, proposal_id)).proposal
        if (proposal.decided_by, views.decision(proposal), proposal.comment) != (person, *wanted):
            return await _proposal_page(request, desk, person, proposal_id, refusal)
    return RedirectResponse(f"/proposals/{proposal_id}", 303)


async def _proposal_page(
    request: Request, desk: Desk, person: str, proposal_id: str, refusal: Refusal | None = None
) -> Response:
    shown = await desk.find(person, proposal_id)
    return page(
        request,
        "proposal.html",
        TOO_LATE[refusal.code] if refusal else 200,
        proposal=views.whole(desk.base, shown),
        earlier=await history.earlier_decisions(desk.base, person, shown.proposal),
        refused=refusal and refusal.message,
        notice=desk.base.settings.desk_notice,
        most_characters=MAX_COMMENT,
        warning=await desk.fatigue_warning(person),
    )


@router.get("/history")
async def past(request: Request, desk: TheDesk, side: history.Side = "decided", before: Before = None) -> Response:
    if not (person := await _sessions(request).signed_in(request)):
        return await _sessions(request).send_to_sign_in(request, "/history")
    found = await history.of_person(desk.base, person, side, before or math.inf)
    return page(request, "history.html", side=side, proposals=found["items"], older=found["next"])


@router.get("/doubts/{change_id}")
async def one_doubt(request: Request, doubts: TheDoubts, change_id: str) -> Response:
    if not (person := await _sessions(request).signed_in(request)):
        return await _sessions(request).send_to_sign_in(request, f"/doubts/{quote(change_id[:64])}")
    return page(request, "doubt.html", change=doubts.show(await doubts.find(person, change_id)))


@router.post("/doubts/{change_id}")
async def settle(
    request: Request, doubts: TheDoubts, change_id: str, form: Annotated[SettlementForm, Form()]
) -> Response:
    await doubts.settle(await _sessions(request).sender_of_form(request, form.csrf), change_id, form)
    message = "The log now says that it happened, on your word. It will not be sent again."
    if form.outcome == "not_applied":
        message = "The log now says that it did not happen, on your word. The agent may send it again."
    return page(request, "message.html", title="Settled", message=message)


@router.get("/callback")
async def signed_in_at_the_issuer(request: Request) -> Response:
    return RedirectResponse(await _sessions(request).finish_sign_in(request), 303)


@router.post("/sign-out")
async def sign_out(request: Request, csrf: Annotated[str, Form()] = "") -> Response:
    await _sessions(request).sign_out(request, csrf)
    return page(request, "message.html", title="Signed out", message="You have left the approval desk.")


@router.get("/desk.css")
async def stylesheet() -> Response:
    return FileResponse(TEMPLATES / "desk.css")


@router.get("/desk.js")
async def script() -> Response:
    return FileResponse(TEMPLATES / "desk.js", media_type="text/javascript")
