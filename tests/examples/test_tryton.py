"""The Tryton example, against real Tryton and real oidc-provider. It is one file, so that the tests share one stack."""

import ast
import asyncio
import itertools
import json
import shutil
import sys
import time
import uuid
from contextlib import closing

import click
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import crmguard_server
from crmguard_server import Inverse, Line, Operation, Touched
from crmguard_server.contract import Case, ConnectorContract
from crmguard_server.contract.faults import connector_for
from examples.tryton.client import access_token, signed_in
from examples.tryton.connector import STAFF_SECONDS
from examples.tryton.install import HERE, install
from examples.tryton.programs import Programs, free_addresses
from examples.tryton.stack import ANN, BEN, CRMGUARD, MIA, PIPELINE_CLIENT, SUMMARY_CLIENT, Stack
from examples.tryton.tools import TRYTON, opportunity_get
from tests.examples import lost_replies
from tests.examples.lost_replies import BEFORE_THE_WRITE, THE_WRITE
from tests.examples.tryton_site import TrytonSite, launched, read_until, still_running, ticket_for
from tests.go_between import go_between
from tests.mcp_client import Mcp
from tests.support import assert_one_line, at_once, bearer, eventually, http

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def tryton(tmp_path_factory):
    install()
    folder = tmp_path_factory.mktemp("tryton") / "a run"
    with launched(folder, "--stay") as launcher:
        printed = read_until(launcher, "Ctrl-C stops everything.")
        programs = psutil.Process(launcher.pid).children(recursive=True)
        yield TrytonSite(folder, printed)
    assert launcher.returncode == 0
    assert not still_running(programs)


def propose_closing(tryton, outcome="lost"):
    agent, opportunity = tryton.agent(ANN, "write"), tryton.unused_opportunity()
    proposal = agent.call("opportunity_close", opportunity_id=opportunity, outcome=outcome, reason="Gone quiet.").data
    return agent, opportunity, proposal


