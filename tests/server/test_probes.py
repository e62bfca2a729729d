import sqlite3
from contextlib import ExitStack, closing
from urllib.parse import urljoin

import httpx2
import psutil
import pytest

from crmguard_server.runtime import probes
from crmguard_server.store.store import Store
from tests.deployed import served
from tests.go_between import go_between
from tests.sites import Site
from tests.support import DEAL, at_once, eventually, http


@pytest.fixture(autouse=True)
def _fresh_verdicts(monkeypatch):
    monkeypatch.setattr(probes, "FRESH_SECONDS", 0)


def probe(site, service="read", path="/readyz"):
    response = http.get(urljoin(site.url(service), path), headers={"Host": "192.0.2.1:8702"})
    return response.status_code, response.json()


READY, NOT_READY = (200, {"status": "ok"}), (503, {"status": "unavailable"})


@pytest.mark.parametrize("service", ["read", "write", "desk"])
def test_a_replica_is_alive_but_not_ready_while_its_log_is_locked(site, service, monkeypatch):
    monkeypatch.setattr(probes, "PATIENCE_SECONDS", 0.2)
    eventually(lambda: probe(site, service) == READY)
    with closing(sqlite3.connect(site.home.state, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        eventually(lambda: probe(site, service) == NOT_READY)
        assert probe(site, service, "/healthz") == READY
    eventually(lambda: probe(site, service) == READY)
    assert site.log() == []


def test_the_issuer_counts_until_its_keys_are_known(company, new_site, monkeypatch):
    monkeypatch.setattr(probes, "PATIENCE_SECONDS", 30)
    away = [True]

    def issuer(request, forward):
        return None if away else httpx2.Response(200, text=forward().text.replace(company.urls["issuer"], proxy))

    with go_between(company.urls["issuer"], issuer) as proxy:
        site = new_site(issuer_url=proxy)
        assert probe(site) == NOT_READY
        away.clear()
        assert probe(site) == READY
        away.append(True)
        assert probe(site) == READY


def test_the_crm_does_not_count(new_site):
    site = new_site(meddle=lambda request, forward: None)
    assert site.read().call("deal_get", deal_id=DEAL).code == "crm_unavailable"
    eventually(lambda: probe(site) == READY)


def test_a_flood_of_probes_is_one_check(site, monkeypatch):
    writes, write = [], Store.write
    monkeypatch.setattr(probes, "FRESH_SECONDS", 600)
    monkeypatch.setattr(Store, "write", lambda store, work: writes.append(work) or write(store, work))
    site.url("read")
    at_once(40, lambda: probe(site))
    eventually(lambda: probe(site) == READY)
    assert len(writes) == 1


def test_a_replica_with_a_full_disk_is_not_ready(site):
    """A limit on file size fails each write as a full disk does."""
    with served("desk", site.home, site.settings) as server:
        eventually(lambda: http.get(f"{server.url}/readyz").is_success)
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (1, 1))
        eventually(lambda: http.get(f"{server.url}/readyz").status_code == 503)


def test_probes_add_no_checkpoints(company, tmp_path):
    with ExitStack() as running:
        site = Site(company, tmp_path, running)
        eventually(lambda: probe(site) == READY)
    assert len((tmp_path / "audit-checkpoints.jsonl").read_text().splitlines()) == 1
