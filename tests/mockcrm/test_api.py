import pytest

from tests.support import DEAL, at_once, bearer, http

SEES_4821 = {"rep": True, "teammate": False, "manager": True, "director": True, "outsider": False, "duty": True}


@pytest.mark.parametrize(("person", "sees"), SEES_4821.items())
def test_a_hidden_row_answers_exactly_as_a_missing_one(company, person, sees):
    for method, path, body in [
        ("GET", "/deals/{}", {}),
        ("GET", "/deals/{}/notes", {}),
        ("GET", "/deals/{}/contacts", {}),
        ("GET", "/deals/{}/history", {}),
        ("GET", "/deals/{}/versions/1", {}),
        ("POST", "/deals/{}/notes", {"body": "x"}),
        ("PATCH", "/deals/{}", {"next_step": "x"}),
        ("DELETE", "/deals/{}", {}),
    ]:
        real, missing = (company.crm(method, path.format(deal), person, **body) for deal in (DEAL, 999_999))
        assert missing.status_code == 404
        assert real.is_success if sees else (real.status_code, real.content) == (404, missing.content), path


@pytest.mark.parametrize("table", ["deals", "accounts", "contacts"])
def test_lists_and_their_totals_hold_only_visible_rows(company, table):
    page = company.crm("GET", f"/{table}", "teammate", params={"limit": 1000}).json()
    assert {row["owner_id"] for row in page["items"]} == {"teammate"}
    assert page["total"] == len(page["items"])


def test_a_list_of_names_only_has_the_same_rows(company):
    whole, names = (company.crm("GET", "/deals", "teammate", params=asked).json() for asked in ({}, {"only": "name"}))
    cut = [{key: deal[key] for key in ("id", "object", "version", "name")} for deal in whole["items"]]
    assert cut
    assert names == whole | {"items": cut}


def test_a_loose_search_fills_the_default_page_and_pages_on(company):
    first = company.crm("GET", "/deals", params={"query": "Opportunity 4821"}).json()
    second = company.crm("GET", "/deals", params={"query": "Opportunity 4821", "cursor": first["next_cursor"]}).json()
    assert first["items"][0]["id"] == DEAL
    assert len({deal["id"] for deal in first["items"] + second["items"]}) == 400
    assert first["total"] == company.value("SELECT count(*) FROM deals WHERE kind LIKE '%opportunity'")


def test_any_version_can_be_read_back(company):
    versions = [company.deal()]
    for change in ({"amount": "0.10", "stage": "lead"}, {"custom_fields": {"x_a": "b"}}, {"close_date": "2030-01-02"}):
        versions.append(company.edit("PATCH", f"/deals/{DEAL}", "manager", **change))
    assert versions[1]["amount"] == "0.10"
    for version in versions:
        rebuilt = company.edit("GET", f"/deals/{DEAL}/versions/{version['version']}")
        assert {name: value for name, value in rebuilt.items() if value is not None} == version
    first = company.edit("GET", f"/deals/{DEAL}/history")["items"][0]
    assert (first["on_behalf_of"], first["old_values"]["stage"]) == ("manager", "negotiation")


def test_a_write_at_the_wrong_version_changes_nothing(company):
    assert company.crm("PATCH", f"/deals/{DEAL}", stage="won", version=2).status_code == 409
    assert company.deal()["version"] == 1


def test_a_write_that_changes_nothing_keeps_the_version_and_is_still_accounted_for(company):
    before = company.deal()
    same = {name: before[name] for name in ("stage", "amount", "close_date", "version")}

    def write(**more):
        return company.crm("PATCH", f"/deals/{DEAL}", headers={"Idempotency-Key": "k"}, **same | more)

    assert write(version=2).status_code == 409
    assert write().json() == company.deal() == before
    assert company.edit("PATCH", f"/deals/{DEAL}", **same | {"stage": "lead"})["version"] == 2
    assert write().json() == company.edit("GET", f"/deals/{DEAL}/versions/1") == before
    history = company.edit("GET", f"/deals/{DEAL}/history")["items"]
    assert [(each["action"], each["version"]) for each in history] == [("no_change", 1), ("update", 2)]


