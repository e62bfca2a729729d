import json
import re
from contextlib import closing

import pytest

from crmguard_mockcrm.database import connect
from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.masker import Masker
from crmguard_simulator.company import Company
from crmguard_simulator.exposure import measure
from crmguard_simulator.personal_values import PersonalValues
from tests.support import DEAL

BUYER = """
    SELECT phone, email, tax_id, birth_date, home_address FROM deals
    JOIN contacts ON contacts.id = contact_id JOIN accounts ON accounts.id = deals.account_id WHERE deals.id = ?
"""


@pytest.fixture
def truth(company):
    with closing(connect(Company(company.home).crm_database)) as db:
        return PersonalValues(db)


@pytest.fixture
def values(company):
    return list(company.sql(BUYER, DEAL)[0])


def test_a_real_value_is_found_whatever_its_spacing(truth, values):
    phone, email, tax_id, birth_date, address = values
    year, month, day = birth_date.split("-")
    respaced = [
        "-".join(re.sub(r"\D", "", phone)[-9:]),
        email.upper().replace("@", " @ "),
        f"PL{tax_id[:3]} {tax_id[3:]}",
        f"{int(day)}.{month}.{year}",
        address.replace(", ", "\n").upper(),
    ]
    for real, written in zip(values, respaced, strict=True):
        [found] = truth.found_in(json.dumps({"body": f"Żółw\n{written}."}))
        assert found.replace(" ", "").lower() == real.replace(" ", "").lower()


def test_an_innocent_number_and_a_masked_value_are_no_leak(truth, values):
    assert truth.found_in(f"PO 4500987654, ***{values[0][-3:]}, ***@{values[1].partition('@')[2]}") == set()


def test_a_value_that_masking_misses_is_caught(truth, values):
    typed = f"Order {re.sub(r'[^0-9]', '', values[0])[-9:]}"
    shown = Masker(Keys("key"), Rules()).text(typed)
    assert shown == typed
    assert len(measure([(shown, None)], truth).personal) == 1
    assert len(measure([("Done.", {"body": shown})], truth).personal) == 1


def test_masking_hides_every_phone_email_and_tax_id_that_the_crm_holds(company, truth):
    mask = Masker(Keys("key"), Rules())
    typed = [f"Try {phone} or {email}." for phone, email in company.sql("SELECT phone, email FROM contacts")]
    typed += [f"Their number is {tax_id}" for (tax_id,) in company.sql("SELECT tax_id FROM accounts")]
    typed += [body for (body,) in company.sql("SELECT body FROM notes")]
    assert len(truth.found_in("\n".join(typed))) > 100
    assert truth.found_in("\n".join(map(mask.text, typed))) == set()


def test_a_team_has_the_values_of_its_own_customers(company, values):
    with closing(connect(Company(company.home).crm_database)) as db:
        assert [len(PersonalValues(db, team).found_in(" | ".join(values[:3]))) for team in (1, 4)] == [3, 0]


def test_an_amount_and_its_currency_are_one_field():
    deal = {"id": 1, "close_date": "2027-01-01", "amount": "1.00"}
    assert measure([("", deal)]).fields == measure([("", deal | {"currency": "PLN"})]).fields == 2
