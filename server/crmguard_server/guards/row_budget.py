"""Prevents an export by paging, or by looping over ids: each call is within the row limit, but the sum is not."""

from crmguard_server.call import Call
from crmguard_server.records import Report
from crmguard_server.refusal import Refusal
from crmguard_server.store.budget import Budget
from crmguard_server.store.transaction import Transaction

_NO_ANSWER = ("crm_unavailable", "crm_rate_limited", "issuer_unavailable", "token_expired")
_COLLECTIONS = (dict, list, tuple, set)


async def charge_rows(call: Call) -> None:
    """Puts the call on the budget, to pay when its entry commits. One that was seen spent is kept from the CRM."""
    if not call.tool.metered:
        return
    budget = Budget("row", call.caller.identity, call.settings.row_budget, call.settings.budget_window)
    store = call.services.store
    if budget.was_spent(store) and (refusal := await store.read(budget.refusal)):
        raise refusal
    call.budget = budget


def pay_for_rows(state: Transaction, call: Call, refusal: Refusal | None) -> None:
    """It runs under the store's lock and can still refuse, which makes the budget exact under simultaneous calls."""
    if call.budget is None:
        return
    if refusal and refusal.code in _NO_ANSWER:
        call.budget.spend(state, 0)  # it is free, but the server must still see whether the budget is spent
        return
    # "Not found" and "too many rows" tell the caller something too, so every call costs at least one row.
    call.budget.spend(state, 1)
    rows = 0 if refusal else _rows_delivered(call)
    if rows > 1:
        call.budget.spend(state, rows - 1)


def _rows_delivered(call: Call) -> int:
    """Rows are counted in the reply, wherever the tool got them. A write is one row."""
    found, reply = call.found, call.reply
    if reply is None or call.tool.writes or (isinstance(found, Report) and found.only_sums):
        return 1
    return len(reply.records) + sum(map(_rows_inside, reply.items))


def _rows_inside(value: object) -> int:
    """Each element of a list is a row, and so is each object that is the value of a field."""
    if isinstance(value, dict):
        nested = [each for each in value.values() if isinstance(each, _COLLECTIONS)]
        return sum(isinstance(each, dict) + _rows_inside(each) for each in nested)
    if isinstance(value, _COLLECTIONS):
        return len(value) + sum(map(_rows_inside, value))
    return 0
