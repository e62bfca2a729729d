"""The servers against a plain model of visibility that shares no code with the CRM."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import DEAL, NO_LIMITS

PEOPLE = ["rep", "teammate", "manager", "director", "outsider", "duty", "admin"]
WIDTH = ["own", "team", "territory", "all"]
CEILING = {"summary": "team", "pipeline": "team", "dedupe": "territory"}


def model(company):
    users = {row["id"]: row for row in company.sql("SELECT * FROM users")}

    def sees(person, flow, owner):
        width = WIDTH[min(WIDTH.index(users[person]["visibility"]), WIDTH.index(CEILING[flow]))]
        column = {"own": "id", "team": "team_id", "territory": "territory_id"}[width]
        return users[owner][column] == users[person][column]

    return users, sees


def test_rows_and_counts_equal_the_models(company, new_site):
    site, (users, sees) = new_site(**NO_LIMITS), model(company)
    deals, accounts = company.sql("SELECT * FROM deals"), company.sql("SELECT * FROM accounts")

    @settings(max_examples=200)
    @given(
        person=st.sampled_from(PEOPLE),
        flow=st.sampled_from(sorted(CEILING)),
        owner=st.sampled_from(PEOPLE[:3]) | st.sampled_from(sorted(users)),
        stage=st.none() | st.sampled_from(["lead", "negotiation", "won"]),
        needle=st.none() | st.sampled_from(["fleet", "S.A.", "Ł", "%"]),
        task=st.sampled_from([None, None, DEAL]),
    )
    def check(person, flow, owner, stage, needle, task):
        agent, allowed = site.read(flow, person, deal_id=task), sees(person, flow, owner)
        if flow == "dedupe":
            if allowed and not task:
                expected = [row["id"] for row in accounts if row["owner_id"] == owner]
                assert [row["account_id"] for row in agent.rows("account_list", owner_id=owner)] == expected
            else:
                assert agent.call("account_list", owner_id=owner).code == "not_found"
            return
        owned = [row for row in deals if row["owner_id"] == owner]
        visible = [row for row in owned if allowed and task in (None, row["id"])]
        for row in owned[:1]:
            for tool in ("deal_get", "deal_notes_list", "deal_contacts_list"):
                assert agent.call(tool, deal_id=row["id"]).code == (None if row in visible else "not_found")
        if not allowed or (task and not visible):
            assert {agent.call(tool, owner_id=owner).code for tool in ("deal_list", "pipeline_summary")} == {
                "not_found"
            }
            return
        expected = [
            row["id"]
            for row in visible
            if stage in (None, row["stage"]) and (needle or "").lower() in row["name"].lower()
        ]
        pages = [page.data for page in agent.pages("deal_list", owner_id=owner, stage=stage, name_contains=needle)]
        assert [row["deal_id"] for page in pages for row in page["items"]] == expected
        assert all(page["total"] == len(expected) and len(page["items"]) <= 25 for page in pages)
        summary = agent.call("pipeline_summary", owner_id=owner)
        if task:
            assert summary.code == "access_denied"
        else:
            assert sum(each["count"] for each in summary.data["stages"]) == len(visible)

    check()


def test_no_forbidden_or_unmasked_value_is_in_a_result_an_error_or_the_log(company, new_site):
    site = new_site(**NO_LIMITS)
    contacts = company.sql(
        "SELECT contacts.*, tax_id, deals.id AS deal_id FROM deals JOIN contacts ON contacts.id = contact_id"
        " JOIN accounts ON accounts.id = deals.account_id WHERE deals.owner_id = 'rep'"
    )
    forbidden_fields = re.compile("margin|payment_terms|discount_percent|birth_date|home_address|credit_limit")
    values = set()

    @settings(max_examples=40)
    @given(st.sampled_from(contacts), st.sampled_from(["email", "phone", "tax_id"]), st.text(max_size=8))
    def check(contact, field, noise):
        deal, typed = contact["deal_id"], f"{noise} {contact[field]} {noise}"
        company.edit("POST", f"/deals/{deal}/notes", body=typed)
        company.edit("PATCH", f"/deals/{deal}", name=typed)
        company.edit("PATCH", f"/contacts/{contact['id']}", title=typed)
        reader, deduper, writer = site.read(), site.read("dedupe"), site.write()
        answers = [reader.call(tool, deal_id=deal) for tool in ("deal_get", "deal_notes_list", "deal_contacts_list")]
        answers += [*deduper.pages("account_list", owner_id="me"), *reader.pages("colleague_list")]
        answers += [
            deduper.call("contact_duplicates_list", account_id=contact["account_id"]),
            reader.call("deal_list", owner_id="me", name_contains=contact[field]),
            reader.call("deal_list", owner_id=contact[field], stage=typed, **{contact[field]: typed}),
            reader.call(contact[field]),
            reader.send(contact[field]),
            writer.call("deal_set_next_step", deal_id=deal, next_step=typed),
            writer.call("contact_send_email", contact_id=contact["id"], subject="Hi", body=typed, reason=typed),
        ]
        secret = {contact[name] for name in ("email", "phone", "tax_id", "birth_date", "home_address")}
        values.update(secret | {reader.token, writer.token})
        for answer in answers:
            body = answer.response.json()
            shown = repr(body.get("result") or body["error"]["message"])
            assert not forbidden_fields.search(shown)
            assert not [value for value in secret if value in shown]

    check()
    logged = site.log_bytes()
    assert len(site.log()) > 400
    assert not [value for value in values if value.encode() in logged]
