"""The contract. Each test checks what the connector declares, and what the server relies on if it does not."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial, wraps
from typing import Any

import pytest

from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.connector import Connector, Question
from crmguard_server.contract.case import Case
from crmguard_server.contract.faults import connector_for
from crmguard_server.masking.masker import Masker
from crmguard_server.operation import Operation
from crmguard_server.records import Record, Window
from crmguard_server.refusal import Refusal

MAX_RECORDS = 1_000


def _run(check: Callable[[Any, Case], Coroutine[Any, Any, None]]) -> Callable[[Any, Case], None]:
    """So that the tests need no pytest plugin for asyncio."""

    @wraps(check)
    def test(self: Any, case: Case) -> None:
        asyncio.run(check(self, case))

    return test


class ConnectorContract:
    """The subclass, whose name begins with `Test`, supplies a pytest fixture named `case`."""

    @_run
    async def test_visibility(self, case: Case) -> None:
        async with connector_for(case, case.person) as (crm, _), connector_for(case, case.stranger) as (theirs, _):
            owner = (await crm.get(case.record_type, case.record_id)).owner
            assert owner == case.person, f"The record must name {case.person} as its owner, and names {owner}."
            if _writes(case) or not crm.capabilities.visibility:
                assert (await crm.sight(case.person)).covers([owner]), "`sight` hides a person's own records."
                assert not (await crm.sight(case.stranger)).covers([owner]), "`sight` shows the stranger the record."
            if crm.capabilities.visibility:
                code = await _code(theirs.get(case.record_type, case.record_id))
                assert code == "not_found", "It declares visibility, but the stranger got no NotFound."
                code = await _code(theirs.page(case.record_type, Window(1), **case.filters))
                assert code == "not_found", "The stranger's list must be NotFound, and not empty."

    @_run
    async def test_paging(self, case: Case) -> None:
        async with connector_for(case, case.person, "read") as (crm, _):
            whole = await crm.page(case.record_type, Window(MAX_RECORDS), **case.filters)
            expected = [record.id for record in whole.records]
            assert 3 <= len(expected) < MAX_RECORDS, f"`filters` must select from 3 to {MAX_RECORDS} records."
            window, paged = Window(2), []
            for _page in range(len(expected)):
                page = await crm.page(case.record_type, window, **case.filters)
                paged += [record.id for record in page.records]
                assert len(page.records) <= 2, "A page holds more records than the window's limit."
                if page.total is not None or crm.capabilities.totals:
                    right = page.total <= len(expected) if page.total and page.at_least else page.total == len(expected)
                    assert right, f"{len(expected)} records match, but a page's total is {page.total}."
                assert not (page.at_least and crm.capabilities.totals), "It declares totals, but gives a lower bound."
                if not page.more:
                    break
                window = Window(2, page.cursor or str(page.records[-1].id))
            assert paged == expected, "Paging does not give every record once, in the order of the whole list."

    @_run
    async def test_empty_fields(self, case: Case) -> None:
        async with connector_for(case, case.person, "read") as (crm, _):
            sparse = await crm.get(case.record_type, case.sparse_id)
            listed = await crm.page(case.record_type, Window(MAX_RECORDS), **case.filters)
        rows = [record.fields for record in (sparse, *listed.records)]
        assert len(case.reader.project(rows, Masker(Keys("contract"), Rules()))) == len(rows)

    @_run
    async def test_a_stale_version(self, case: Case) -> None:
        async with connector_for(case, case.person) as (crm, _):
            before, operation, text = await _planned(case, crm)
            case.edit()
            after = await crm.get(case.record_type, case.record_id)
            assert after.version != before.version, "An edit must change the record's version."
            if crm.capabilities.conditional_writes:
                code = await _code(crm.write(operation, _key()))
                assert code == "record_changed", "It declares conditional_writes, but wrote."
                assert case.count(text) == 0, "It raised RecordChanged, and wrote all the same."

    @_run
    async def test_a_lost_reply(self, case: Case) -> None:
        """The reply to each request of a write is lost in turn, and at last none is."""
        async with connector_for(case, case.person) as (crm, faults):
            for step in range(1, 100):
                (_, operation, text), key = await _planned(case, crm), _key()
                assert await _landed(crm, operation, key) is None, "It says that a write landed which was never sent."
                faults.requests, faults.lose_reply_to = 0, step
                refusal = await _refusal(crm.write(operation, key))
                lost, faults.lose_reply_to, made = faults.requests >= step, None, case.count(text)
                assert made <= 1, f"With the reply to request {step} lost, it wrote {made} times."
                assert made or refusal, "It reported a write that the CRM does not have."
                assert not (made and refusal and refusal.proves_nothing_written), "It denied a write that had landed."
                landed = await _landed(crm, operation, key)
                assert made or not landed, "It says that a write landed which the CRM does not have."
                if crm.capabilities.idempotency_keys:
                    assert bool(landed) == bool(made), "It declares idempotency_keys, but `applied` missed a write."
                    again = await crm.write(operation, key)
                    assert case.count(text) == 1, "It declares idempotency_keys, but one key wrote twice."
                    assert again.replayed == bool(made), "`replayed` must say whether the key had been applied."
                if not lost:
                    assert refusal is None, f"With no fault, the write was refused with {refusal and refusal.code}."
                    return

    @_run
    async def test_a_rate_limit(self, case: Case) -> None:
        async with connector_for(case, case.person) as (crm, faults):
            _, operation, _ = await _planned(case, crm)
            status, headers, body = case.rate_limit_answer
            faults.turn_away_with = status, dict(headers), body
            for attempt in (partial(crm.get, case.record_type, case.record_id), partial(crm.write, operation, _key())):
                faults.requests = 0
                code = await _code(attempt())
                assert code == "crm_rate_limited" or not faults.requests, f"Raise RateLimited, in place of {code}."

    @_run
    async def test_the_read_servers_credential(self, case: Case) -> None:
        _needs(case, "read_only_credential")
        async with connector_for(case, case.person, "read") as (crm, _):
            _, operation, text = await _planned(case, crm)
            await _refusal(crm.write(operation, _key()))
        assert case.count(text) == 0, "It declares read_only_credential, but the read server's can write."

    @_run
    async def test_the_approval_rule(self, case: Case) -> None:
        _needs(case, "approval_rule")
        async with connector_for(case, case.person) as (crm, _):
            _, operation, _ = await _planned(case, crm)
            asked = [Question(tool.undo.operation_class, operation) for tool in case.integration.tools if tool.gated]
            allowed = await crm.may_approve(case.stranger, asked)
        assert allowed == [False] * len(asked), "It must answer each question, and refuse the stranger."

    @_run
    async def test_history(self, case: Case) -> None:
        _needs(case, "history")
        async with connector_for(case, case.person, "read") as (crm, _):
            before = await crm.get(case.record_type, case.record_id)
            case.edit()
            after = await crm.get(case.record_type, case.record_id)
            rebuilt = [await crm.as_it_was(each.type, each.id, each.version) for each in (before, after)]
        expected = [before.fields, after.fields]
        assert [each.fields for each in rebuilt] == expected, "It declares history, but gives another version."


def _needs(case: Case, capability: str) -> None:
    if not getattr(case.integration.connector.capabilities, capability):
        pytest.skip(f"The connector does not declare {capability}.")


def _writes(case: Case) -> bool:
    return any(tool.writes for tool in case.integration.tools)


def _key() -> str:
    return f"chg_{secrets.token_hex(12)}"


async def _planned(case: Case, crm: Connector) -> tuple[Record, Operation, str]:
    record, text = await crm.get(case.record_type, case.record_id), f"Contract {secrets.token_hex(8)}"
    return record, case.plan(record, text), text


async def _landed(crm: Connector, operation: Operation, key: str) -> Record | None:
    return await (crm.applied(key) if crm.capabilities.idempotency_keys else crm.find_out(operation, key))


async def _refusal(attempt: Awaitable[object]) -> Refusal | None:
    try:
        await attempt
    except Refusal as refusal:
        return refusal
    return None


async def _code(attempt: Awaitable[object]) -> str | None:
    refusal = await _refusal(attempt)
    return refusal.code if refusal else None
