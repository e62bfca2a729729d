import hashlib
import re

import httpx2
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.labels import label_before
from crmguard_server.masking.masker import READ_CHARACTERS, Masker
from tests.support import DEAL

mask = Masker(Keys("key"), Rules())
PHONES = ["+48 601 234 567", "601-234-567", "601234567", "(22) 123 45 67", "+1 (415) 555-0167", "415.555.0167"]
PHONES += ["555-0167", "0048601234567", "+48\u00a0601\u00a0234\u00a0567", "\uff16\uff10\uff11234567", "601 - 234 - 567"]
PHONES += ["555 0142", "555.0142", "601 \u00b7 234 \u00b7 567", "601 234\n567", "12 34 56 78", "600 100 200"]


@pytest.mark.parametrize("phone", PHONES)
def test_a_phone_in_text_keeps_its_last_four_digits(phone):
    last_four = re.sub(r"\D", "", phone)[-4:]
    assert mask.text(f"Call {phone}, today.") == f"Call ***{last_four}, today."
    assert mask.text(f"Anna {phone}. 15 seats") == f"Anna ***{last_four}. 15 seats"
    assert mask.phone(phone) == f"***{last_four}"


@pytest.mark.parametrize("local_part", ["jan.kowalski", "o'brien+crm", "żaneta_Ś", "601234567", "a" * 300])
def test_an_email_keeps_its_domain(local_part):
    assert mask.text(f"<{local_part}@firma.example.com>") == "<***@firma.example.com>"
    assert mask.email(f"{local_part}@firma.example.com") == "***@firma.example.com"


@pytest.mark.parametrize("at", ["%40", "(at)", " [at] ", " @ ", "\uff20"])
def test_an_email_is_found_however_its_at_sign_is_written(at):
    assert mask.text(f"?to=jan.kowalski{at}firma.example") == "?to=***@firma.example"


@pytest.mark.parametrize("written", ["NIP 5261040828", "nip: 526 104 08 28", "526-104-08-28", "PL5261040828"])
def test_a_tax_id_becomes_the_same_keyed_pseudonym_however_it_is_written(written):
    assert mask.text(written).endswith(mask.tax_id("5261040828"))
    assert not re.search(r"\d", mask.text(written))
    assert mask.tax_id("5261040828") != Masker(Keys("another"), Rules()).tax_id("5261040828")
    assert hashlib.sha256(b"5261040828").hexdigest()[:6] not in mask.tax_id("5261040828")


@pytest.mark.parametrize(
    "text",
    [
        "Meet on 2027-03-15 10:30, or 15.03.2027 11:00, or 3/15/2027.",
        "From 2027-03-15 - 2027-04-15.",
        "Offer 1 250 000 PLN, $1,250,000.00 or 1250000.00; deal 4821, net 60.",
        "Budget 100 000 - 150 000 PLN, or 80000-120000, or 120 000 000 zł, for 500-1000 seats at 200@45 PLN.",
        "Quote:\n1. 45 000\n2. 60 000\nAgreed 45 000. 2027 is next.",
        "On 15-01-2027 14:00, 2027/01/15 10:30 or 15.01-20.01.2027; invoice FV 123/01/2027.",
        "Zażółć gęślą jaźń\nsecond line @ 5% each",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask.text(text) == text


def test_invisible_characters_go_first_and_the_cut_comes_last():
    assert (
        mask.text("\x1b[2J6\u200b01\u00ad234\ufe0f567 a\u2060b@\u202ex.example\U000e0041") == "[2J***4567 ***@x.example"
    )
    assert "6012" not in mask.text("x" * 1993 + " 601234567 " + "y" * 100)


@pytest.mark.parametrize("value", ["601 234 567", "jan.kowalski@x.example"])
def test_a_value_that_the_end_of_the_reading_splits_is_not_shown(value):
    for split in range(len(value)):
        shown = mask.text("Fine. " * 60 + "\u200b" * (READ_CHARACTERS - 360 - split) + value + " more" * 9)
        assert re.fullmatch(r"[Fine. ]+… \[cut: 20,0\d\d characters in all\]", shown)


@given(st.text(max_size=12), st.sampled_from([*PHONES[:6], "jan.kowalski@x.example"]), st.text(max_size=12), st.data())
def test_no_surroundings_unmask_a_value(before, value, after, data):
    split = data.draw(st.integers(0, len(value)))
    hidden = value[:split] + data.draw(st.sampled_from(["", "\u200b", "\x00", "\u202d"])) + value[split:]
    assume(label_before(f"{before} ", len(before) + 1) != "reference")  # such as `order`, which is believed
    assert value not in mask.text(f"{before} {hidden} {after}")


def rewriting(change):
    return lambda request, forward: httpx2.Response(200, json=change(forward().json()))


def test_a_field_that_the_crm_adds_never_gets_through(company, site):
    company.edit("PATCH", f"/deals/{DEAL}", custom_fields={"x_secret": "walk-away"})
    assert company.deal()["x_secret"] == "walk-away"
    assert "walk-away" not in site.read().call("deal_get", deal_id=DEAL).response.text


@pytest.mark.parametrize(
    "change",
    [
        lambda deal: deal | {"name": {"text": "leak"}},
        lambda deal: deal | {"amount": 184500.0},
        lambda deal: deal | {"close_date": "leak@x.example"},
        lambda deal: {name: value for name, value in deal.items() if name != "stage"},
        lambda deal: {"leak": True},
    ],
)
def test_a_field_that_the_crm_retypes_or_drops_fails_closed(new_site, caplog, change):
    site = new_site(meddle=rewriting(change))
    answer = site.read().call("deal_get", deal_id=DEAL)
    assert (answer.code, site.log()[0]["outcome"]) == ("crm_bad_reply", "failed")
    assert "leak" not in answer.response.text + caplog.text
