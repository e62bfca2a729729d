"""The write server is a real process here, and is killed at each step of an execution."""

import httpx2
import pytest

from tests.support import crmguard, eventually

pytestmark = pytest.mark.both_stores

STEPS = {
    "reading the record": lambda request: request.method == "GET" and "/contacts/" in request.url.path,
    "checking the approver": lambda request: request.url.path == "/checks/approvals",
    "sending the write": lambda request: request.url.path.endswith("/emails"),
    "awaiting the reply": lambda request: request.url.path.endswith("/emails"),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("retry_at_once", [True, False])
def test_a_kill_at_any_step_ends_in_one_email_and_a_true_log(company, new_site, step, retry_at_once):
    victims, seen = [], []

    def kill(request, forward):
        seen.append(request)
        if not (victims and STEPS[step](request)):
            return forward()
        if step == "awaiting the reply":
            forward()
        victims.pop().kill()
        return None

    def emails():
        return company.value("SELECT count(*) FROM emails")

    site = new_site(meddle=kill)
    with site.write_process() as (process, agent):
        letter = {"contact_id": company.deal()["contact_id"], "subject": "s", "body": "b", "reason": "r"}
        ticket = site.approved(agent, agent.call("contact_send_email", **letter).data)
        victims.append(process)
        with pytest.raises(httpx2.TransportError):
            agent.call("proposal_execute", **ticket)
    landed, intended = step == "awaiting the reply", step in ("sending the write", "awaiting the reply")
    assert (emails(), len(site.log(kind="intent"))) == (landed, intended)

    assert crmguard("audit", "verify", home=site.home.path).returncode == 0

    seen.clear()
    with site.write_process() as (_, agent):
        if intended and not retry_at_once:
            [settlement] = eventually(lambda: site.log(kind="settlement"))
            assert settlement["change"]["state"] == ("applied" if landed else "abandoned")
            assert settlement["run_id"] == site.log(kind="intent")[0]["run_id"]
            assert {request.method for request in seen} == {"GET"}
            assert emails() == landed
        assert agent.call("proposal_execute", **ticket).data["replayed"] == landed
        assert agent.call("proposal_execute", **ticket).data["replayed"]
    last = site.log()[-1]
    assert (emails(), last["change"]["state"], last["proposal"]["status"]) == (1, "applied", "executed")
    assert last["change"]["change_id"] == company.value("SELECT idempotency_key FROM history")
