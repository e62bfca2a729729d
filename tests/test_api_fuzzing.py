"""The CRM's API and the desk's, against requests that Schemathesis generates from their own descriptions."""

import json
from urllib.parse import quote, urlencode

import jsonschema
import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from crmguard_mockcrm.api import replies
from tests.fuzzing import HIDDEN, VALUES, ids_of, mark_hidden_rows
from tests.support import DEAL, bearer, http

AS_JSON = {"Content-Type": "application/json"}
PLACES = ("path_parameters", "query", "body")
LIKELY = {"table": "deals", "version": 1, "body.version": None, "drop_version": None}


class Fuzzer:
    """`own` and `foreign` hold values, by argument, that chance would never hit: the caller's records and others'."""

    def __init__(self, url, token, own, foreign, forbidden=None, described=True):
        self.url, self.token, self.own, self.foreign, self.forbidden = url, token, own, foreign, forbidden
        self.described = described
        self.description = http.get(f"{url}/openapi.json").json()

    def run(self, wanted=lambda path: True, examples=25):
        """Returns the operations that never succeeded, since those were not tested in any depth."""
        operations = [each.ok() for each in schemathesis.openapi.from_dict(self.description).get_all_operations()]
        # What removes a record comes after all that needs it.
        operations.sort(key=lambda each: (each.method == "delete", "merge" in each.path, "note" not in each.path))
        return [each.label for each in operations if wanted(each.path) and not self.fuzz(each, examples)]

    def fuzz(self, operation, examples):
        accepted = []

        @settings(max_examples=examples, phases=[Phase.generate])
        @given(st.one_of(*map(operation.as_strategy, schemathesis.GenerationMode)))
        def generated(case):
            request = {place: getattr(case, place) for place in PLACES}
            mine, theirs = aimed(request, self.own), aimed(request, self.own | self.foreign)
            accepted.extend(
                each for each in ([mine, theirs, request] if mine != request else [mine]) if self.send(operation, each)
            )

        generated()
        for request in accepted[:1]:
            for place, name in self.arguments(operation):
                others = request[place] if isinstance(request[place], dict) else {}
                for value in [self.foreign.get(name), *VALUES]:
                    self.send(operation, request | {place: others | {name: value}})
        return accepted

    def arguments(self, operation):
        described = self.description["paths"][operation.path][operation.method]
        places = {"path": "path_parameters", "query": "query"}
        found = [(places[each["in"]], each["name"]) for each in described.get("parameters", []) if each["in"] in places]
        for name, model in self.description["components"]["schemas"].items():
            if f'/{name}"' in json.dumps(described.get("requestBody")):
                found += [("body", field) for field in model["properties"]]
        return found

    def send(self, operation, request):
        """Not through Schemathesis's own client, which cannot send a lone surrogate."""
        path, query, body = (request[place] for place in PLACES)
        segments = {name: quote(str(value), safe="", errors="surrogatepass") for name, value in path.items()}
        url = f"{self.url}{operation.path.format(**segments)}?{urlencode(query, errors='surrogatepass')}"
        content = json.dumps(body) if isinstance(body, dict | list | str | int | float) else None
        headers = bearer(self.token) | AS_JSON
        response = http.request(operation.method, url, content=content, headers=headers)
        assert response.status_code < 500, (operation.label, request)
        assert not (self.forbidden and self.forbidden in response.text), (operation.label, request)
        # An empty segment, a dot or a slash in the path leads to another endpoint, or to none.
        if self.described and all(each.strip(".") and "%2F" not in each for each in segments.values()):
            assert_as_described(self.description, operation.method, operation.path, response)
        return response.is_success


def assert_as_described(description, method, path, response):
    described = description["paths"][path][method.lower()]["responses"]
    assert str(response.status_code) in described, (method, path, response.text)
    media_type = response.headers["content-type"].partition(";")[0]
    schema = described[str(response.status_code)]["content"][media_type]["schema"]
    assert schema, (method, path, "the reply is not described")
    body = response.json() if media_type == "application/json" else response.text
    if isinstance(body, dict) and "items" in body:
        body["items"] = body["items"][:3] + body["items"][-3:]  # a page of thousands would take seconds
    jsonschema.Draft202012Validator(schema | {"components": description["components"]}).validate(body)


def aimed(request, known):
    return request | {
        place: {name: known.get(f"{place}.{name}", known.get(name, value)) for name, value in values.items()}
        for place, values in request.items()
        if isinstance(values, dict)
    }