def test_the_connector_is_short_and_the_example_uses_only_public_names():
    assert len((HERE / "connector.py").read_text().splitlines()) <= 250
    used = set()
    for node in (node for path in HERE.glob("*.py") for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("crmguard"):
            used |= {f"{node.module}.{each.name}".removeprefix("crmguard_server.") for each in node.names}
        elif isinstance(node, ast.Import):
            used |= {each.name for each in node.names if each.name.startswith("crmguard")} - {"crmguard_server"}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "guard":
            used.add(node.attr)
    assert {"Connector", "Integration"} <= used <= set(crmguard_server.__all__)


def test_the_command_summarizes_an_opportunity_and_a_bare_lead(tryton):
    assert "Cold store for the new quay (Harbour Foods)" in tryton.printed
    assert "48,500.00 EUR" in tryton.printed
    assert "State: lead, no amount yet, no end date yet." in tryton.printed
    assert "about the delivery dates" in tryton.printed
    assert "601 234" not in tryton.printed
    assert "ola.nowak" not in tryton.printed


def test_the_command_ends_by_itself_and_leaves_no_process(tryton, tmp_path):
    with launched(tmp_path / "run") as launcher:
        read_until(launcher, "Signed in as")
        programs = psutil.Process(launcher.pid).children(recursive=True)
        read_until(launcher, "Intact")
        assert launcher.wait(60) == 0
    assert programs
    assert not still_running(programs)


def test_the_programs_listen_on_loopback_and_stop_even_if_the_command_is_killed(tryton, tmp_path):
    with launched(tmp_path / "run", "--stay") as launcher:
        read_until(launcher, "Ctrl-C stops everything.")
        programs = psutil.Process(launcher.pid).children(recursive=True)
        sockets = [each for program in programs for each in program.net_connections()]
        assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"] * 5
        launcher.kill()
        eventually(lambda: not still_running(programs))


def test_a_person_can_call_a_tool_from_the_terminal(tryton):
    command = [sys.executable, "-m", "examples.tryton.call", BEN, "read", "opportunity_get"]
    own, hidden = (tryton.run(*command, json.dumps({"opportunity_id": each})) for each in (4, 1))
    assert (own.returncode, hidden.returncode) == (0, 1)
    assert "Freezer line" in own.stdout
    assert "No such record" in hidden.stdout
    assert tryton.run(*command[:-1], "misspelt", "{}").stdout.startswith("Unknown tool.")


def test_a_real_client_signs_in_and_people_see_different_rows(tryton):
    async def look(person):
        async with signed_in(tryton.stack, "read", SUMMARY_CLIENT, person) as client:
            got = {each: await client.call_tool("opportunity_get", {"opportunity_id": each}) for each in (1, 4, 6, 999)}
            listed = await client.call_tool("opportunity_list", {"owner": BEN})
        rows = None if listed.is_error else [row["opportunity_id"] for row in listed.structured_content["items"]]
        return [each for each, result in got.items() if not result.is_error], rows

    assert asyncio.run(look(ANN)) == ([1], None)
    assert asyncio.run(look(BEN)) == ([4], [4, 5])
    assert asyncio.run(look(MIA)) == ([1, 4, 6], [4, 5])
    assert tryton.entries(account="summary", on_behalf_of=BEN, tool="opportunity_list", row_count=2)


def test_the_provider_refuses_a_wrong_password_and_an_agent_at_the_desk(tryton):
    class Guessing(Stack):
        def password(self, person):
            return "wrong"

    with pytest.raises(click.ClickException, match="did not sign"):
        asyncio.run(access_token(Guessing(tryton.stack.folder, tryton.urls), "read", PIPELINE_CLIENT, ANN))
    with pytest.raises(click.ClickException, match="invalid_target"):
        asyncio.run(access_token(tryton.stack, "write", SUMMARY_CLIENT, ANN))
    assert Mcp(tryton.urls["write"], tryton.token(ANN, "read")).send("tools/list").response.status_code == 401
    for service, status in {"write": 401, "desk": 200}.items():
        headers = bearer(tryton.token(MIA, service))
        assert http.get(f"{tryton.urls['desk']}/api/proposals", headers=headers).status_code == status


def test_an_amount_keeps_its_currency_and_its_decimals(tryton):
    agent = tryton.agent(MIA, "read")
    rows = [agent.call("opportunity_get", opportunity_id=each).data for each in (1, 2, 3, 5)]
    expected = [("48500.00", "EUR"), (None, "EUR"), ("1200000", "JPY"), ("9100.125", "KWD")]
    assert [(row["amount"], row["currency"]) for row in rows] == expected
    assert (rows[1]["end_date"], rows[1]["customer"]) == (None, None)


def test_a_broad_list_is_refused_with_its_total_and_can_be_paged_or_narrowed(tryton):
    agent = tryton.agent(ANN, "read")
    refused = agent.call("opportunity_list", owner="me")
    assert (refused.code, refused.error["total"]) == ("too_many_rows", 30)
    assert [row["opportunity_id"] for row in agent.rows("opportunity_list", owner="me")] == [1, 2, 3, *range(7, 34)]
    assert [row["opportunity_id"] for row in agent.rows("opportunity_list", owner="me", state="lead")] == [2]
    assert agent.rows("opportunity_list", owner="me", state="won") == []
    assert {agent.call("opportunity_list", owner=each).code for each in ("nobody", "x@example.com")} == {"not_found"}
    assert agent.call("opportunity_notes_list", opportunity_id=4).code == "not_found"
    assert [row["opportunity_id"] for row in tryton.agent(MIA, "read").rows("opportunity_list", owner="nobody")] == [6]


def test_a_note_is_added_once_and_undone(tryton):
    agent, note = tryton.agent(BEN, "write"), {"opportunity_id": 5, "message": "Zażółć: they want it by May."}
    added, again = (agent.call("opportunity_add_note", **note).data for _ in range(2))
    assert (again["change_id"], tryton.notes_with("Zażółć")) == (added["change_id"], 1)
    [listed] = tryton.agent(BEN, "read").rows("opportunity_notes_list", opportunity_id=5)
    assert listed["author"] == BEN
    assert listed["message"].startswith(note["message"])
    assert tryton.agent(ANN, "write").call("opportunity_add_note", **note).code == "not_found"
    assert agent.call("change_undo", change_id=added["change_id"]).code is None
    assert tryton.notes_with("Zażółć") == 0


def test_a_note_is_held_if_its_agent_has_read_another_owners_rows(tryton):
    assert tryton.agent(MIA, "read").call("opportunity_get", opportunity_id=1).data
    agent = tryton.agent(MIA, "write")
    held = agent.call("opportunity_add_note", opportunity_id=4, message="Ann quoted 48,500.").data
    assert tryton.notes_with("Ann quoted") == 0
    assert tryton.desk(BEN, "GET", f"proposals/{held['proposal_id']}").status_code == 404
    tryton.approve(held)
    assert agent.call("proposal_execute", **ticket_for(agent, held)).code is None
    assert tryton.notes_with("Ann quoted") == 1


def test_an_approver_signs_in_at_the_desk_and_the_close_happens_once(tryton, tmp_path):
    agent, opportunity, proposal = propose_closing(tryton)
    for person, status in {ANN: 403, BEN: 404}.items():
        assert tryton.desk(person, "GET", f"proposals/{proposal['proposal_id']}").status_code == status
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert executable, "this test needs Chromium on the PATH"
        page = playwright.chromium.launch(executable_path=executable).new_page()
        page.goto(proposal["desk_url"])
        page.get_by_label("Email").fill(MIA)
        page.get_by_label("Password").fill(tryton.stack.password(MIA))
        page.screenshot(path=tmp_path / "sign-in.png")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("h1")).to_have_text(f"Close opportunity {opportunity} as lost", timeout=30_000)
        expect(page.locator("header")).to_contain_text(MIA)
        expect(page.locator("main")).to_contain_text("2400.00 EUR")
        page.screenshot(path=tmp_path / "desk.png", full_page=True)
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("status")).to_contain_text(f"Approved by {MIA}", timeout=30_000)
    assert tryton.state_of(opportunity) == "opportunity"

    ticket = ticket_for(agent, proposal)
    answers = [*at_once(4, lambda: agent.call("proposal_execute", **ticket)), agent.call("proposal_execute", **ticket)]
    assert [answer.data["replayed"] for answer in answers if not answer.code].count(False) == 1
    assert answers[-1].data["replayed"]
    assert tryton.state_of(opportunity) == "lost"
    pressed = "SELECT count(*) FROM ir_model_log WHERE resource = ? AND event = 'button'"
    assert tryton.value(pressed, f"sale.opportunity,{opportunity}") == 1
    again = agent.call("opportunity_close", opportunity_id=opportunity, outcome="cancelled", reason="Again.")
    assert again.code == "already_closed"


