"""Tells FastAPI what an endpoint answers and how it can refuse. It changes the description, and never a reply."""

from typing import Any

Responses = dict[int | str, dict[str, Any]]

ERRORS = {
    "bad_body": (400, "The body cannot be decoded."),
    "bad_cursor": (400, "The cursor does not belong to a search."),
    "bad_sql": (400, "The statement failed, would write, or is too slow or too large."),
    "invalid_token": (401, "The token is missing, expired or for another service."),
    "no_person": (403, "The token names no person."),
    "person_disabled": (403, "The person has been disabled."),
    "account_disabled": (403, "The flow's account has been disabled."),
    "insufficient_scope": (403, "The token lacks the scope for this."),
    "one_deal_only": (403, "The token is bound to one deal."),
    "admin_only": (403, "Only the administrator may do this, and not through a flow."),
    "not_found": (404, "It does not exist, or the caller may not see it. The two look the same."),
    "version_conflict": (409, "The record is no longer at the given `version`."),
    "invalid_request": (422, "A parameter or a field is missing or malformed."),
    "idempotency_key_reused": (422, "The `Idempotency-Key` was used for another request."),
    "cannot_merge": (422, "These are not two different contacts of one account."),
    "no_address": (422, "The contact has no email address."),
    "storage_full": (507, "The CRM's storage quota, or its disk, is full."),
}
OF_A_PERSON = ("no_person", "person_disabled", "account_disabled")
REPLAYED = {
    "description": "It is `true` if the `Idempotency-Key` had been applied before, so that nothing was written now.",
    "schema": {"type": "string", "enum": ["true"]},
}


def answers(model: Any, *errors: str, status: int = 200) -> Responses:
    codes_of: dict[int, list[str]] = {}
    for code, (error_status, _) in ERRORS.items():
        if code in ("invalid_token", "invalid_request", *errors):
            codes_of.setdefault(error_status, []).append(code)
    return {status: {"model": model}, **{each: _refusal(codes) for each, codes in codes_of.items()}}


def reads(model: Any, *errors: str) -> Responses:
    return answers(model, *OF_A_PERSON, "insufficient_scope", *errors)


def takes_a_body(model: Any, *errors: str, status: int = 200) -> Responses:
    too_large = {"description": "The body is too large.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    return answers(model, "bad_body", *errors, status=status) | {413: too_large}


def writes(model: Any, *errors: str, status: int = 200) -> Responses:
    usual = (*OF_A_PERSON, "insufficient_scope", "not_found", "idempotency_key_reused", "storage_full")
    responses = takes_a_body(model, *usual, *errors, status=status)
    responses[status]["headers"] = {"Idempotent-Replayed": REPLAYED}
    return responses


def _refusal(codes: list[str]) -> dict[str, Any]:
    fields = {"error": {"type": "string", "enum": codes}, "detail": {"type": "string"}}
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    return {
        "description": "\n\n".join(f"`{code}`: {ERRORS[code][1]}" for code in codes),
        "content": {"application/json": {"schema": schema}},
    }