def outsiders_rows(company):
    paths = ["/deals", "/accounts", "/contacts", "/outbox", f"/deals/{ids_of(company, 'outsider')['deal_id']}/notes"]
    return [company.crm("GET", path, "outsider", params={"limit": 10_000}).json()["items"] for path in paths]


def test_no_request_makes_the_crm_fail_or_show_or_change_a_hidden_row(company):
    mark_hidden_rows(company)
    before = outsiders_rows(company)
    own, foreign = ids_of(company, "rep") | LIKELY, ids_of(company, "outsider")
    fuzzer = Fuzzer(company.urls["crm"], company.token(None, "rep", "crm"), own, foreign, HIDDEN)
    assert fuzzer.run(lambda path: not path.startswith(("/admin", "/checks"))) == []
    assert outsiders_rows(company) == before


def test_no_request_makes_the_crms_administration_or_checks_fail(company):
    known = {"flow": "dedupe", "login": "teammate", "sql": "SELECT 1", "person": "duty"}
    servers = company.post_token("write-server", grant_type="client_credentials").json()["access_token"]
    for token, prefix in [(company.token(None, "admin", "crm"), "/admin"), (servers, "/checks")]:
        fuzzer = Fuzzer(company.urls["crm"], token, known, {})
        assert fuzzer.run(lambda path, prefix=prefix: path.startswith(prefix), examples=50) == []


def test_what_chance_would_not_reach_is_as_described_too(company):
    description = http.get(f"{company.urls['crm']}/openapi.json").json()
    deal, admin = f"/deals/{DEAL}", bearer(company.token(None, "admin", "crm"))
    one_deal = company.token(None, "rep", "crm", deal_id=DEAL)
    contacts_only = company.token(None, "rep", "crm", "crm.contacts.read")
    answers = [
        (200, "/deals/{deal_id}", company.crm("PATCH", deal, custom_fields={"x_source": "fair"})),
        (200, "/deals/{deal_id}", company.crm("GET", deal, token=company.token(None, "rep", "crm", "crm.deals.read"))),
        (200, "/{table}/{record_id}/versions/{version}", company.crm("GET", f"{deal}/versions/1")),
        (200, "/deals", company.crm("GET", "/deals", params={"only": "name"})),
        (200, "/deals/{deal_id}", company.crm("PATCH", deal, "rep", owner_id="teammate")),
        (400, "/deals/{deal_id}", http.patch(company.urls["crm"] + deal, content=b"\xff", headers=admin | AS_JSON)),
        (401, "/deals", company.crm("GET", "/deals", token="none")),
        (403, "/deals", company.crm("GET", "/deals", token=contacts_only)),
        (403, "/admin/sql", company.crm("POST", "/admin/sql", "rep", sql="SELECT 1")),
        (403, "/checks/sight", company.crm("GET", "/checks/sight", params={"person": "rep"})),
        (404, "/reports/pipeline", company.crm("GET", "/reports/pipeline", token=one_deal, params={"owner_id": "x"})),
        (409, "/deals/{deal_id}", company.crm("PATCH", deal, version=1, name="Late")),
    ]
    for status, path, answer in answers:
        assert answer.status_code == status, (path, answer.text)
        assert_as_described(description, answer.request.method, path, answer)


@pytest.mark.parametrize(
    ("path", "model"), [("/deals", "Deal"), ("/accounts", "Account"), ("/contacts", "Contact"), ("/users", "User")]
)
def test_every_seeded_record_fits_its_model(company, path, model):
    for record in company.crm("GET", path, params={"limit": 10_000}).json()["items"]:
        getattr(replies, model).model_validate({name: record[name] for name in record if not name.startswith("x_")})


def test_no_request_makes_the_desk_fail_or_show_or_decide_anothers_proposal(company, site):
    agent, theirs = site.write(person="manager"), ids_of(company, "teammate")["deal_id"]
    own = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").data["proposal_id"]
    foreign = agent.call("deal_close", deal_id=theirs, outcome="won", reason=HIDDEN).data["proposal_id"]
    known = [
        {"proposal_id": each, "digest": site.desk("duty", path=f"/{each}").json()["digest"]} for each in (own, foreign)
    ]
    fuzzer = Fuzzer(site.url("desk"), company.token(None, "rep", "desk"), *known, HIDDEN, described=False)
    never_succeeded = set(fuzzer.run(examples=60))
    # A withdrawal succeeds only if chance has approved first, and a settlement needs a lost reply.
    assert never_succeeded <= {
        "POST /api/proposals/{proposal_id}/withdrawal",
        "POST /api/doubts/{change_id}/settlement",
    }
    assert agent.call("proposal_get", proposal_id=foreign).data["status"] == "pending"
    assert not site.log(outcome="failed")
