"""A day of a flood, in a moment: the clock that the summaries go by is made to run."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from crmguard_server.audit import summaries
from crmguard_server.audit.entry import new_entry
from crmguard_server.audit.summaries import Summaries
from crmguard_server.store import throttle
from tests.mcp_client import Mcp
from tests.sites import Site
from tests.support import NO_LIMITS, at_once, eventually

DAY = 86_400
BYTES_AN_ENTRY = 1_500
"""With its indexes and a checkpoint of its own."""
CODES = ["no_token", "invalid_token", "bad_host", "bad_origin", "too_large", "slow_request", "rate_limited"]


@pytest.mark.parametrize("pause", [0, 5], ids=["steady", "in bursts"])
@pytest.mark.parametrize("codes", [CODES, [None, *CODES]], ids=["no token", "pings"])
def test_a_day_of_flooding_adds_under_four_megabytes_and_is_counted_whole(monkeypatch, codes, pause):
    clock = SimpleNamespace(now=0)
    for module in (summaries, throttle):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    requests = [new_entry("request", "read", outcome="refused" if code else "ok", code=code) for code in codes]
    flood, written, moments = Summaries(), [], range(0, DAY, 10)
    for clock.now in moments:
        for request in requests:
            if flood.is_part_of_a_flood(request):
                flood.count(request)
            else:
                written.append(request)
        clock.now += pause
        written += flood.take_due()
    written += flood.take_all()
    assert sum(entry.count for entry in written) == len(moments) * len(requests)
    assert len(written) * BYTES_AN_ENTRY < 4e6


def test_pings_are_answered_and_counted_and_a_call_still_gets_its_own_entry(new_site, monkeypatch):
    monkeypatch.setattr(summaries, "ENTRIES_AT_ONCE", 5)
    site = new_site(**NO_LIMITS)
    agent = Mcp(site.url("read"), site.read().token, version="2025-11-25")
    assert all(answer.result == {} for answer in at_once(30, lambda: agent.send("ping")))
    eventually(lambda: sum(entry["count"] for entry in site.log(method="ping")) == 30)
    assert len(site.log(kind="request")) == 5
    agent.call("deal_get", deal_id=4821)
    assert [entry["kind"] for entry in site.log(tool="deal_get")] == ["request"]


def test_a_server_that_stops_writes_the_summaries_that_were_not_due(company, tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "ENTRIES_AT_ONCE", 1)
    monkeypatch.setattr(summaries, "SUMMARIES_AT_ONCE", 0)
    with ExitStack() as running:
        site = Site(company, tmp_path / "home", running)
        for _ in range(4):
            Mcp(site.url("read"), "").send("tools/list")
    assert [(entry["kind"], entry["count"]) for entry in site.log()] == [("request", 1), ("summary", 3)]