def test_an_edit_in_tryton_voids_an_approval(tryton):
    agent, opportunity, proposal = propose_closing(tryton, "cancelled")
    tryton.approve(proposal)
    ticket = ticket_for(agent, proposal)
    tryton.rest(ANN, "PUT", f"sale.opportunity/{opportunity}", description="They rang back").raise_for_status()
    assert agent.call("proposal_execute", **ticket).code == "record_changed"
    assert tryton.state_of(opportunity) == "opportunity"

    proposal = agent.call("opportunity_close", opportunity_id=opportunity, outcome="cancelled", reason="Even so.").data
    tryton.approve(proposal)
    assert agent.call("proposal_execute", **ticket_for(agent, proposal)).code is None
    assert tryton.state_of(opportunity) == "cancelled"


def test_a_deactivated_user_is_out_though_their_key_still_works(tryton):
    reader, writer = tryton.agent(BEN, "read"), tryton.agent(BEN, "write")
    assert reader.call("opportunity_get", opportunity_id=4).data
    assert writer.call("opportunity_add_note", opportunity_id=4, message="Before leaving.").data
    user = f"res.user/{tryton.value('SELECT id FROM res_user WHERE login = ?', BEN)}"
    tryton.rest("admin", "PUT", user, active=False).raise_for_status()
    try:
        assert writer.call("opportunity_add_note", opportunity_id=4, message="After leaving.").code == "access_revoked"
        assert tryton.desk(BEN, "GET", "proposals").status_code == 403
        time.sleep(STAFF_SECONDS)
        assert reader.call("opportunity_get", opportunity_id=4).code == "access_revoked"
        assert reader.call("opportunity_list", owner="me").code == "access_revoked"
        assert reader.call("opportunity_notes_list", opportunity_id=4).code == "access_revoked"
        assert tryton.rest(BEN, "GET", "sale.opportunity/4?f=description").status_code == 200
        assert tryton.notes_with("After leaving.") == 0
    finally:
        tryton.rest("admin", "PUT", user, active=True).raise_for_status()


def test_reconstruct_proves_a_read_after_the_record_has_changed(tryton):
    opportunity, agent = tryton.unused_opportunity(), tryton.agent(ANN, "read", run_id=str(uuid.uuid4()))
    row = agent.call("opportunity_get", opportunity_id=opportunity).data
    notes = agent.rows("opportunity_notes_list", opportunity_id=1)
    tryton.rest(ANN, "PUT", f"sale.opportunity/{opportunity}", description="Rewritten").raise_for_status()
    assert agent.call("opportunity_get", opportunity_id=opportunity).data["description"] == "Rewritten"
    got, listed, _ = tryton.entries(run_id=agent.run_id)
    for entry, received in ((got, [row]), (listed, notes)):
        rebuilt = tryton.crmguard("audit", "reconstruct", entry["tool_call_id"], "--json")
        assert rebuilt.returncode == 0, rebuilt.stderr
        assert json.loads(rebuilt.stdout)["records"] == received


