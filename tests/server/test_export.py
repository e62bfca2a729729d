import csv
import io
import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from crmguard_server.evidence.spreadsheet import write_csv
from tests.audit_commands import answer, command, exported, refusal
from tests.support import COMMAND, DEAL, environment

pytestmark = pytest.mark.both_stores


def read(site, times):
    for _ in range(times):
        site.read().call("deal_get", deal_id=DEAL)


@contextmanager
def consumer(site, *options):
    following = [*COMMAND, "audit", "export", "--follow", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(following, env=environment(site.home.path), **pipes) as process:
        try:
            yield process, lambda count: [json.loads(process.stdout.readline()) for _ in range(count)]
        finally:
            process.kill()


def test_a_consumer_that_restarts_neither_loses_nor_repeats_an_entry(site, store, request, tmp_path):
    url = site.settings.database_url
    as_owner = ["--owner-url", request.getfixturevalue("postgres").as_owner(url)] if url else []
    read(site, 2)
    with consumer(site) as (_, take):
        shipped = take(2)
        read(site, 3)
        shipped += take(1)
    read(site, 1)
    answer(site.home, "archive", tmp_path / "old.zip", *as_owner)
    with consumer(site, "--after", shipped[-1]["place"]) as (_, take):
        shipped += take(4)
        read(site, 1)
        shipped += take(1)
    assert shipped == exported(site.home)
    assert [line["seq"] for line in shipped] == list(range(1, 9))
    assert {line["log_id"] for line in shipped} == {shipped[0]["hash"][:16]}


def test_a_place_that_does_not_fit_the_log_is_refused(site):
    read(site, 2)
    log_id = exported(site.home)[0]["log_id"]
    assert [line["seq"] for line in exported(site.home, "--after", 1)] == [2]
    assert exported(site.home, "--after", f"{log_id}:2") == []
    for place, words in {
        f"{'0' * 16}:1": "No log here",
        f"{log_id}:2:00000000": "rolled back",
        f"{log_id}:3": "rolled back",
        "-1": "LOG_ID:SEQ",
        "": "LOG_ID:SEQ",
    }.items():
        assert words in refusal(site.home, "audit", "export", f"--after={place}")


def test_each_of_several_logs_goes_on_from_its_own_place(demo):
    lines = exported(demo[0])
    places = {line["log_id"]: line["seq"] - 1 for line in lines}
    assert len(places) > 1
    assert "LOG_ID:SEQ" in refusal(demo[0], "audit", "export", "--after", 1)
    after = [f"--after={log_id}:{seq}" for log_id, seq in places.items()]
    assert exported(demo[0], *after) == [line for line in lines if line["seq"] > places[line["log_id"]]]


def test_csv_has_plain_columns(demo):
    rows = list(csv.DictReader(io.StringIO(command(demo[0], "audit", "export", "--csv").stdout)))
    assert len(rows) == len(exported(demo[0]))
    assert not [cell for row in rows for cell in row.values() if re.search(r'[][{}"]', cell)]
    assert any(row["records"].startswith(f"deal {DEAL}@") and row["arguments"] == f"deal_id={DEAL}" for row in rows)
    assert any(
        (row["write_tool"], row["approved_by"], row["state"]) == ("deal_close", "rep", "applied") for row in rows
    )


def test_no_id_looks_like_a_number_to_a_spreadsheet():
    ids = ["0012345678901234", "123456789012e345", "1E5", "1234abcd"]
    write_csv(["id", "count"], [{"id": each, "count": 7} for each in ids], out := io.StringIO())
    assert out.getvalue().split() == ["id,count", "'0012345678901234,7", "'123456789012e345,7", "'1E5,7", "1234abcd,7"]
