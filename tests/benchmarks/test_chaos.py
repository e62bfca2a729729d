import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from crmguard_benchmarks.chaos import checks
from crmguard_benchmarks.chaos.accounts import ACCOUNTS
from crmguard_benchmarks.chaos.report import for_a_terminal, report_on
from crmguard_benchmarks.chaos.schedule import KILLS, TROUBLES, Order, draw
from crmguard_server.commands.terminal import out
from tests.support import assert_one_line, crmguard

ON_TOP = {"sqlite": [], "postgres": ["--replicas", 2, "--database-kills", 2]}


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    @cache
    def run(store):
        options = ["--kills", len(KILLS), "--users", 12, "--store", store, *ON_TOP[store], "--json"]
        finished = crmguard("chaos", *options, home=tmp_path_factory.mktemp(store))
        assert finished.stdout, finished.stderr
        return finished, json.loads(finished.stdout)

    return run


@pytest.fixture
def accounts(short_run):
    return ACCOUNTS.validate_json(Path(short_run("sqlite")[1]["accounts"]).read_bytes())


def assert_every_kind_happened(report):
    counts = report["writes"]["by_class"] | report["decisions"]
    happened = {kind for kind, count in counts.items() if count}
    assert happened == {"close", "email", "merge", "reassign", "approve", "reject", "withdraw"}


@pytest.mark.both_stores
def test_kills_and_faults_leave_writes_in_doubt_and_no_discrepancy(short_run, store):
    finished, report = short_run(store)
    assert [check for check in report["checks"] if check["discrepancies"]] == []
    assert (finished.returncode, report["ok"], "Traceback" in finished.stderr) == (0, True, False)
    of_the_database = {"postgres": 2} if store == "postgres" else {}
    assert report["kills"]["by_service"] == {"write": 5, "read": 2, "desk": 1} | of_the_database
    assert store == "sqlite" or (report["replicas"], report["refusals"]["audit_unavailable"] > 0) == (2, True)
    assert report["kills"]["with_calls_in_flight"]
    assert report["in_doubt"]["through_a_kill"]
    assert 0 < report["writes"]["gated"] < report["writes"]["total"]
    assert_every_kind_happened(report)
    assert Path(report["accounts"]).with_name("audit.db").exists() == (store == "sqlite")


@pytest.mark.system
def test_without_idempotency_keys_the_accounts_agree_to_the_same_standard(tmp_path):
    finished = crmguard("chaos", "--kills", len(KILLS), "--users", 12, "--no-keys", "--json", home=tmp_path)
    report = json.loads(finished.stdout)
    assert [check for check in report["checks"] if check["discrepancies"]] == []
    assert min(report["refusals"]["outcome_unknown"], report["in_doubt"]["through_a_kill"]) > 0
    assert_every_kind_happened(report)


def answered(accounts, tool="deal_get"):
    return next(call for call in accounts.attempts if call.tool == tool and not call.code)


def entry_of(accounts, call):
    return next(entry for entry in accounts.entries if entry.traceparent == call.trace)


def about(accounts, write):
    return [entry for entry in accounts.entries if entry.change and entry.change["change_id"] == write.key]


def gated(accounts):
    return next(write for write in accounts.writes if write.gated_as)


def approval(accounts):
    proposal_id = about(accounts, gated(accounts))[0].proposal["proposal_id"]
    decisions = [entry for entry in accounts.entries if (entry.kind, entry.outcome) == ("decision", "ok")]
    return next(entry for entry in decisions if entry.proposal["proposal_id"] == proposal_id)


def drop(items, unwanted):
    items[:] = [each for each in items if not unwanted(each)]


def log_another_call_in_its_place(accounts):
    entry_of(accounts, answered(accounts)).traceparent = "another call's"


def log_a_call_twice(accounts):
    accounts.entries.append(entry_of(accounts, answered(accounts)))


