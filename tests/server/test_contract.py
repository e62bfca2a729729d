"""The contract passes for the mock, and fails for each connector that declares what it cannot do."""

import itertools
from dataclasses import replace

import pytest

from crmguard_server import Inverse, Line, Operation, RateLimited, Sight, Touched, Unavailable
from crmguard_server.contract import Case, ConnectorContract
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.deals import Deal, deal_get
from crmguard_server.sales.integration import SALES
from crmguard_simulator.weakened.keyless import KEYLESS
from tests.support import DEAL


def note(deal, text):
    diff, inverse = [Line(field="note", after=text)], Inverse(action="delete_note")
    return Operation(
        title="Note", action="add_note", values={"body": text}, touched=[Touched.of(deal)], diff=diff, inverse=inverse
    )


@pytest.fixture
def case(company):
    sparse, edits = company.value("SELECT min(id) FROM deals WHERE owner_id = 'rep'"), itertools.count()
    company.sql("UPDATE deals SET amount = NULL, close_date = NULL, next_step = NULL WHERE id = ?", sparse)
    return Case(
        integration=SALES,
        home=company.home.path,
        person="rep",
        stranger="teammate",
        record_type="deal",
        record_id=DEAL,
        filters={"owner_id": "rep"},
        sparse_id=sparse,
        reader=deal_get,
        plan=note,
        count=lambda text: company.value("SELECT count(*) FROM notes WHERE body = ?", text),
        edit=lambda: company.edit("PATCH", f"/deals/{DEAL}", next_step=f"Edit {next(edits)}"),
        token=lambda person, server: company.token("pipeline", person, server),
    )


class TestTheMock(ConnectorContract):
    pass


class TestTheMockWithoutItsKeys(ConnectorContract):
    @pytest.fixture
    def case(self, case):
        return replace(case, integration=KEYLESS)


class SeesAll(MockCrm):
    async def sight(self, person):
        return Sight(everybody=True)


class HidesNothing(MockCrm):
    admin_token = None

    async def token(self):
        return self.admin_token


class CountsOnePage(MockCrm):
    async def page(self, record_type, window, **filters):
        page = await super().page(record_type, window, **filters)
        return page._replace(total=len(page.records))


class SkipsARow(MockCrm):
    async def page(self, record_type, window, **filters):
        page = await super().page(record_type, window, **filters)
        return page._replace(records=page.records[1:] or page.records) if window.after else page


class IgnoresVersions(MockCrm):
    async def request(self, method, path, headers=None, **request):
        request.get("json", {}).pop("version", None)
        return await super().request(method, path, headers, **request)


class IgnoresKeys(MockCrm):
    async def request(self, method, path, headers=None, **request):
        return await super().request(method, path, None, **request)


class DeniesALostWrite(KEYLESS.connector):
    async def write(self, operation, key):
        try:
            return await super().write(operation, key)
        except Unavailable:
            raise Unavailable(sent=False) from None


class TriesAgain(KEYLESS.connector):
    async def write(self, operation, key):
        try:
            return await super().write(operation, key)
        except Unavailable:
            return await super().write(operation, f"{key}-again")


class MisreadsTheLimit(MockCrm):
    async def ask(self, method, url, headers, **request):
        try:
            return await super().ask(method, url, headers, **request)
        except RateLimited:
            raise Unavailable from None


class LetsAnybodyApprove(MockCrm):
    async def may_approve(self, person, questions):
        return [True] * len(questions)


class HasNoPast(MockCrm):
    async def as_it_was(self, record_type, record_id, version):
        return await self.get(record_type, record_id)


@pytest.mark.parametrize(
    ("connector", "test", "words"),
    [
        (SeesAll, "test_visibility", "shows the stranger"),
        (HidesNothing, "test_visibility", "declares visibility"),
        (HidesNothing, "test_the_read_servers_credential", "can write"),
        (CountsOnePage, "test_paging", "total is 2"),
        (SkipsARow, "test_paging", "every record once"),
        (IgnoresVersions, "test_a_stale_version", "declares conditional_writes"),
        (IgnoresKeys, "test_a_lost_reply", "declares idempotency_keys"),
        (DeniesALostWrite, "test_a_lost_reply", "denied a write"),
        (TriesAgain, "test_a_lost_reply", "wrote 2 times"),
        (MisreadsTheLimit, "test_a_rate_limit", "RateLimited"),
        (LetsAnybodyApprove, "test_the_approval_rule", "refuse the stranger"),
        (HasNoPast, "test_history", "declares history"),
    ],
)
def test_a_connector_that_declares_what_it_cannot_do_fails(company, case, monkeypatch, connector, test, words):
    monkeypatch.setattr(HidesNothing, "admin_token", company.token(None, "admin", "crm"))
    with pytest.raises(AssertionError, match=words):
        getattr(ConnectorContract(), test)(replace(case, integration=replace(SALES, connector=connector)))


def test_an_output_that_cannot_take_an_empty_field_fails(case):
    class Strict(Deal):
        close_date: str

    with pytest.raises(ValueError, match="close_date"):
        ConnectorContract().test_empty_fields(replace(case, reader=replace(deal_get, output=Strict)))


def test_a_deal_without_an_amount_or_a_date_is_listed_and_can_be_edited(case, site):
    [listed] = [row for row in site.read().rows("deal_list", owner_id="me") if row["deal_id"] == case.sparse_id]
    assert (listed["amount"], listed["close_date"], listed["next_step"]) == (None, None, None)
    assert site.write().call("deal_set_next_step", deal_id=case.sparse_id, next_step="Ask").code is None
