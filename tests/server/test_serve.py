"""`crmguard serve` as real processes: where it listens, its workers, its metrics and its stop."""

import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from crmguard_server.audit import checkpoints
from crmguard_server.commands.serve import serve
from crmguard_server.config.home import CHECKPOINTS, SetupError
from crmguard_server.runtime import serving
from tests.deployed import HeldCrm, has_ended, served
from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, assert_one_line, crmguard, eventually, http

PUBLIC = {
    "read_url": "https://read.example.com/mcp",
    "allowed_hosts": "read.example.com",
    "allowed_origins": "https://desk.example.com",
}


@pytest.fixture
def attempt(monkeypatch, tmp_path):
    """What `serve` says, with nothing bound, whatever it decides."""

    def only_tell(port, host):
        raise SetupError(f"Would listen on {host} {port}")

    def run(*arguments, **settings):
        variables = {f"CRMGUARD_{name.upper()}": value for name, value in settings.items()}
        [line] = CliRunner().invoke(serve, [*arguments, "--home", str(tmp_path)], env=variables).stderr.splitlines()
        return line

    monkeypatch.setattr(serving, "listen", only_tell)
    return run


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_listening_beyond_loopback_takes_https_and_named_hosts_and_origins(attempt, host):
    assert f"Would listen on {host} " in attempt("read", "--host", host, **PUBLIC)
    assert "write_url" in attempt("write", "--host", host, **PUBLIC)
    for setting, value in [
        ("read_url", "http://read.example.com/mcp"),
        ("allowed_hosts", ""),
        ("allowed_hosts", "read.example.com *.example.com"),
        ("allowed_origins", ""),
        ("allowed_origins", "*"),
        ("allowed_origins", "https://desk.example.com:*"),
    ]:
        assert setting in attempt("read", "--host", host, **PUBLIC | {setting: value})


def test_loopback_takes_nothing_and_a_name_is_not_trusted_to_mean_it(attempt):
    assert attempt("read").endswith("127.0.0.1 8702")
    assert attempt("read", "--host", "localhost").endswith("127.0.0.1 8702")
    assert attempt("read", "--host", "::1").endswith("::1 8702")
    for host in ["", "0", "example.com"]:
        assert "--host takes an IP address" in attempt("read", "--host", host)


def test_behind_https_a_service_keeps_its_usual_port(attempt):
    assert attempt("read", **PUBLIC).endswith(" 8702")
    assert attempt("desk", desk_url="https://desk.example.com:8443").endswith(" 8704")
    assert attempt("desk", desk_url="http://localhost:9000").endswith(" 9000")
    assert attempt("read", "--port", "9001", **PUBLIC).endswith(" 9001")


def test_a_setup_mistake_is_one_line_with_workers_too(tmp_path):
    assert_one_line(crmguard("serve", "desk", "--port", 0, "--workers", 2, home=tmp_path), "desk.json", "seed")
    assert_one_line(crmguard("serve", "read", "--stdio", "--workers", 2, home=tmp_path), "--workers")
    with serving.listen(0) as taken:
        busy = crmguard("serve", "read", "--port", 0, "--metrics-port", taken.getsockname()[1], home=tmp_path)
    assert_one_line(busy, "in use", "--metrics-port")


