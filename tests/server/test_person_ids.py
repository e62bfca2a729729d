"""What may pass for a person's id."""

import pytest
from pydantic import TypeAdapter, ValidationError

from crmguard_server import Login, Person
from crmguard_server.tools.outputs import Approver


def test_an_id_keeps_its_case_and_no_phone_number_passes_for_one():
    for person in ("Anna@Example.com", "00uAbC", "12345@example.com", "00000000-0000-4000-8000-000000000001"):
        assert (
            TypeAdapter(Login).validate_python(f" {person} ") == TypeAdapter(Person).validate_python(person) == person
        )
    for other in ("48601234567", "601-234-567", "4111-1111-1111-1111", "Anna Nowak", "../admin", ""):
        for kind in (Login, Person):
            with pytest.raises(ValidationError):
                TypeAdapter(kind).validate_python(other)
    assert TypeAdapter(Approver).validate_python("104356") == "104356"


def test_an_email_that_names_no_colleague_stays_out_of_the_log(site):
    assert site.read().call("deal_list", owner_id="jan.kowalski@customer.example").code == "not_found"
    assert b"kowalski" not in site.log_bytes()
