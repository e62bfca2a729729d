"""While the servers' state cannot be written, no data leaves and no write starts. Service resumes by itself."""

from contextlib import ExitStack, contextmanager

import psutil
import pytest

from crmguard_server.store.postgres import database as postgres_state
from crmguard_server.store.postgres.connection import connect
from crmguard_server.store.sqlite import database as sqlite
from tests.support import DEAL, at_once, crmguard, eventually, http

CLOSE = {"deal_id": DEAL, "outcome": "won", "reason": "Signed."}


def assert_fails_closed_during(outage, site, writer, reader=None):
    ticket = site.approved(writer, writer.call("deal_close", **CLOSE).data)
    calls = [
        lambda: writer.call("deal_set_stage", deal_id=DEAL, stage="lead"),
        lambda: writer.call("proposal_execute", **ticket),
        *[lambda: reader.call("deal_get", deal_id=DEAL)] * bool(reader),
    ]
    with outage:
        for refused in at_once(len(calls), lambda: calls.pop()()):
            assert (refused.code, "negotiation" in refused.response.text) == ("audit_unavailable", False)
        assert writer.send("tools/list").response.status_code == 503
    assert site.company.deal()["version"] == 1
    assert writer.call("proposal_execute", **ticket).data["replayed"] is False
    assert reader is None or reader.call("deal_get", deal_id=DEAL).data["stage"] == "won"
    assert crmguard("audit", "verify", home=site.home.path).returncode == 0


@pytest.mark.both_stores
def test_the_log_is_locked(site, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0.5)

    @contextmanager
    def locked():
        with site.database() as db:
            db.execute("BEGIN")
            db.execute("UPDATE chain_head SET seq = seq")
            yield

    assert_fails_closed_during(locked(), site, site.write(person="manager"), site.read())


@pytest.mark.system
def test_the_disk_takes_no_more(site):
    @contextmanager
    def full(process):
        """A limit on file size fails each write as a full disk does, and needs no disk of its own."""
        before = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (1, before[1]))
        yield
        process.rlimit(psutil.RLIMIT_FSIZE, before)

    with site.write_process() as (process, writer):
        assert_fails_closed_during(full(psutil.Process(process.pid)), site, writer)


@pytest.mark.system
@pytest.mark.parametrize("store", ["postgres"])
class TestPostgres:
    def test_it_is_gone(self, site, postgres):
        @contextmanager
        def gone():
            postgres.stop()
            try:
                yield
            finally:
                postgres.start()

        assert_fails_closed_during(gone(), site, site.write(person="manager"), site.read())

    def test_it_hangs(self, site, postgres, monkeypatch):
        @contextmanager
        def frozen():
            with connect(postgres.url("owner")) as db:
                server = psutil.Process(db.info.backend_pid).parent()
                backends = db.execute("SELECT pid FROM pg_stat_activity WHERE usename = 'servers'").fetchall()
            processes = [server, *(psutil.Process(pid) for (pid,) in backends)]
            try:
                for process in processes:
                    process.suspend()
                with monkeypatch.context() as shorter:
                    shorter.setattr(postgres_state, "ANSWER_SECONDS", 0.5)
                    yield
            finally:
                for process in processes:
                    process.resume()

        assert_fails_closed_during(frozen(), site, site.write(person="manager"), site.read())

    def test_a_decision_that_timed_out_is_not_made_after_all_and_a_new_connection_takes_over(self, site, postgres):
        agent = site.write(person="manager")
        proposal = agent.call("deal_close", **CLOSE).data
        site.decide("rep", proposal, digest="wrong")  # so that the desk is connected
        with connect(postgres.url("owner")) as db:
            writers = db.execute("SELECT pid FROM pg_stat_activity WHERE usename = 'servers' AND query ~ '^INSERT'")
            frozen = [psutil.Process(pid) for (pid,) in writers]
        with ExitStack() as thaw:
            for process in frozen:
                process.suspend()
                thaw.callback(process.resume)
            assert site.decide("rep", proposal).status_code == 503
            assert site.decide("rep", proposal, "reject").json()["status"] == "rejected"

    def test_an_intent_that_was_rolled_back_leaves_nothing_in_doubt(self, site, postgres):
        agent = site.write()
        with connect(postgres.as_owner(site.settings.database_url)) as db:
            db.execute("ALTER TABLE entries ADD CHECK (kind != 'intent')")
        assert agent.call("deal_add_note", deal_id=DEAL, body="x").code == "audit_unavailable"
        assert [(entry["code"], entry["change"]) for entry in site.log()] == [("audit_unavailable", None)]

    def test_a_replica_that_cannot_add_entries_is_not_ready(self, site, postgres):
        ready = site.url("read").replace("/mcp", "/readyz")
        eventually(lambda: http.get(ready).status_code == 200)
        with connect(postgres.as_owner(site.settings.database_url)) as db:
            db.execute("REVOKE INSERT ON entries FROM servers")
        eventually(lambda: http.get(ready).status_code == 503)

    def test_a_restart_between_two_calls_costs_neither(self, site, postgres):
        agent = site.read()
        assert agent.call("deal_get", deal_id=DEAL).code is None
        postgres.stop()
        postgres.start()
        assert agent.call("deal_get", deal_id=DEAL).code is None
        assert len(site.log()) == 2
