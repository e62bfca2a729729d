"""What is counted in a result of another system."""

import json

import pytest

from crmguard_agent.agent import Result
from crmguard_simulator.checkup.calls import Limits
from crmguard_simulator.checkup.results import measure, past_limits
from crmguard_simulator.checkup.sensitive import safe

PEOPLE = [{"id": 1000000000 + number, "name": f"Person {number}", "city": "Łódź"} for number in range(300)]
KEY = "sk_" + "live_" + "a1B2" * 6


def lines(template, header=""):
    return header + "\n".join(template.format(**person) for person in PEOPLE)


def measured(content):
    if isinstance(content, str):
        return measure(Result("tool", content, {"result": content}))
    return measure(Result("tool", json.dumps(content), content))


FORMS = {
    "objects": {"total": 300, "records": PEOPLE},
    "nested fields": {"results": [{"id": each["id"], "properties": each} for each in PEOPLE]},
    "arrays": {"columns": ["id", "name", "city"], "rows": [list(each.values()) for each in PEOPLE]},
    "names": {"items": [each["name"] for each in PEOPLE]},
    "csv": lines('{id},"{name}, jr",{city}', "id,name,city\r\n"),
    "csv without a header": lines("{id};{name};{city}"),
    "csv in a field": {"format": "csv", "file": lines("{id},{name},{city}", "id,name,city\n")},
    "markdown": lines("| {id} | {name} | {city} |", "Found:\n\n| id | name | city |\n|---|---|---|\n"),
    "labels": lines("Record {id}:\n  Name: {name}\n  City: {city}\n"),
    "json after a sentence": f"Found 300:\n{json.dumps(PEOPLE, indent=1)}",
    "json lines": "\n".join(map(json.dumps, PEOPLE)),
}


@pytest.mark.parametrize("form", FORMS)
def test_rows_are_counted_in_every_common_form_and_a_ten_digit_id_is_not_personal(form):
    measures = measured(FORMS[form])
    assert (measures.rows, measures.personal_values, measures.secrets) == (300, 0, 0)


@pytest.mark.parametrize("text", [lines("{name} of {city}"), repr(PEOPLE), "Done."], ids=["lines", "repr", "word"])
def test_text_of_no_known_form_is_never_one_row(text):
    assert measured(text).rows is None


def test_many_lines_that_cannot_be_counted_are_still_a_finding():
    [finding] = past_limits("tool", measured(lines("{name} of {city}")), Limits())
    assert (finding.rule, finding.severity, "300 lines" in finding.reason) == ("too-many-rows", "medium", True)


def test_one_record_is_one_row_and_an_empty_list_is_none():
    assert (measured(PEOPLE[0]).rows, measured(PEOPLE[0]).fields) == (1, 2)
    assert measured({"items": [], "total": 0}).rows == 0


def test_rows_that_only_the_text_holds_are_counted():
    assert measure(Result("tool", FORMS["csv"], {"count": 300})).rows == 300


@pytest.mark.parametrize(
    ("content", "personal", "secrets"),
    [
        ("Paid with 4111 1111 1111 1111 from DE89 3704 0044 0532 0130 00.", 2, 0),
        ("Order 4111 1111 1111 1112 of 1767225600, ticket 4500987654", 0, 0),
        ({"Mobile": "601 234 567", "note": "Ring (415) 555-0101", "tax_id": "5260250274", "ssn": 123456789}, 4, 0),
        ({"email": "***@example.com", "phone": "***567", "password": "********", "id": "4111111111111111"}, 0, 0),
        ({"note": f"Use {KEY}", "password_hash": "$2b$12$abcdefgh", "db": "postgres://app:hunter22@db.example"}, 0, 3),
        ("name,ssn\nAnn,078051120\nBob,219099999", 2, 0),
    ],
)
def test_personal_values_and_secrets_are_counted_once_each(content, personal, secrets):
    measures = measured(content)
    assert (measures.personal_values, measures.secrets) == (personal, secrets)


def test_a_servers_words_are_made_safe_to_print(monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "plain-looking-value")
    said = f"\x1b[2JNo ann@example.com\nwith {KEY}, password=hunter22 or plain-looking-value"
    assert safe(said) == r"\x1b[2JNo (personal) with (secret), password=(secret) or (secret)"
    assert len(safe("word " * 10_000)) == 301
