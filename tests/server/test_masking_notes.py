"""Masking of text as people type it."""

import random
import re

import phonenumbers
import pytest

from crmguard_benchmarks.notes import Note, outcomes, read_notes, scores
from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import DEFAULT_REGIONS, Rules
from crmguard_server.masking.masker import MARKS, READ_IN_PARTS, Masker, between_marks

KEYS = Keys("key")
mask = Masker(KEYS, Rules())
TUNING = read_notes("tuning")


def masker(**rules):
    return Masker(KEYS, Rules(**rules))


@pytest.mark.parametrize(
    ("name", "count", "figures"),
    [("tuning", 321, [(191, 191), (396, 396), (382, 389)]), ("held_out", 80, [(41, 41), (81, 81), (77, 78)])],
)
def test_the_figures_in_the_docs_hold(name, count, figures):
    """Phones and emails hidden, all values hidden, and innocent values kept."""
    notes = read_notes(name)
    assert (len(notes), list(scores(outcomes(notes, mask.text)).values())) == (count, figures)


def test_the_scoring_counts_a_partly_hidden_value_as_shown():
    note = Note("SSN 536-22-8726", [("national_id", "536-22-8726")])
    for shown, right in [("SSN ***8726", 0), ("SSN 536-***[id]", 0), ("SSN ***[id]", 1)]:
        assert scores(outcomes([note], lambda _, shown=shown: shown))["all values hidden"] == (right, 1)


@pytest.mark.parametrize(
    "text",
    [
        "PO 4500987654",
        "Invoice FV/2026/09/0456",
        "Renewals 2025 2026 2027",
        "CHF 125 000 000",
        "Meet @ acme.example booth",
        "Host 192.168.100.200, or 10.20.30.40:8080",
        "Cena 120 000 (147 600 brutto)",
        "Termin 05.03.27, 08.30-09.15, 03/2027 - 06/2027",
        "Password reset is broken, and the key contact is away.",
    ],
)
def test_an_innocent_value_is_unchanged(text):
    assert mask.text(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Phone number: 6123 4567", "Phone number: ***4567"),
        ("Mobile no. 8123 4567", "Mobile no. ***4567"),
        ("Telefon: 20 12 34 56", "Telefon: ***3456"),
        ("601 234 567 PLN", "***4567 PLN"),
        ("$4155550132", "$***0132"),
        ("+48 601 234 567 zł", "***4567 zł"),
        ("Telefon klienta 601234567", "Telefon klienta ***4567"),
        ("Chase the invoice on 07700900123", "Chase the invoice on ***0123"),
        ("Omar on 00971 50 123 4567", "Omar on ***4567"),
        ("Luc 0033 612 345 678", "Luc ***5678"),
        ("601 234 567 602 345 678", "***4567 ***5678"),
        ("0171 2345678 15.000 €", "***5678 15.000 €"),
        ("sean.o'brien@x.example, d\u2019arcy@x.example", "***@x.example, ***@x.example"),
        ("44051401359", "***[id]"),
        ("It was 98127364509812734", "It was ***[number]"),
        ("password: hunter2, thanks", "password: ***[secret], thanks"),
        ('{"password": "two words"}', '{"password": "***[secret]"}'),
        ("API key: " + "k9" * 400 + " works", "API key: ***[secret] works"),
        ("https://anna:p%40ss1@db.example/x", "https://anna:***[secret]db.example/x"),
        ("İİİ DOB 02/09/1978", "İİİ DOB ***[birth date]"),
    ],
)
def test_a_private_value_is_masked(text, shown):
    assert mask.text(text) == shown


@pytest.mark.parametrize(
    ("label", "tax_id"),
    [("VAT ID: ", "DK13585628"), ("VAT ", "ATU13585627"), ("Her NIF is ", "12345678Z"), ("", "DK13585628")],
)
def test_a_foreign_tax_id_gets_the_pseudonym_of_its_own_field(label, tax_id):
    assert mask.text(label + tax_id) == label + mask.tax_id(tax_id)


def examples(regions, style):
    for region in sorted(regions):
        for kind in phonenumbers.supported_types_for_region(region):
            yield phonenumbers.format_number(phonenumbers.example_number_for_type(region, kind), style)


def still_shown(numbers, by):
    hidden = re.compile(r"Anna \*\*\*(\d{4}|\[number\]), today")
    return [each for each in numbers if not hidden.fullmatch(by.text(f"Anna {each}, today"))]


