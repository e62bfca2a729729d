"""Each file in `tests/homes` is a home as a released version left it. Never remake one: add another.

In each, `rep` has read deal 4821; `manager` has changed its next step, and has one approved and one pending proposal.
Their keys were made for the purpose, and guard nothing but this fictional data.
"""

import json
import shutil

import pytest

from crmguard_server.home import Home
from crmguard_server.settings import load_settings
from crmguard_simulator.stack import Stack
from tests.company import Company
from tests.mcp_client import Mcp
from tests.support import DEAL, ROOT, crmguard, entries_of


@pytest.mark.parametrize("packed", sorted((ROOT / "tests" / "homes").glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_home_opens_whole(packed, tmp_path):
    shutil.unpack_archive(packed, tmp_path)
    home = Home(tmp_path)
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

        waiting = crmguard("approvals", "list", "--user", "duty", "--json", home=tmp_path).stdout
        assert pending["proposal"]["proposal_id"] in waiting
        found = writer.call("proposal_get", proposal_id=approved["proposal"]["proposal_id"]).data
        ticket = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
        assert writer.call("proposal_execute", **ticket).code is None
        assert company.deal()["stage"] == "won"

    assert entries_of(home, {})[: len(before)] == before
    assert crmguard("audit", "verify", home=tmp_path).returncode == 0
    rebuilt = json.loads(crmguard("audit", "reconstruct", read["tool_call_id"], "--json", home=tmp_path).stdout)
    assert rebuilt["records"][0]["next_step"] != "Send the contract"