def test_reconstruct_says_that_it_cannot_prove_a_deleted_note(tryton):
    opportunity, agent = tryton.unused_opportunity(), tryton.agent(ANN, "read", run_id=str(uuid.uuid4()))
    note = tryton.rest(ANN, "POST", "ir.note", resource=f"sale.opportunity,{opportunity}", message="Gone").json()
    assert agent.rows("opportunity_notes_list", opportunity_id=opportunity)
    tryton.rest("admin", "DELETE", f"ir.note/{note['id']}").raise_for_status()
    [entry] = tryton.entries(run_id=agent.run_id)
    assert_one_line(tryton.crmguard("audit", "reconstruct", entry["tool_call_id"]), "cannot be rebuilt")


@pytest.fixture(scope="module")
def bad_line(tryton):
    """A second write server in the same home, which reaches Tryton through a line that the test can break."""
    line, [address] = lost_replies.Line(tryton.keys["crmguard"]), free_addresses(1)
    origin, _, database = tryton.urls["tryton"].rpartition("/")
    with go_between(origin, line) as proxy, closing(Programs(tryton.stack.folder)) as programs:
        changed = {"CRMGUARD_CRM_URL": f"{proxy}/{database}", "CRMGUARD_RATE_LIMIT": "1000"}
        command = [CRMGUARD, "serve", "write", "--port", address.rpartition(":")[2]]
        programs.start("bad-line", command, tryton.stack.variables | changed | {"CRMGUARD_WRITE_BUDGET": "1000"})
        programs.wait_for(address)
        yield line, f"{address}/mcp"


@pytest.mark.parametrize("prepare", [lost_replies.adding_a_note, lost_replies.undoing_a_note, lost_replies.closing])
def test_a_reply_lost_at_any_step_gives_one_write_and_a_true_log(tryton, bad_line, prepare):
    line, url = bad_line
    in_doubt = {}

    def fail_at(step):
        line.set(None)
        write = prepare(tryton, url)
        first, failed = write.attempt(tryton, line, step), line.failed
        assert bool(first.code) == failed
        if (retry := write.attempt(tryton, line)).code:
            assert first.code == retry.code == "outcome_unknown"
            in_doubt[step] = write, retry.error["change_id"]
        return failed

    assert fail_at(THE_WRITE)
    assert fail_at(BEFORE_THE_WRITE)
    steps = list(itertools.takewhile(fail_at, itertools.count(1)))
    assert len(steps) >= 4
    # Only a note carries the key that proves it. For the rest, Mia looks in Tryton and says what she sees.
    assert (THE_WRITE in in_doubt) == (prepare is not lost_replies.adding_a_note)
    assert BEFORE_THE_WRITE in in_doubt
    for write, change_id in in_doubt.values():
        path, outcome = f"doubts/{change_id}/settlement", "applied" if write.is_made() else "not_applied"
        deadline = time.monotonic() + 60
        while tryton.desk(MIA, "POST", path, outcome=outcome).is_error:  # it is offered once no copy can be on its way
            assert time.monotonic() < deadline
            time.sleep(0.5)
        write.check_log(tryton)
        assert write.attempt(tryton, line).code is None
        assert write.deliveries == 1


class TestTheContract(ConnectorContract):
    test_the_approval_rule = test_the_read_servers_credential = None  # Tryton has neither

    @pytest.fixture
    def case(self, tryton, monkeypatch):
        def note(opportunity, text):
            return Operation(
                title="Add a note",
                action="add_note",
                values={"message": text},
                touched=[Touched.of(opportunity)],
                diff=[Line(field="note", after=text)],
                inverse=Inverse(action="delete_note", values={"opportunity_id": str(opportunity.id)}),
            )

        def edit():
            tryton.rest(ANN, "PUT", "sale.opportunity/3", description=str(uuid.uuid4())).raise_for_status()

        monkeypatch.setenv("TRYTON_KEYS", tryton.stack.variables["TRYTON_KEYS"])
        return Case(
            integration=TRYTON,
            home=tryton.home.path,
            person=ANN,
            stranger=BEN,
            record_type="opportunity",
            record_id=3,
            filters={"owner": ANN},
            sparse_id=2,
            reader=opportunity_get,
            plan=note,
            count=tryton.notes_with,
            edit=edit,
        )

    def test_sight_finds_every_owner_when_the_rows_need_several_requests(self, case, monkeypatch):
        async def owners_seen_by(person):
            async with connector_for(case, person) as (crm, _):
                return set((await crm.sight(person)).owners)

        monkeypatch.setattr("examples.tryton.connector.ROWS_AT_ONCE", 1)
        assert asyncio.run(owners_seen_by(MIA)) == {ANN, BEN, MIA, "nobody"}
        assert asyncio.run(owners_seen_by(BEN)) == {BEN}


def test_the_log_verifies_and_claims_no_control_that_tryton_lacks(tryton):
    verified = tryton.crmguard("audit", "verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    reads = tryton.entries(server="read", tool="opportunity_get")
    assert reads
    assert all("split" not in entry["controls"] for entry in reads)