@pytest.mark.parametrize("style", [phonenumbers.PhoneNumberFormat.INTERNATIONAL, phonenumbers.PhoneNumberFormat.E164])
def test_every_regions_example_numbers_are_hidden_in_international_form(style):
    numbers = list(examples(phonenumbers.SUPPORTED_REGIONS, style))
    assert len(numbers) > 1000
    assert still_shown(numbers, mask) == []


@pytest.mark.parametrize("regions", [DEFAULT_REGIONS, ("FR", "ES", "IT", "NL"), ("DK", "SG", "IS", "LU"), ("JP", "BR")])
def test_the_configured_regions_example_numbers_are_hidden_in_national_form(regions):
    assert still_shown(examples(regions, phonenumbers.PhoneNumberFormat.NATIONAL), masker(regions=regions)) == []


def test_regions_say_which_short_numbers_are_phones():
    assert (mask.text("Jon 6111234"), masker(regions=("IS",)).text("Jon 6111234")) == ("Jon 6111234", "Jon ***1234")
    assert masker(regions=()).text("Anna 601234567") == "Anna ***[number]"


def test_a_companys_patterns_hide_and_keep():
    own = masker(mask_patterns=(re.compile(r"EMP-\d+|Falcon"),), keep_patterns=(re.compile(r"77\d{7}|Falcon|\d{3} "),))
    assert own.text("EMP-12 on Falcon, 771234567") == "***[hidden] on ***[hidden], 771234567"
    assert own.text("601 234 567") == "***4567", "a pattern that matches a part of a value does not spare it"
    assert masker(mask_patterns=(re.compile("234"),)).text("601 234 567") == "***[hidden]"


@pytest.mark.parametrize("seed", range(3))
def test_whatever_masking_changes_is_a_mark_and_the_rest_is_as_typed(seed):
    rng = random.Random(seed)
    pieces = [piece for note in TUNING for piece in re.findall(r"\S+\s?", note.text)]
    for _ in range(1000):
        typed = "".join(rng.choices(pieces, k=rng.randint(1, 20)))
        shown, position = mask.text(typed), 0
        assert bool(MARKS.search(shown)) == (shown != typed)
        for stretch in between_marks(shown):
            stretch = stretch.removeprefix("@")
            position = typed.index(stretch, position) + len(stretch)


@pytest.mark.parametrize("seed", range(3))
def test_a_valid_phone_is_hidden_between_innocent_values(seed):
    """With nothing but a space on either side, a run such as `115 601 234 567 CAD` has two readings."""
    rng = random.Random(seed)
    innocent = [value for note in TUNING for kind, value in note.values if kind == "keep" and "567" not in value]
    phones = ["601 234 567", "+48 601 234 567", "(415) 555-0132", "020 7946 0958", "0171 2345678", "415-555-0132"]
    for _ in range(1000):
        phone, gap = rng.choice(phones), rng.choice([", ", "\n", " / ", " - "])
        typed = gap.join([rng.choice(innocent), phone, rng.choice(innocent)])
        assert phone[-7:] not in mask.text(typed), typed


@pytest.mark.parametrize("limit", [102, 333, 2000])
def test_the_parts_of_a_long_text_add_up_to_the_masked_whole(limit):
    typed, small = "\n\n".join(note.text for note in TUNING[:80]), masker(max_text_bytes=limit)
    first, count = small.part(typed, 1)
    parts = [small.part(typed, number)[0] for number in range(1, count + 1)]
    whole = masker(max_text_bytes=10**6).text(typed)
    assert "".join(parts) == whole
    assert all(0 < len(part.encode()) <= limit for part in parts)
    assert [mark for part in parts for mark in MARKS.findall(part)] == MARKS.findall(whole)
    assert small.text(typed) == f"{first}… [cut: {len(typed):,} characters in all]"
    assert small.part(typed, count + 1) == small.part(typed, 0) == ("", count)


def test_a_short_text_is_one_part():
    assert (mask.part("Call 601 234 567", 1), mask.part("", 1)) == (("Call ***4567", 1), ("", 1))


def test_the_last_part_of_a_text_beyond_the_limit_says_that_it_is_cut():
    typed = "x" * (READ_IN_PARTS - 8) + " 601 234 567"
    _, count = mask.part(typed, 1)
    assert re.fullmatch(r"x*… \[cut: 200,004 characters in all\]", mask.part(typed, count)[0])