def log_a_reply_as_a_refusal(accounts):
    entry_of(accounts, answered(accounts)).code = "not_found"


def log_fewer_rows(accounts):
    entry_of(accounts, answered(accounts)).row_count = 0


def lose_the_decisions(accounts):
    drop(accounts.entries, lambda entry: entry.kind == "decision")


def write_behind_the_servers_back(accounts):
    accounts.writes.append(replace(accounts.writes[0], key=None, value="by hand"))


def log_a_write_as_abandoned(accounts):
    about(accounts, accounts.writes[0])[-1].change.update(state="abandoned", result=None)


def approve_afterwards(accounts):
    approval(accounts).seq = accounts.entries[-1].seq + 1


def approve_ones_own(accounts):
    approval(accounts).on_behalf_of = gated(accounts).person


def invent_the_approvals(accounts):
    drop(accounts.attempts, lambda call: call.tool == "approve")


def approve_something_else(accounts):
    approval(accounts).proposal["approved_digest"] = "another"


def use_an_approval_twice(accounts):
    accounts.writes.append(gated(accounts))


def merge_unapproved(accounts):
    strip_the_proposal(accounts, "merge")


def reassign_unapproved(accounts):
    strip_the_proposal(accounts, "reassign")


def strip_the_proposal(accounts, operation_class):
    write = next(write for write in accounts.writes if write.gated_as == operation_class)
    for entry in about(accounts, write):
        entry.proposal = None


def write_what_the_log_calls_rejected(accounts):
    accounts.entries.append(replace(approval(accounts), method="reject"))


def confirm_a_withdrawal_and_write(accounts):
    answered(accounts, "withdraw").proposal_id = approval(accounts).proposal["proposal_id"]


def lose_the_rejections(accounts):
    drop(accounts.entries, lambda entry: entry.method == "reject")


def refuse_an_approval_that_stands(accounts):
    answered(accounts, "proposal_execute").code = "not_approved"


def repeat_a_write_under_another_key(accounts):
    accounts.writes.append(replace(accounts.writes[0], key="chg_another"))


def lose_a_write(accounts):
    drop(accounts.writes, lambda write: write.key == answered(accounts, "proposal_execute").change_id)


def report_another_value(accounts):
    answered(accounts, "proposal_execute").value = "something else"


def lose_a_writes_result(accounts):
    results = [entry.seq for entry in about(accounts, accounts.writes[0]) if entry.kind != "intent"]
    drop(accounts.entries, lambda entry: entry.seq in results)


def pass_the_row_limit(accounts):
    answered(accounts).violations.append("more rows than the limit")


def fail_inside(accounts):
    answered(accounts).code = "internal_error"


def keep_the_desk_down(accounts):
    drop(accounts.attempts, lambda call: call.service == "desk" and call.sent > accounts.healed_at)


def break_the_chain(accounts):
    accounts.chain = replace(accounts.chain, problem="Entry 7 was deleted.")


def deny_a_write_without_a_key(accounts):
    last = about(accounts, gated(accounts))[-1]
    last.change["state"], last.lacks = "abandoned", ["idempotency_keys"]


