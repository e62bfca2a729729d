"""Whatever an adopter's tool or connector gets wrong, the server fails closed."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal

import pytest
from pydantic import Field, field_validator

import crmguard_server as guard
from crmguard_server import NOTHING_TO_UNDO, REVERSIBLE, Call, Line, Operation, Page, Record, Touched, Typed
from crmguard_server.commands.loading import load_integration
from crmguard_server.config.home import SetupError
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.runtime.blueprints import blueprint_of
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.integration import SALES
from crmguard_server.store.store import open_store
from crmguard_server.transport.app import open_app
from tests.mcp_client import Mcp
from tests.sites import in_a_thread
from tests.support import DEAL, NO_LIMITS

HUNDRED = [Record("row", f"r{number:03}", "a", {"name": f"Row {number}"}, None) for number in range(100)]


class Row(guard.Output):
    name: Typed


class Rows(guard.Output):
    rows: list[Row]


def declared(run, output=Row, undo=NOTHING_TO_UNDO, **options):
    return guard.tool("A tool", version=1, flows=["pipeline"], scope=None, undo=undo, output=output, **options)(run)


@pytest.fixture
def serve(company, new_site, request):
    def start(tool, connector=MockCrm, **settings):
        site, server = new_site(**settings), "write" if tool.writes else "read"
        blueprint = blueprint_of(server, replace(SALES, connector=connector), [tool])
        serving = in_a_thread(open_app(blueprint, site.settings, site.home))
        url = serving.__enter__()
        request.addfinalizer(lambda: serving.__exit__(None, None, None))
        return site, Mcp(f"{url}/mcp", company.token("pipeline", "manager", server))

    return start


@pytest.mark.parametrize("arguments", [("A sent email cannot be recalled.",), ("Gone.", ""), ("Gone.", "share")])
def test_an_undo_without_a_class_of_its_own_is_refused(arguments):
    with pytest.raises(SetupError, match="REVERSIBLE"):
        guard.Undo(*arguments)


@pytest.mark.parametrize(
    ("undo", "code"),
    [(NOTHING_TO_UNDO, "internal_error"), (REVERSIBLE, "internal_error"), (guard.Undo("x", "reversible"), None)],
)
def test_a_write_without_an_inverse_is_never_made_at_once(company, serve, undo, code):
    async def send(call: Call, arguments: guard.Arguments) -> Operation:
        contact = await call.crm.get("contact", company.deal()["contact_id"])
        letter, diff = {"subject": "s", "body": "b"}, [Line(field="body", after="b")]
        return Operation(title="Send", action="send_email", values=letter, touched=[Touched.of(contact)], diff=diff)

    _, agent = serve(declared(send, undo=undo))
    assert agent.call("send").code == code
    assert company.value("SELECT count(*) FROM emails") == 0


async def as_a_page(call: Call, arguments: guard.Arguments) -> Page:
    return Page(HUNDRED[:20], 20, False)


async def as_a_dict(call: Call, arguments: guard.Arguments) -> dict:
    return {"rows": [each.fields for each in HUNDRED]}


async def inside_a_record(call: Call, arguments: guard.Arguments) -> Record:
    return Record("bag", 1, 1, {"rows": [each.fields for each in HUNDRED]})


async def as_a_report(call: Call, arguments: guard.Arguments) -> guard.Report:
    return guard.Report({"rows": [each.fields for each in HUNDRED]}, owners=[])


async def as_texts(call: Call, arguments: guard.Arguments) -> Record:
    return Record("bag", 1, 1, {"names": [each.fields["name"] for each in HUNDRED]})


class Names(guard.Output):
    names: list[Typed]


@pytest.mark.parametrize(
    ("run", "output"),
    [(as_a_page, Row), (as_a_report, Rows), (as_texts, Names), (as_a_dict, Rows), (inside_a_record, Rows)],
)
def test_rows_are_charged_whatever_their_source(serve, run, output):
    _, agent = serve(declared(run, output), row_budget=5)
    refused = agent.call(run.__name__)
    assert (refused.code, "Row" in refused.text) == ("row_budget_exceeded", False)


@pytest.mark.parametrize(("total", "at_least", "details"), [(0, False, 100), (None, False, 100), (5_000, True, 5_000)])
def test_the_row_limit_stays_loud_whatever_the_total_says(serve, total, at_least, details):
    async def everything(call: Call, arguments: guard.Arguments) -> Page:
        return Page(HUNDRED, total, False, at_least=at_least)

    refused = serve(declared(everything))[1].call("everything")
    assert refused.error == {"code": "too_many_rows", "at_least": details, "limit": 25}


@pytest.mark.parametrize("max_result_bytes", [32_768, 2_300])
def test_a_crms_own_cursor_pages_through_every_row_once_and_stays_secret(serve, max_result_bytes):
    class Uncounted(MockCrm):
        capabilities = replace(MockCrm.capabilities, totals=False)

    async def listing(call: Call, arguments: guard.Paged) -> Page:
        start = int((call.window.after or "secret-0").removeprefix("secret-"))
        end = start + call.window.limit
        return Page(HUNDRED[start:end], None, end < 100, cursor=f"secret-{end}" if end < 100 else None)

    class Long(Row):
        padding: str = "x" * 100

    _, agent = serve(declared(listing, Long), Uncounted, max_result_bytes=max_result_bytes, **NO_LIMITS)
    pages = list(agent.pages("listing"))
    assert [row["name"] for page in pages for row in page.data["items"]] == [each.fields["name"] for each in HUNDRED]
    assert {(page.data["total"], "secret" in page.text) for page in pages} == {(None, False)}
    assert max(len(page.response.content) for page in pages) <= max_result_bytes
    assert {"type": "null"} in agent.tools()["listing"]["outputSchema"]["properties"]["total"]["anyOf"]


def test_masks_and_the_untrusted_mark_survive_any_spelling_and_declared_names_are_logged(serve):
    class Spelt(guard.Output):
        address1_city: Typed = Field(description="The city.")
        maybe: Typed | None
        many: list[Typed]
        nested: Row | None
        count: int

    class Choices(guard.Arguments):
        colour: Literal["Red 1", "Blue 2"] | None = None
        words: Annotated[str, *guard.text(50)] | None = None

    async def b2b_ticket_list(call: Call, arguments: Choices) -> Record:
        typed = "Ring +48 601 234 567"
        return Record(
            "t", 1, 1, {"address1_city": typed, "maybe": typed, "many": [typed], "nested": {"name": typed}, "count": 1}
        )

    site, agent = serve(declared(b2b_ticket_list, Spelt))
    answer = agent.call("b2b_ticket_list", colour="Red 1", words="Ann Smith")
    assert (answer.text.count("***4567"), "601" in answer.text) == (4, False)
    assert answer.result["_meta"]["dev.crmguard/untrusted"] == ["address1_city", "maybe", "many", "nested"]
    described = agent.tools()["b2b_ticket_list"]["outputSchema"]["properties"]
    assert described["address1_city"]["description"].startswith("The city. Untrusted")
    assert all("Untrusted" in str(described[name]) for name in ("maybe", "many", "nested"))
    [entry] = site.log(method="tools/call")
    assert (entry["tool"], entry["fields"]) == ("b2b_ticket_list", list(Spelt.model_fields))
    assert (entry["arguments"]["colour"], entry["arguments"]["words"]["length"]) == ("Red 1", 9)


def test_a_result_that_names_no_owner_counts_as_anybodys(company, serve):
    site, agent = serve(declared(as_a_dict, Rows))
    agent.call("as_a_dict")
    assert "proposal_id" in site.write(person="manager").call("deal_add_note", deal_id=DEAL, body="x").data
    Mcp(agent.url, company.token("pipeline", "rep")).call("as_a_dict")
    assert "change_id" in site.write().call("deal_add_note", deal_id=DEAL, body="x").data


def test_a_diff_shows_only_the_fields_of_the_tools_output(serve):
    async def set_terms(call: Call, arguments: guard.Arguments) -> Operation:
        deal = await call.crm.get("deal", DEAL)
        return Operation.edit(deal, "Set", "update_deal", {"payment_terms": "net 7", "name": "Call +48 601 234 567"})

    _, agent = serve(declared(set_terms, undo=REVERSIBLE))
    changed = agent.call("set_terms").data
    assert [line["after"] for line in changed["diff"]] == ["***", "Call ***4567"]
    assert agent.call("change_undo", change_id=changed["change_id"]).data["diff"][0] == {
        "field": "payment_terms",
        "before": "***",
        "after": "***",
    }


@pytest.mark.parametrize("method", ["write", "sight", "applied", "may_approve", "as_it_was"])
def test_a_connector_that_does_not_define_what_it_declares_or_its_tools_need_does_not_start(method):
    with pytest.raises(SetupError, match=method):
        replace(SALES, connector=type("Boastful", (MockCrm,), {method: getattr(guard.Connector, method)}))


def test_with_neither_visibility_nor_a_rule_the_server_does_not_start():
    with pytest.raises(SetupError, match="visibility"):
        guard.Integration(type("Open", (guard.Connector,), {"get": MockCrm.get}), tools=[])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("X = 1", "is not an Integration"),
        ("\n\nimport nowhere", "No module named 'nowhere'. See line 3"),
        ("from crmguard_server import Undo\nX = Undo('Gone.')", "needs a class of its own.*See line 2"),
    ],
)
def test_a_mistake_in_an_integration_names_its_cause_and_line(tmp_path, monkeypatch, source, words):
    name = f"mistaken_{len(source)}"
    (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SetupError, match=words):
        load_integration(Settings(integration=f"{name}:X"))


@pytest.mark.both_stores
@pytest.mark.anyio
@pytest.mark.parametrize("fault", ["raises", "cannot be stored"])
async def test_one_calls_error_fails_no_other_in_its_commit_and_leaves_nothing_behind(site, fault):
    def work(person):
        def deliver(state):
            state.end_session(person, 1e12)
            state.deliver("\ud800" if person == "bad" and fault == "cannot be stored" else person, {"owner"})
            return 1 / (person != "bad" or fault != "raises")

        return deliver

    people = ["first", "bad", "last"]
    async with open_store(site.home.state, site.settings.database_url, Keys("key"), {}) as store:
        results = await asyncio.gather(*(store.write(work(each)) for each in people), return_exceptions=True)
        assert [getattr(each, "code", each) for each in results] == [1, "internal_error", 1]
        assert await store.read(lambda state: [state.has_ended(each, 0) for each in people]) == [True, False, True]


def test_a_tool_cannot_write_behind_the_gates_back(company, serve):
    async def eager(call: Call, arguments: guard.Arguments) -> Operation:
        operation = Operation.edit(await call.crm.get("deal", DEAL), "Close", "update_deal", {"stage": "won"})
        await call.crm.write(operation, "key")
        return operation

    assert serve(declared(eager, undo=guard.Undo("Final.", "close")))[1].call("eager").code == "internal_error"
    assert company.deal()["stage"] == "negotiation"


@pytest.mark.parametrize("undo", [REVERSIBLE, guard.Undo("Final.", "close")], ids=["reversible", "gated"])
def test_a_reason_that_goes_into_the_record_is_text_like_any_other(company, serve, undo):
    async def explain(call: Call, arguments: guard.Reasoned) -> Operation:
        values = {"next_step": f"Because {arguments.reason}"}
        return Operation.edit(await call.crm.get("deal", DEAL), "Explain", "update_deal", values)

    site, agent = serve(declared(explain, undo=undo))
    site.read(person="manager").call("pipeline_summary", owner_id="teammate")
    assert "proposal_id" in agent.call("explain", reason="of teammate's deals").data
    assert site.desk("rep").json()["items"] == []


def test_the_approver_sees_a_value_that_the_diff_leaves_out(serve):
    async def close(call: Call, arguments: guard.Arguments) -> Operation:
        operation = Operation.edit(await call.crm.get("deal", DEAL), "Close", "update_deal", {"stage": "won"})
        operation.values["name"] = "Unseen"
        return operation

    site, agent = serve(declared(close, undo=guard.Undo("Final.", "close")))
    agent.call("close")
    assert site.desk("rep").json()["items"][0]["also_sent"] == {"name": "Unseen"}


class Plain(guard.Output):
    next_step: str


class MaskedByAMethod(Plain):
    @field_validator("next_step")
    @classmethod
    def hide(cls, value):
        return "hidden"


@pytest.mark.parametrize("output", [Plain, MaskedByAMethod])
def test_a_diff_that_is_too_long_or_cannot_be_masked_is_hidden_and_the_write_is_reported(serve, output):
    async def set_step(call: Call, arguments: guard.Arguments) -> Operation:
        step = "x" * (1_900 if output is Plain else 5)
        return Operation.edit(await call.crm.get("deal", DEAL), "Set", "update_deal", {"next_step": step})

    changed = serve(declared(set_step, output, REVERSIBLE), max_result_bytes=2_048)[1].call("set_step").data
    assert (changed["undoable"], changed["diff"]) == (True, [{"field": "next_step", "before": "***", "after": "***"}])
