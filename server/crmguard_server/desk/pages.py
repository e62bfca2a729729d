"""The desk for people: plain forms, with no script and nothing from another site."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.templating import Jinja2Templates

from crmguard_server.desk.api import TheDesk, TheDoubts
from crmguard_server.desk.decisions import Decision
from crmguard_server.desk.doubts import Settlement
from crmguard_server.desk.sessions import Sessions
from crmguard_server.masking.plain_text import plain

TEMPLATES = Path(__file__).with_name("templates")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}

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
    proposals = [desk.show(proposal) for proposal in await desk.waiting(person)]
    in_doubt = [doubts.show(change) for change in await doubts.waiting(person)]
    return page(
        request, "waiting.html", proposals=proposals, in_doubt=in_doubt, warning=await desk.fatigue_warning(person)
    )


@router.get("/proposals/{proposal_id}")
async def one(request: Request, desk: TheDesk, proposal_id: str) -> Response:
    if not (person := await _sessions(request).signed_in(request)):
        return await _sessions(request).send_to_sign_in(request, f"/proposals/{quote(proposal_id[:64])}")
    proposal = desk.show(await desk.find(person, proposal_id))
    return page(request, "proposal.html", proposal=proposal, warning=await desk.fatigue_warning(person))


@router.post("/proposals/{proposal_id}")
async def decide(request: Request, desk: TheDesk, proposal_id: str, form: Annotated[DecisionForm, Form()]) -> Response:
    shown = await desk.decide(await _sessions(request).sender_of_form(request, form.csrf), proposal_id, form)
    return RedirectResponse(f"/proposals/{shown.proposal.id}", 303)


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
