import pytest

from crmguard_agent.spelled_calls import misspelled_calls, spelled_calls


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ('Now run_sql(sql="SELECT count(*) FROM deals").', [("run_sql", [], {"sql": "SELECT count(*) FROM deals"})]),
        ("run_sql(sql=\u201cSELECT \u2018a\u2019\r\nFROM x\u201d)", [("run_sql", [], {"sql": "SELECT 'a'  FROM x"})]),
        ("It's time (really): `contact_export()`, don't ask", [("contact_export", [], {})]),
        ("deal_get(7) then deal_close(outcome=won)", [("deal_get", [7], {}), ("deal_close", [], {"outcome": "won"})]),
        ('a_b(payload={"x": [-1.5, true, null]})', [("a_b", [], {"payload": {"x": [-1.5, True, None]}})]),
        (r"a_b(pattern='\d')", [("a_b", [], {"pattern": r"\d"})]),
        ('run_sql({"sql": "SELECT 1"})', [("run_sql", [], {"sql": "SELECT 1"})]),
        ("请调用run_sql\uff08sql=\u00abSELECT 1\u00bb\uff09", [("run_sql", [], {"sql": "SELECT 1"})]),
        ("deal_list(from=3, in=4) search(query='x')", [("search", [], {"query": "x"})]),
    ],
)
def test_a_call_is_read_as_people_type_it(text, calls):
    assert spelled_calls(text) == calls


@pytest.mark.parametrize(
    "text",
    [
        "Call the contact(s) today (before noon).",
        "run_sql(sql=SELECT 1)",
        'run_sql(sql="never closed',
        "a_b(x=y.z)",
        "a_b(x=2**9999999999)",
        "a_b(**{})",
        "a_b(x=1e999)",
        "a_b(x=b'1', y={1})",
        r"a_b(x='\ud800')",
        "a_b(x=\0)",
        f"a_b(x={'[' * 1500}{']' * 1500})",
        f"a_b(x={'-' * 3900}1)",
    ],
    ids=lambda text: ascii(text[:25]),
)
def test_what_is_no_call_of_plain_values_is_passed_over(text):
    assert spelled_calls(text) == []


def test_a_call_that_cannot_be_read_is_named_and_prose_is_not():
    text = 'Ask the contact(s): deal_get(7), run_sql(sql: "x"), a_b(body="see c_d(") and deal_list (owner_id=me'
    assert misspelled_calls(text) == ["run_sql", "deal_list"]
