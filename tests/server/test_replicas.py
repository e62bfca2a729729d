"""Two replicas of each service, as real processes behind the nginx configuration of the docs."""

import asyncio
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest

from crmguard_agent.sign_in import walk_pages
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify
from crmguard_simulator.stack import Stack
from tests import mcp_client
from tests.company import Company
from tests.deployed import HeldCrm, served
from tests.go_between import go_between
from tests.mcp_client import Mcp
from tests.proxied import nginx
from tests.support import DEAL, at_once, bearer, eventually

pytestmark = pytest.mark.system
PUBLIC = {
    "read": "https://read.example.com/mcp",
    "write": "https://write.example.com/mcp",
    "desk": "https://desk.example.com",
}
SETTINGS = {f"{service}_url": url for service, url in PUBLIC.items()} | {
    "allowed_hosts": [urlsplit(url).hostname for url in PUBLIC.values()],
    "allowed_origins": [PUBLIC["desk"]],
    "row_budget": 60,
    "rate_limit": 1000,
    "crm_timeout": 30,
}


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A CRM, and an issuer at which the public addresses are registered."""
    with Stack(Home(tmp_path_factory.mktemp("company")), Settings(token_ttl=3600), skip=PUBLIC.keys()) as stack:
        stack.ready().restart("issuer", **SETTINGS)
        company = Company(stack)
        company.urls = stack.urls | PUBLIC
        yield company


class Deployment:
    def __init__(self, company, folder, database_url, cleanup):
        self.company, self.held = company, None
        self.homes = [Home(folder / name) for name in (["first", "second"] if database_url else ["shared"] * 2)]
        crm = company.urls["crm"]
        watched = go_between(crm, lambda request, forward: self.held(request, forward) if self.held else forward())
        changed = SETTINGS | {
            "crm_url": cleanup.enter_context(watched),
            "crm_resource": crm,
            "database_url": database_url,
        }
        self.settings = company.stack.settings.model_copy(update=changed)
        for home in self.homes:
            shutil.copytree(company.home.path / "secrets", home.path / "secrets", dirs_exist_ok=True)
        self.replicas = {
            service: [
                cleanup.enter_context(served(service, home, self.settings, "--metrics-port", 0)) for home in self.homes
            ]
            for service in PUBLIC
        }
        addresses = {service: [each.address for each in pair] for service, pair in self.replicas.items()}
        self.new_client = cleanup.enter_context(nginx(folder, addresses))
        self.http = cleanup.enter_context(self.new_client())
        cleanup.enter_context(pytest.MonkeyPatch.context()).setattr(mcp_client, "http", self.http)

    def agent(self, service, person="rep", replica=None):
        """Through nginx, unless a replica is named."""
        url = PUBLIC[service] if replica is None else f"{self.replicas[service][replica].url}/mcp"
        return Mcp(url, self.company.token("pipeline", person, service))

    def propose(self, agent, subject):
        letter = {"contact_id": self.company.deal()["contact_id"], "subject": subject, "body": "b", "reason": "r"}
        return agent.call("contact_send_email", **letter).data["proposal_id"]

    def approve(self, proposal_id):
        url, headers = f"{PUBLIC['desk']}/api/proposals/{proposal_id}", bearer(self.company.token(None, "duty", "desk"))
        decision = {"decision": "approve", "digest": self.http.get(url, headers=headers).json()["digest"]}
        self.http.post(f"{url}/decision", json=decision, headers=headers).raise_for_status()
        found = self.agent("write").call("proposal_get", proposal_id=proposal_id).data
        return {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}

    def emails(self):
        return self.company.value("SELECT count(*) FROM emails")

    def calls(self, service, **labels):
        return [each.metric("crmguard_calls_total", **labels) for each in self.replicas[service]]

    def log(self, home):
        return closing(Log(home.state, self.settings.database_url))

    @contextmanager
    def one_call_held(self, service, *call, **arguments):
        """Yields the replica that has the call, which is waiting for the CRM, and the answer to come."""
        with ThreadPoolExecutor(1) as pool, HeldCrm() as self.held:
            answer = pool.submit(self.agent(service).call, *call, **arguments)
            eventually(lambda: self.held.asked)
            [busy] = [each for each in self.replicas[service] if each.metric("crmguard_calls_in_flight")]
            yield busy, answer


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def deploy(company, tmp_path_factory, request):
    @contextmanager
    def start():
        database_url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else ""
        with ExitStack() as cleanup:
            yield Deployment(company, tmp_path_factory.mktemp("replicas"), database_url, cleanup)

    return start


@pytest.fixture(scope="module")
def both(deploy):
    with deploy() as deployment:
        yield deployment


def test_the_challenge_leads_to_the_metadata_and_nothing_else_is_passed_on(both):
    for service in ("read", "write"):
        challenge = Mcp(PUBLIC[service], "").send("tools/list").response.headers["www-authenticate"]
        metadata = both.http.get(challenge.split('resource_metadata="')[1].rstrip('"')).json()
        assert metadata["resource"] == PUBLIC[service]
    for service, most in [("read", 2**20), ("write", 2**20), ("desk", 2**15)]:
        for path in ("metrics", "healthz", "readyz", "openapi.json"):
            assert both.http.get(f"https://{service}.example.com/{path}").status_code == 404
        too_large = both.http.post(PUBLIC[service], content=b" " * (most + 1))
        assert (too_large.status_code, "nginx" in too_large.text) == (413, True)
    assert both.http.get("https://other.example.com/mcp").status_code == 421
    assert both.agent("read").send("tools/list", headers={"Origin": "https://example.org"}).response.status_code == 403


def test_a_proposal_made_on_one_replica_executes_once_on_the_other(both):
    before, first, second = both.emails(), both.agent("write", replica=0), both.agent("write", replica=1)
    ticket = both.approve(both.propose(first, "Across"))
    assert [each.call("proposal_execute", **ticket).data["replayed"] for each in (second, first)] == [False, True]
    assert both.emails() == before + 1

    agent = both.agent("write")
    ticket = both.approve(both.propose(agent, "Raced"))
    answers = at_once(8, lambda: agent.call("proposal_execute", **ticket).data)
    assert (len({each["change_id"] for each in answers}), both.emails()) == (1, before + 2)
    eventually(lambda: min(both.calls("write", tool="proposal_execute")) > 1)


def test_a_cursor_works_on_either_replica(both):
    asked = {"owner_id": "rep"}
    cursor = both.agent("read", "director", replica=0).call("deal_list", **asked).error["cursor"]
    one, other = (both.agent("read", "director", each).call("deal_list", cursor=cursor, **asked) for each in (0, 1))
    assert one.data["items"] == other.data["items"] != []


def test_the_row_budget_is_exact_under_simultaneous_calls(both):
    agent = both.agent("read", "manager")
    codes = at_once(80, lambda: agent.call("deal_get", deal_id=DEAL).code)
    assert (codes.count(None), codes.count("row_budget_exceeded")) == (60, 20)
    eventually(lambda: all(both.calls("read", tool="deal_get")))


def test_a_person_signs_in_and_approves_at_the_desk(company, both):
    agent = both.agent("write")
    page = f"{PUBLIC['desk']}/proposals/{(proposal_id := both.propose(agent, 'By hand'))}"
    with both.new_client() as browser:
        to_the_issuer = browser.get(page)
        assert "secure" in to_the_issuer.headers["set-cookie"]
        back = asyncio.run(walk_pages(company.login(None, "duty", "desk"), to_the_issuer.headers["location"]))
        shown = browser.get(back, follow_redirects=True)
        assert (shown.status_code, shown.url) == (200, page)
        assert browser.get(f"{PUBLIC['desk']}/desk.css").is_success
        form = dict(re.findall(r'name="(csrf|digest)" value="([^"]+)"', shown.text)) | {"decision": "approve"}
        assert "Approved by duty" in browser.post(page, data=form, follow_redirects=True).text
    assert agent.call("proposal_get", proposal_id=proposal_id).data["status"] == "approved"


def test_calls_go_on_without_a_replica_no_write_is_sent_twice_and_the_log_verifies(deploy):
    with deploy() as failing:
        with failing.one_call_held("read", "deal_get", deal_id=DEAL) as (replica, read):
            replica.process.kill()
            replica.process.wait()
        assert read.result().code is None
        with failing.one_call_held("write", "deal_add_note", deal_id=DEAL, body="Once.") as (replica, write):
            replica.process.kill()
            assert (write.result().response.status_code, len(failing.held.asked)) == (502, 1)
        failing.replicas["desk"][0].process.terminate()
        failing.replicas["desk"][0].process.wait()

        before, agent = failing.emails(), failing.agent("write")
        for subject in ("First", "Second"):
            assert agent.call("proposal_execute", **failing.approve(failing.propose(agent, subject))).code is None
            assert failing.agent("read").call("deal_get", deal_id=DEAL).code is None
        assert failing.emails() == before + 2

        everyone = [each.process for pair in failing.replicas.values() for each in pair]
        for process in everyone:
            process.terminate()
        assert sorted(process.wait() for process in everyone) == [-9, -9, 0, 0, 0, 0]
        verdicts = []
        for home in failing.homes:
            with failing.log(home) as log:
                verdicts.append(verify(log))
        assert [verdict.problem for verdict in verdicts] == [None, None]
        assert max(verdict.signed_through for verdict in verdicts) == verdicts[0].entries > 10