DOCTORINGS = [
    (deny_a_write_without_a_key, checks.none_is_denied_without_keys, "abandoned, and it is in the CRM"),
    (log_another_call_in_its_place, checks.answered_calls_are_logged, "has 0 entries"),
    (log_a_call_twice, checks.answered_calls_are_logged, "has 2 entries"),
    (log_a_reply_as_a_refusal, checks.answered_calls_are_logged, "was not answered as"),
    (log_fewer_rows, checks.answered_calls_are_logged, "was not answered as"),
    (lose_the_decisions, checks.answered_calls_are_logged, "the decision to approve"),
    (write_behind_the_servers_back, checks.writes_are_logged, "no intent"),
    (log_a_write_as_abandoned, checks.writes_are_logged, "leaves it abandoned"),
    (lose_the_decisions, checks.gated_writes_are_approved, "no approval"),
    (approve_afterwards, checks.gated_writes_are_approved, "no approval"),
    (use_an_approval_twice, checks.gated_writes_are_approved, "no approval"),
    (approve_ones_own, checks.gated_writes_are_approved, "who asked"),
    (invent_the_approvals, checks.gated_writes_are_approved, "never gave"),
    (approve_something_else, checks.gated_writes_are_approved, "not the operation"),
    (merge_unapproved, checks.gated_writes_are_approved, "no approval"),
    (reassign_unapproved, checks.gated_writes_are_approved, "no approval"),
    (write_what_the_log_calls_rejected, checks.nothing_refused_is_written, "despite the decision to reject"),
    (confirm_a_withdrawal_and_write, checks.nothing_refused_is_written, "despite the decision to withdraw"),
    (confirm_a_withdrawal_and_write, checks.answered_calls_are_logged, "the decision to withdraw"),
    (lose_the_rejections, checks.answered_calls_are_logged, "the decision to reject"),
    (refuse_an_approval_that_stands, checks.replies_keep_the_rules, "not_approved, which no fault explains"),
    (repeat_a_write_under_another_key, checks.nothing_is_written_twice, "repeats"),
    (lose_a_write, checks.done_writes_are_in_the_crm, "no such write"),
    (report_another_value, checks.done_writes_are_in_the_crm, "no such write"),
    (lose_a_write, checks.doubts_are_settled, "not in the CRM"),
    (lose_a_writes_result, checks.doubts_are_settled, "still in doubt"),
    (pass_the_row_limit, checks.replies_keep_the_rules, "more rows"),
    (fail_inside, checks.replies_keep_the_rules, "no fault explains"),
    (keep_the_desk_down, checks.service_resumes, "desk"),
    (break_the_chain, checks.chain_verifies, "deleted"),
]


@pytest.mark.parametrize(("doctor", "check", "words"), DOCTORINGS)
def test_a_doctored_account_is_caught(accounts, doctor, check, words):
    assert list(check(accounts)) == []
    doctor(accounts)
    assert words in next(check(accounts))
    assert not report_on(accounts)["ok"]


def test_a_401_for_a_key_that_the_issuer_has_dropped_is_no_discrepancy(accounts):
    call = answered(accounts)
    entry = entry_of(accounts, call)
    call.code, entry.code, entry.on_behalf_of = "token_expired", "invalid_token", None
    assert list(checks.answered_calls_are_logged(accounts)) == []


def test_every_check_has_been_shown_to_fail():
    assert {check for _, check, _ in DOCTORINGS} == set(checks.CHECKS.values())


def test_the_terminal_report_names_a_discrepancy_and_a_run_that_proves_little(short_run, accounts):
    drop(accounts.entries, lambda entry: entry.kind == "intent")
    drop(accounts.writes, lambda write: write.gated_as == "merge")
    with out.capture() as printed:
        out.print(for_a_terminal(short_run("sqlite")[1] | report_on(accounts)), width=80)
    text = " ".join(printed.get().split())
    assert all(words in text for words in ("proves little", "✗ Every write in the CRM", "no intent entry", "✗ Failed"))
    assert "untested: merge." in text


def test_the_seed_decides_the_schedule_and_a_short_one_has_everything():
    rounds = draw(Order(7, len(KILLS)))
    assert draw(Order(7, len(KILLS))) == rounds != draw(Order(8, len(KILLS)))
    assert sorted((each.victim, each.moment) for each in rounds) == sorted(KILLS)
    assert {(each.spell.service, each.spell.trouble) for each in rounds} == set(TROUBLES)


def test_a_mistake_ends_in_one_line(tmp_path):
    assert_one_line(crmguard("chaos", "--kills", 0, home=tmp_path), "--kills")
    assert_one_line(crmguard("chaos", "--database-kills", 1, home=tmp_path), "--store postgres")
