"""A server whose log is gone, replaced or damaged answers nothing, and no server starts on such a log."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from urllib.parse import urljoin

import pytest

from crmguard_server.audit import checkpoints, notary
from crmguard_server.config.home import CHECKPOINTS, Home, SetupError
from crmguard_server.runtime import probes
from crmguard_server.store.chain import GENESIS, link
from crmguard_server.store.postgres.connection import connect
from crmguard_server.store.sqlite import soundness
from crmguard_server.store.sqlite.schema import migrate
from tests.sites import Site
from tests.support import DEAL, crmguard, entries_of, eventually, http, tamper

PAGE = 4096


@pytest.fixture(autouse=True)
def _fresh_verdicts(monkeypatch):
    monkeypatch.setattr(probes, "FRESH_SECONDS", 0)


def wal(log):
    return log.with_name("audit.db-wal")


def add_entries(db, count, text="x"):
    [(seq, head)] = db.execute("SELECT seq, hash FROM chain_head")
    db.execute("BEGIN")
    for number in range(seq + 1, seq + count + 1):
        body = f'{{"tool": "{text}", "padding": "{"." * 900}"}}'
        head = link(head, number, body.encode())
        db.execute("INSERT INTO entries (seq, body, hash) VALUES (?, ?, ?)", (number, body, head))
    db.execute("UPDATE chain_head SET seq = ?, hash = ?", (seq + count, head))
    db.execute("COMMIT")


def grow(log, count, text="x"):
    """The entries end up in the file itself, and not only in its -wal."""
    log.parent.mkdir(exist_ok=True)
    migrate(log)
    with closing(sqlite3.connect(log, isolation_level=None)) as db:
        add_entries(db, count, text)
        db.execute("PRAGMA wal_checkpoint(FULL)")
    return log


def killed_after(log, count, into):
    """The files as a kill leaves them: the last entries are in the -wal alone."""
    with closing(sqlite3.connect(log, isolation_level=None)) as db:
        add_entries(db, count)
        return shutil.copytree(log.parent, into) / "audit.db"


def write_into(file, content, at=0):
    """From another process, since closing a file here would release the locks of this process's servers."""
    program = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(int(sys.argv[2])); f.write(sys.stdin.buffer.read())"
    subprocess.run([sys.executable, "-c", program, file, str(at)], input=content, check=True)


def cut(file, size):
    subprocess.run([sys.executable, "-c", f"import os, sys; os.truncate(sys.argv[1], {size})", file], check=True)


