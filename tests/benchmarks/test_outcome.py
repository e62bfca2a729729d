"""The comparison of a load test with the budget and with the audit log."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crmguard_benchmarks.load import outcome as judging
from crmguard_benchmarks.load.outcome import Outcome, beyond_the_budget, reconcile
from crmguard_benchmarks.load.roster import Member, Roster
from crmguard_server.evidence.reader import Log
from tests.support import DEAL

UNLOGGED = {"requests without an audit entry": 1}


@pytest.mark.parametrize(
    ("counts", "calls_at_restart", "violations", "not_yet_logged"),
    [
        ({"sent": 1, "rows": 1}, None, {}, 0),
        ({"sent": 1, "rows": 3}, None, {"rows that the log does not show": 2}, 0),
        ({"sent": 2}, None, UNLOGGED, 0),
        ({"sent": 2, "refused: rate_limited": 1}, None, {}, 1),
        ({"sent": 2, "refused: rate_limited": 1}, 0, UNLOGGED, 0),
        ({"sent": 2, "refused: rate_limited": 1}, 1, {}, 0),
    ],
)
def test_a_missing_entry_is_a_violation_unless_a_running_server_may_still_hold_it(
    site, monkeypatch, counts, calls_at_restart, violations, not_yet_logged
):
    def restart():
        for _ in range(calls_at_restart):
            site.read().call("deal_get", deal_id=DEAL)

    monkeypatch.setattr(judging, "LOG_SECONDS", 0)
    site.read().call("deal_get", deal_id=DEAL)
    site.read(person="manager").call("deal_get", deal_id=DEAL)  # somebody else's entry makes up for nothing
    member = Member(flow="summary", person="rep", credentials={}, deals=[])
    roster = Roster(urls={}, members=[member], crm_database="unused", row_limit=25)
    outcome = Outcome({}, counts, {}, users_asked=1, generator_busy=False, samples=[])
    with closing(Log(site.home.state, "")) as log:
        reconcile(outcome, log, 0, roster, None if calls_at_restart is None else restart)
    assert (outcome.violations, outcome.not_yet_logged) == (violations, not_yet_logged)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 30), st.integers(0, 5), st.integers(1, 9))))
def test_the_budget_check_equals_a_search_of_every_window(replies):
    ledger = [(who, sent, sent + took, rows) for who, sent, took, rows in replies]
    windows = [
        sum(rows for who, sent, received, rows in ledger if who == caller and start <= sent and received <= start + 6)
        for caller in "ab"
        for start in range(-6, 36)
    ]
    assert beyond_the_budget(ledger, 10, 6) == max(max(windows) - 10, 0)
