"""Prevents an export by paging, or by looping over ids: each call is within the row limit, but the sum is not."""

from functools import partial

from crmguard_server.budget import Budget
from crmguard_server.call import Call
from crmguard_server.state.sql import Transaction

_NO_ANSWER = ("crm_unavailable", "issuer_unavailable", "token_expired")


async def charge_rows(call: Call) -> None:
    """A spent budget is refused before the CRM is asked. The charge itself commits with the audit entry."""
    if call.tool.follows_up:
        return
    budget = Budget("row", call.caller.identity, call.settings.row_budget, call.settings.budget_window)
    call.no_crm = await call.services.store.read(budget.refusal)
    if not call.no_crm:
        call.effects.append(partial(_charge, call, budget))


def _charge(call: Call, budget: Budget, state: Transaction) -> None:
    if not call.asked_crm or (call.refusal and call.refusal.code in _NO_ANSWER):
        return
    # "Not found" and "too many rows" tell the caller something too, so every call costs at least one row.
    budget.spend(state, 1)
    if not call.refusal and hasattr(call, "reply") and len(call.reply.records) > 1:
        budget.spend(state, len(call.reply.records) - 1)