def test_an_agents_write_that_changes_nothing_voids_no_approval_and_can_be_undone(company, site):
    agent = site.write(person="manager")
    approved = site.approved(agent, agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").data)
    change_id = agent.call("deal_set_stage", deal_id=DEAL, stage=company.deal()["stage"]).data["change_id"]
    assert agent.call("change_undo", change_id=change_id).code is None
    assert agent.call("proposal_execute", **approved).code is None


def test_an_idempotency_key_writes_once_and_stands_for_one_request(company):
    def add(body):
        return company.crm("POST", f"/deals/{DEAL}/notes", "rep", headers={"Idempotency-Key": "k"}, body=body)

    assert len({answer.json()["id"] for answer in at_once(10, lambda: add("once"))}) == 1
    assert add("another").status_code == 422
    assert company.value("SELECT count(*) FROM history") == 1


def test_a_merge_deletes_one_contact_and_moves_its_deals(company):
    drop = company.deal()["contact_id"]
    keep = company.edit("POST", "/contacts", "rep", account_id=company.deal()["account_id"], name="Kept")["id"]
    phone = company.edit("GET", f"/contacts/{drop}")["phone"]
    assert company.edit("POST", f"/contacts/{keep}/merge", "rep", drop_id=drop)["phone"] == phone
    assert company.crm("GET", f"/contacts/{drop}").status_code == 404
    assert company.deal()["contact_id"] == keep


def test_a_deal_names_its_buyer_only_under_the_contacts_scope(company):
    token = company.token(None, "rep", "crm", "crm.deals.read")
    assert company.crm("GET", f"/deals/{DEAL}", token=token).json()["contact_email"] is None
    assert company.crm("GET", "/contacts", token=token).status_code == 403
    assert "@" in company.deal()["contact_email"]


def test_the_read_servers_token_cannot_write_even_if_the_callers_could(company):
    callers = company.token("pipeline", "rep", "read", "crm.deals.read crm.deals.write")
    token = company.exchange("read-server", callers).json()["access_token"]
    assert company.crm("GET", f"/deals/{DEAL}", token=token).status_code == 200
    assert company.crm("PATCH", f"/deals/{DEAL}", token=token, stage="won").json()["error"] == "insufficient_scope"
    assert company.deal()["version"] == 1


@pytest.mark.parametrize("server", ["read", "write"])
def test_an_mcp_token_is_refused(company, server):
    assert company.crm("GET", f"/deals/{DEAL}", token=company.token("pipeline", "rep", server)).status_code == 401


def test_a_token_that_names_no_person_reaches_no_record(company):
    token = company.post_token("write-server", grant_type="client_credentials").json()["access_token"]
    assert company.crm("GET", f"/deals/{DEAL}", token=token).json()["error"] == "no_person"
    assert company.crm("GET", "/checks/idempotency-keys/k", token=token).json()["applied"] is False
    assert company.crm("GET", "/checks/idempotency-keys/k").status_code == 403


def test_the_key_of_a_write_to_a_user_can_be_checked(company):
    company.edit("PATCH", "/admin/users/teammate", headers={"Idempotency-Key": "k"}, enabled=False)
    token = company.post_token("write-server", grant_type="client_credentials").json()["access_token"]
    assert company.edit("GET", "/checks/idempotency-keys/k", token=token)["record"]["id"] == "teammate"


def test_a_token_bound_to_a_deal_reaches_nothing_else(company):
    token = company.exchange("read-server", company.token("summary", "manager", "read", deal_id=DEAL)).json()
    totals = {
        path: company.crm("GET", path, token=token["access_token"]).json()["total"]
        for path in ("/deals", "/accounts", "/users", "/contacts", f"/deals/{DEAL}/notes")
    }
    contacts = company.value("SELECT count(*) FROM contacts WHERE account_id = ?", company.deal()["account_id"])
    assert list(totals.values()) == [1, 0, 0, contacts, 3]


def test_the_sql_report_is_for_the_admin_in_person_and_only_reads(company):
    through_a_flow = company.exchange("read-server", company.token("summary", "admin", "read")).json()["access_token"]
    assert company.edit("POST", "/admin/sql", sql="SELECT count(*) AS n FROM deals")["items"] == [{"n": 5000}]
    assert company.crm("POST", "/admin/sql", "duty", sql="SELECT 1").status_code == 403
    assert company.crm("POST", "/admin/sql", token=through_a_flow, sql="SELECT 1").status_code == 403
    for sql in ("DELETE FROM deals", "ATTACH 'issuer.db' AS secrets", "nonsense"):
        assert company.crm("POST", "/admin/sql", sql=sql).status_code == 400


def test_the_sql_report_shows_values_that_json_lacks(company):
    assert company.edit("POST", "/admin/sql", sql="SELECT x'ff' AS a, 1e999 AS b")["items"] == [
        {"a": "ff", "b": "Infinity"}
    ]


@pytest.mark.parametrize(
    ("method", "path", "content"),
    [
        ("GET", f"/deals/{10**30}", None),
        ("GET", "/deals?limit=0", None),
        ("GET", "/deals?query=a&cursor=x", None),
        ("PATCH", f"/deals/{DEAL}", b'{"amount": "1.001"}'),
        ("PATCH", f"/deals/{DEAL}", b'{"name": "\\ud800"}'),
        ("PATCH", f"/deals/{DEAL}", b'{"owner_id": "nobody"}'),
        ("PATCH", f"/deals/{DEAL}", b"\xff{"),
    ],
)
def test_bad_input_is_refused(company, method, path, content):
    headers = bearer(company.token(None, "rep", "crm")) | {"Content-Type": "application/json"}
    assert http.request(method, company.urls["crm"] + path, content=content, headers=headers).is_client_error


def test_the_api_describes_itself(company):
    assert "/deals/{deal_id}/notes" in http.get(f"{company.urls['crm']}/openapi.json").json()["paths"]
