"""Each file in `tests/homes` is a home as a released version left it. Never remake one: add another.

In each, `rep` has read deal 4821; `manager` has changed its next step, and has one approved and one pending proposal.
Their keys were made for the purpose, and guard nothing but this fictional data.

A home in `postgres/` has its database beside it, from `pg_dump --inserts --no-owner --no-privileges`, in a schema named
like the file. A file in `bundles/` is what `audit export --bundle` made of the home of the same name.
"""

import json
import shutil

import pytest

from crmguard_server.config.home import Home
from crmguard_server.config.settings import load_settings
from crmguard_simulator.stack import Stack
from tests.company import Company
from tests.mcp_client import Mcp
from tests.support import DEAL, ROOT, crmguard, entries_of


def released(folder):
    files = sorted((ROOT / "tests" / "homes" / folder).glob("*.zip"))
    assert files
    return pytest.mark.parametrize("packed", files, ids=lambda path: path.stem)


@released(".")
def test_a_released_home_opens_whole(packed, tmp_path):
    shutil.unpack_archive(packed, tmp_path)
    assert_opens_whole(tmp_path)


@pytest.mark.system
@released("postgres")
def test_a_released_postgres_database_is_upgraded_and_opens_whole(packed, tmp_path, postgres):
    shutil.unpack_archive(packed, tmp_path)
    url = postgres.restore(packed.with_suffix(".sql").read_text(encoding="utf-8"), packed.stem.replace("-", "_"))
    with Home(tmp_path).settings.open("a") as settings:
        settings.write(f'database_url = "{url}"\n')
    prepared = crmguard("prepare-database", postgres.as_owner(url), home=tmp_path)
    assert prepared.returncode == 0, prepared.stderr
    assert_opens_whole(tmp_path)
    assert not Home(tmp_path).state.exists()


@released("bundles")
def test_a_released_bundle_verifies_and_answers(packed, tmp_path):
    def audit(*arguments):
        finished = crmguard("audit", *arguments, home=tmp_path)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    [verified] = json.loads(audit("verify", packed, "--json"))["logs"]
    assert (verified["problem"], verified["entries"], verified["signed_through"]) == (None, 6, 6)
    read, _, edit, close, _, _ = map(json.loads, audit("export", "--log", packed).splitlines())
    assert read["run_id"] in audit("runs", "--log", packed, "--json")
    assert read["run_id"] in audit("who-read", "deal", DEAL, "--log", packed, "--json")
    assert "deal_set_next_step" in audit("writes", "--log", packed, "--json")
    shown = audit("show", edit["run_id"], "--log", packed, "--json")
    assert edit["change"]["change_id"] in shown
    assert close["proposal"]["proposal_id"] in shown


def assert_opens_whole(path):
    home = Home(path)
    before = entries_of(home, {})
    [read], [approved], [pending] = (
        entries_of(home, {"tool": tool}) for tool in ("deal_get", "deal_close", "contact_send_email")
    )
    with Stack(home, load_settings(home).model_copy(update={"row_budget": 10})) as stack:
        company = Company(stack.ready())
        reader = Mcp(stack.urls["read"], company.token("summary", "rep", "read"))
        writer = Mcp(stack.urls["write"], company.token("pipeline", "manager", "write"))

        assert reader.call("deal_get", deal_id=DEAL).data["next_step"] == "Send the contract"
        assert reader.call("deal_list", owner_id="me").error["limit"] == 7
        answered = sum(reader.call("deal_get", deal_id=DEAL).code is None for _ in range(10))
        assert answered == 10 - 3, "one row was spent before, and two just now"

        waiting = crmguard("approvals", "list", "--user", "duty", "--json", home=path).stdout
        assert pending["proposal"]["proposal_id"] in waiting
        found = writer.call("proposal_get", proposal_id=approved["proposal"]["proposal_id"]).data
        ticket = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
        assert writer.call("proposal_execute", **ticket).code is None
        assert company.deal()["stage"] == "won"

    assert entries_of(home, {})[: len(before)] == before
    assert crmguard("audit", "verify", home=path).returncode == 0
    rebuilt = json.loads(crmguard("audit", "reconstruct", read["tool_call_id"], "--json", home=path).stdout)
    assert rebuilt["records"][0]["next_step"] != "Send the contract"