def refuses_connections(url):
    try:
        socket.create_connection(("127.0.0.1", urlsplit(url).port), 30).close()
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize(("workers", "end"), [(1, "terminate"), (2, "terminate"), (2, "kill")])
def test_a_stop_finishes_logs_and_signs_the_calls_in_flight_and_leaves_no_process(company, new_site, workers, end):
    crm = HeldCrm()
    site = new_site(meddle=crm, crm_timeout=60)
    with served("write", site.home, site.settings, "--workers", workers) as server, ThreadPoolExecutor(4) as pool, crm:
        agent = Mcp(f"{server.url}/mcp", company.token("pipeline", "rep", "write"))
        calls = [
            pool.submit(agent.call, "deal_add_note", deal_id=DEAL, body="Called."),
            pool.submit(agent.call, "deal_close", deal_id=DEAL, outcome="lost", reason="Gone quiet."),
        ]
        eventually(lambda: len(crm.asked) == 2)
        family = server.family()
        try:
            getattr(server.process, end)()
            eventually(lambda: refuses_connections(server.url))
            crm.release()
            assert [call.result().code for call in calls] == [None, None]
            eventually(lambda: all(map(has_ended, family)))
        finally:
            for process in family:
                if not has_ended(process):
                    process.kill()
        if end == "terminate":
            assert (server.process.wait(30), server.process.stderr.read()) == (0, "")
    assert [entry["outcome"] for entry in site.log(kind="request")] == ["ok", "ok"]
    assert max(each.seq for each in checkpoints.read(site.home.path / CHECKPOINTS)) == len(site.log())


def test_dead_workers_are_replaced_and_the_metrics_add_up_over_all(company, new_site):
    crm = HeldCrm()
    site = new_site(meddle=crm, crm_timeout=60, **NO_LIMITS)
    options = ["--workers", 2, "--metrics-port", 0]
    with served("read", site.home, site.settings, *options) as server, ThreadPoolExecutor(1) as pool, crm:
        agent = Mcp(f"{server.url}/mcp", company.token())
        assert agent.call("deal_get", deal_id="x").code == "invalid_arguments"
        eventually(lambda: server.metric("crmguard_calls_total") == 1)
        lost = pool.submit(agent.call, "deal_get", deal_id=DEAL)
        eventually(lambda: crm.asked and server.metric("crmguard_calls_in_flight") == 1)
        first = eventually(lambda: len(found := server.workers()) == 2 and found)
        for worker in first:
            worker.kill()
        assert lost.exception()
        crm.release()
        eventually(lambda: len(set(server.workers()) - set(first)) == 2, seconds=60)
        eventually(lambda: server.metric("crmguard_calls_in_flight") == 0)
        for _ in range(2):
            assert agent.call("deal_notes_list", deal_id=DEAL).code is None
        eventually(lambda: server.metric("crmguard_rows_total", tool="deal_notes_list") == 6)
        assert server.metric("crmguard_calls_total", tool="deal_notes_list", outcome="ok") == 2
        assert server.metric("crmguard_call_seconds_count", tool="deal_notes_list") == 2
        assert server.metric("crmguard_calls_total", tool="deal_get", outcome="refused", code="invalid_arguments") == 1


def test_metrics_have_their_own_port_and_hold_nothing_that_a_caller_chose(company, site):
    with (
        served("read", site.home, site.settings, "--metrics-port", 0) as server,
        served("desk", site.home, site.settings, "--metrics-port", 0) as desk,
    ):
        agent = Mcp(f"{server.url}/mcp", company.token(person="teammate"))
        agent.call("invented")
        agent.send("invented/method")
        agent.call("deal_list", owner_id="invented", name_contains="invented", stage="invented")
        Mcp(agent.url, "invented").call("invented")
        Mcp(agent.url, "invented").call("deal_get")
        Mcp(agent.url, "", "2025-11-25").send("tools/call", {"name": ["invented"]})
        http.get(f"{desk.url}/invented")
        http.get(f"{desk.url}/api/proposals/invented")
        eventually(lambda: (server.metric("crmguard_calls_total"), desk.metric("crmguard_calls_total")) == (6, 2))
        assert server.metric("crmguard_calls_total", tool="deal_get", code="invalid_token") == 1
        assert desk.metric("crmguard_calls_total", tool="one", outcome="refused", code="401") == 1
        for each in (server, desk):
            assert [word for word in ("invented", "teammate") if word in each.metrics_page()] == []
            assert http.get(f"{each.url}/metrics").status_code == 404
