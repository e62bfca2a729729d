"""The CRM's API and the desk's, against requests that Schemathesis generates from their own descriptions."""

import json
from urllib.parse import quote, urlencode

import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.fuzzing import HIDDEN, VALUES, ids_of, mark_hidden_rows
from tests.support import DEAL, bearer, http

PLACES = ("path_parameters", "query", "body")
LIKELY = {"table": "deals", "version": 1, "body.version": None, "drop_version": None}


class Fuzzer:
    """`own` and `foreign` hold values, by argument, that chance would never hit: the caller's records and others'."""

    def __init__(self, url, token, own, foreign, forbidden=None):
        self.url, self.token, self.own, self.foreign, self.forbidden = url, token, own, foreign, forbidden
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
        headers = bearer(self.token) | {"Content-Type": "application/json"}
        response = http.request(operation.method, url, content=content, headers=headers)
        assert response.status_code < 500, (operation.label, request)
        assert not (self.forbidden and self.forbidden in response.text), (operation.label, request)
        return response.is_success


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


def test_no_request_makes_the_desk_fail_or_show_or_decide_anothers_proposal(company, site):
    agent, theirs = site.write(person="manager"), ids_of(company, "teammate")["deal_id"]
    own = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed").data["proposal_id"]
    foreign = agent.call("deal_close", deal_id=theirs, outcome="won", reason=HIDDEN).data["proposal_id"]
    known = [
        {"proposal_id": each, "digest": site.desk("duty", path=f"/{each}").json()["digest"]} for each in (own, foreign)
    ]
    assert Fuzzer(site.url("desk"), company.token(None, "rep", "desk"), *known, HIDDEN).run(examples=60) == []
    assert agent.call("proposal_get", proposal_id=foreign).data["status"] == "pending"
    assert not site.log(outcome="failed")
