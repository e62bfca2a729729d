import json
import time

import pytest

from crmguard_benchmarks.load.roster import Member, Roster
from crmguard_benchmarks.load.truth import Truth
from tests.support import DEAL

HIDDEN = ["a row that the caller may not see"]


@pytest.mark.parametrize(
    ("person", "asked_after", "violations"),
    [("rep", -10, []), ("rep", 10, HIDDEN), ("teammate", 10, []), ("outsider", -10, HIDDEN)],
)
def test_a_former_owner_may_get_a_deal_only_if_they_asked_before_it_was_reassigned(
    company, person, asked_after, violations
):
    reassigned_at = int(time.time())
    company.sql("UPDATE deals SET owner_id = 'teammate' WHERE id = ?", DEAL)
    remember = "INSERT INTO history (type, record_id, old_values, at) VALUES ('deal', ?, ?, ?)"
    company.sql(remember, DEAL, json.dumps({"owner_id": "rep"}), reassigned_at)
    truth = Truth(Roster(urls={}, members=[], crm_database=company.stack.company.crm_database, row_limit=25))
    member = Member(flow="pipeline", person=person, credentials={}, deals=[])
    reply = {"deal_id": DEAL, "close_date": "2027-02-15"}
    assert truth.judge(member, json.dumps(reply), reply, reassigned_at + asked_after) == (1, violations)
