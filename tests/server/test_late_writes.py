import threading

import pytest

from tests.support import DEAL, eventually


@pytest.mark.both_stores
@pytest.mark.parametrize("retried", ["before it lands", "after it lands", "never"])
def test_a_write_that_lands_after_it_was_called_lost_happens_once_and_is_logged(company, new_site, retried):
    stalled, caught = [], threading.Event()

    def stall_the_first_write(request, forward):
        if request.method != "POST" or caught.is_set():
            return forward()
        stalled.append(forward)
        return caught.set()

    site = new_site(meddle=stall_the_first_write, crm_timeout=2)
    agent = site.write()

    def add_note():
        return agent.call("deal_add_note", deal_id=DEAL, body="Late")

    eventually(lambda: add_note().code == "crm_unavailable" and caught.is_set())
    [lost] = eventually(lambda: site.log(kind="settlement"))
    assert lost["change"]["state"] == "abandoned"
    if retried == "before it lands":
        eventually(lambda: not add_note().code)
    stalled[0]().raise_for_status()
    if retried == "after it lands":
        eventually(lambda: not add_note().code)

    eventually(lambda: site.log()[-1]["change"]["state"] == "applied")
    assert [row["idempotency_key"] for row in company.sql("SELECT * FROM history")] == [lost["change"]["change_id"]]