def damage_root(log, name):
    with closing(sqlite3.connect(log)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    write_into(log, b"?" * PAGE, at=(page - 1) * PAGE)


def overwrite(log, source):
    cut(log, 0)
    write_into(log, source.read_bytes())


def assert_answers_nothing(site, reader, writer):
    assert reader.call("deal_get", deal_id=DEAL).code == "audit_unavailable"
    assert writer.call("deal_set_stage", deal_id=DEAL, stage="lead").code == "audit_unavailable"
    assert site.desk("rep").status_code == 503
    for service in ("read", "write", "desk"):
        assert http.get(urljoin(site.url(service), "/readyz")).status_code == 503
    assert site.company.deal()["version"] == 1


def working(site):
    reader, writer = site.read(), site.write()
    assert writer.send("tools/list").response.status_code == site.desk("rep").status_code == 200
    assert reader.call("deal_get", deal_id=DEAL).code is None
    assert site.desk("rep").status_code == 200
    return reader, writer


MISHAPS = {
    "deleted": lambda log, older, other: log.unlink(),
    "moved": lambda log, older, other: log.rename(log.with_name("moved.db")),
    "replaced": lambda log, older, other: other.replace(log),
    "overwritten by another log": lambda log, older, other: overwrite(log, other),
    "overwritten by an older copy": lambda log, older, other: overwrite(log, older),
    "emptied": lambda log, older, other: cut(log, 0),
    "cut in half": lambda log, older, other: cut(log, log.stat().st_size // 2),
    "header damaged": lambda log, older, other: write_into(log, b"?" * 100),
    "old page damaged": lambda log, older, other: write_into(log, b"?" * PAGE, at=40 * PAGE),
    "wal deleted": lambda log, older, other: wal(log).unlink(),
    "wal emptied": lambda log, older, other: cut(wal(log), 0),
    "wal overwritten": lambda log, older, other: write_into(wal(log), b"?" * wal(log).stat().st_size),
    "shm deleted": lambda log, older, other: log.with_name("audit.db-shm").unlink(),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_running_servers_answer_nothing_once_their_log_is_lost(site, tmp_path, mishap, caplog):
    log = grow(site.home.state, 100)
    older = shutil.copy(log, tmp_path / "older.db")
    grow(log, 200)
    other = grow(tmp_path / "other" / "audit.db", 400, "other")
    agents = working(site)
    MISHAPS[mishap](log, older, other)
    if mishap in ("wal emptied", "wal overwritten"):  # only a commit or the periodic inspection looks into the -wal
        assert agents[0].call("deal_get", deal_id=DEAL).code == "audit_unavailable"
        eventually(lambda: site.desk("rep").status_code == 503)
    assert_answers_nothing(site, *agents)
    told = [record.message for record in caplog.records if "until it is restarted" in record.message]
    assert len(told) == 3, "each server says it once"
    assert all(str(log) in message for message in told)


def test_a_server_does_not_go_on_from_its_cache_when_the_wal_is_overwritten(site):
    reader = site.read()
    assert reader.send("tools/list").response.status_code == 200
    MISHAPS["wal overwritten"](site.home.state, None, None)
    assert reader.send("tools/list").response.status_code == 503


def test_an_older_copy_is_noticed_though_no_wal_contradicts_it(site, tmp_path):
    older = shutil.copy(grow(site.home.state, 1), tmp_path / "older.db")
    grow(site.home.state, 1)  # in the same page, so that the size does not give the copy away
    reader = site.read()
    overwrite(site.home.state, older)
    assert reader.call("deal_get", deal_id=DEAL).code == "audit_unavailable"


def test_checkpoints_and_backups_by_others_are_no_mishap(site, tmp_path):
    reader, _ = working(site)
    for statement in ("PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM", "PRAGMA wal_checkpoint"):
        with site.database() as db, closing(sqlite3.connect(tmp_path / "backup.db")) as backup:
            db.execute(statement)
            db.backup(backup)
        assert reader.call("deal_get", deal_id=DEAL).code is None
        assert site.desk("rep").status_code == 200


def test_damage_that_a_call_meets_stops_all_calls(site, monkeypatch):
    monkeypatch.setattr(soundness, "SMALL_BYTES", 0)
    damage_root(grow(site.home.state, 1), "entries_by_run")
    assert site.read().call("deal_get", deal_id=DEAL).code == "audit_unavailable"
    assert http.get(urljoin(site.url("read"), "/readyz")).status_code == 503


def test_the_entries_of_a_deleted_wal_are_saved_without_waiting_for_a_call(site, tmp_path, caplog):
    assert site.read().call("deal_get", deal_id=DEAL).code is None
    wal(site.home.state).unlink()
    eventually(lambda: "audit.db-wal was deleted" in caplog.text)
    (tmp_path / "copy").mkdir()
    shutil.copy(site.home.state, tmp_path / "copy")
    assert len(entries_of(Home(tmp_path / "copy"), {"tool": "deal_get"})) == 1


def test_a_stopping_server_leaves_a_copy_that_was_put_over_its_log_as_it_is(company, tmp_path):
    other = grow(tmp_path / "other" / "audit.db", 50)
    with ExitStack() as running:
        site = Site(company, tmp_path / "home", running)
        site.read().call("deal_get", deal_id=DEAL)
        overwrite(site.home.state, other)
    assert site.home.state.read_bytes() == other.read_bytes()
    assert wal(site.home.state).stat().st_size > 0


def test_a_forgotten_server_neither_writes_nor_signs_into_the_next_log(company, new_site, tmp_path, monkeypatch):
    home, real_lock, archived = tmp_path / "home", notary.file_lock, []

    def archive_at_the_worst_moment(log):
        """The server has read the head of its chain, and is about to sign it."""
        monkeypatch.setattr(notary, "file_lock", real_lock)
        for name in ("audit.db", CHECKPOINTS):
            (home / name).unlink()
        migrate(log)
        archived.append(True)
        return real_lock(log)

    with ExitStack() as forgotten:
        old = Site(company, home, forgotten).read()
        monkeypatch.setattr(notary, "file_lock", archive_at_the_worst_moment)
        old.call("deal_get", deal_id=DEAL)
        eventually(lambda: archived)
        new = new_site(home)
        assert new.read().call("deal_list", owner_id="me", limit=1).code != "audit_unavailable"
        assert old.call("deal_get", deal_id=DEAL).code == "audit_unavailable"
    [entry] = new.log()
    assert {each.hash for each in checkpoints.read(home / CHECKPOINTS)} <= {GENESIS, entry["hash"]}
    assert crmguard("audit", "verify", home=home).returncode == 0


def test_a_new_log_never_meets_the_wal_of_a_killed_server_which_is_kept(site):
    with site.write_process() as (_, writer):
        for _ in range(3):
            writer.send("tools/list")
    left = wal(site.home.state).read_bytes()
    for name in ("audit.db", CHECKPOINTS):
        (site.home.path / name).unlink()
    assert site.read().call("deal_get", deal_id=DEAL).code is None
    assert [entry["tool"] for entry in site.log()] == ["deal_get"]
    assert [file.read_bytes() for file in site.home.path.glob("leftover-*")] == [left]


def test_a_killed_servers_own_wal_is_taken_up(tmp_path):
    log = killed_after(grow(tmp_path / "first" / "audit.db", 100), 30, tmp_path / "killed")
    migrate(log)
    assert len(entries_of(Home(log.parent), {})) == 130


@pytest.fixture(params=["small", "large"])
def _any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(soundness, "SMALL_BYTES", 0)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("copy", ["older", "newer", "other"])
def test_a_restored_copy_is_not_mixed_with_a_wal_that_is_not_its_own(tmp_path, copy):
    first = grow(tmp_path / "first" / "audit.db", 100)
    copies = {"older": first.read_bytes(), "other": grow(tmp_path / "other" / "audit.db", 200, "other").read_bytes()}
    log = killed_after(grow(first, 100), 30, tmp_path / "killed")
    copies["newer"] = grow(first, 100).read_bytes()
    log.write_bytes(copies[copy])
    left = wal(log).read_bytes()
    with pytest.raises(SetupError, match=r"move audit\.db-wal away"):
        migrate(log)
    assert (log.read_bytes(), wal(log).read_bytes()) == (copies[copy], left)
    wal(log).unlink()
    migrate(log)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    "damage",
    [
        lambda log: cut(log, 0),
        lambda log: cut(log, log.stat().st_size - PAGE),
        lambda log: write_into(log, b"?" * 8 * PAGE, at=40 * PAGE),
        lambda log: tamper(log, "DELETE FROM entries WHERE seq = 300"),
        lambda log: tamper(log, "DELETE FROM chain_head"),
        lambda log: damage_root(log, "proposals"),
    ],
    ids=["emptied", "cut", "old pages", "last entry", "head", "proposals"],
)
def test_no_server_starts_on_a_damaged_log(tmp_path, damage):
    damage(log := grow(tmp_path / "audit.db", 300))
    with pytest.raises(SetupError, match="is damaged"):
        migrate(log)


@pytest.mark.system
@pytest.mark.parametrize("store", ["postgres"])
@pytest.mark.parametrize("grown_again", [0, 5])
def test_servers_answer_nothing_once_postgres_has_lost_entries(site, postgres, grown_again, caplog):
    agents = working(site)
    agents[1].send("tools/list")
    with connect(postgres.as_owner(site.settings.database_url)) as db, db.transaction():
        db.execute("DELETE FROM entries")
        db.execute("INSERT INTO entries SELECT n, '{}', 'other' FROM generate_series(1, %s) n", [grown_again])
        db.execute("UPDATE chain_head SET seq = %s, hash = %s", [grown_again, "other" if grown_again else GENESIS])
    assert_answers_nothing(site, *agents)
    assert "rolled back or replaced" in caplog.text


@pytest.mark.system
@pytest.mark.parametrize("store", ["postgres"])
def test_a_server_notices_that_postgres_has_lost_its_very_last_commit(site, postgres):
    reader = site.read()
    reader.call("deal_get", deal_id=DEAL)
    with connect(postgres.as_owner(site.settings.database_url)) as db:
        db.execute(f"DELETE FROM entries; UPDATE chain_head SET seq = 0, hash = '{GENESIS}'")
    assert reader.call("deal_get", deal_id=DEAL).code == "audit_unavailable"
