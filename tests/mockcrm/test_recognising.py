import pytest

from crmguard_mockcrm.recognising import MAYBE, anywhere, hint_of, on_their_account
from crmguard_mockcrm.subjects import Person

DETAILS = {"anna@x.example", "+48 603 123 987", "1980-01-02"}


def person(name):
    return Person(name, "X", 1, [1], {name, *DETAILS}, set(), {name}, {"Sara Midura", "sara@x.example"})


@pytest.mark.parametrize(
    ("matcher", "name", "text", "erased", "doubtful"),
    [
        (anywhere, "Anna Nowak", "anna\nNOWAK, on 0048603123987", "[erased], on [erased]", False),
        (anywhere, "Anna Nowak", "ring 603-123-987 or Anna@X.example.", "ring [erased] or [erased].", False),
        (anywhere, "Sean O'Brien", "Sean O\u2019Brien", "[erased]", False),
        (anywhere, "Anna Nowak", "Anna is at jo.anna@x.example", None, False),
        (anywhere, "Anna Nowak", "Anna Nowak-Kowalska signs", None, True),
        (anywhere, "Anna Nowak", "Nowak, Anna", None, True),
        (anywhere, "Anna Nowak", "Founded 1980-01-02", None, True),
        (anywhere, "Dr Olga van Berg", "Referred by Olga van Berg", None, True),
        (anywhere, "Price", "Price is the sticking point", None, True),
        (anywhere, "Will", "They will sign", None, False),
        (on_their_account, "Anna Nowak", "Try Anna, or Mrs Nowak", "Try [erased], or Mrs [erased]", False),
        (on_their_account, "Anna Nowak", "Ask NOWAK, ANNA", "Ask [erased]", False),
        (on_their_account, "Anna Nowak", "Ask Anna Nowak", "Ask [erased]", False),
        (on_their_account, "Anna Nowak", "Anna Wilk of our legal team", None, True),
        (on_their_account, "Anna Nowak", "ask Piotr Nowak", None, True),
        (on_their_account, "Dr Olga van Berg", "Dr Smith wants a second van.", None, False),
        (on_their_account, "Eliza Midura", "Sara Midura signed", None, False),
        (on_their_account, "Eliza Midura", "Mrs Midura signed", None, True),
        (on_their_account, "Will Price", "they will pay the price", None, False),
    ],
)
def test_only_what_surely_means_the_person_is_erased_and_the_doubtful_is_told(matcher, name, text, erased, doubtful):
    found = matcher(person(name))
    assert (found.redact(text), MAYBE in found.meanings(text)) == (erased or text, doubtful)
    assert hint_of(person(name)).search(text) or not (erased or doubtful)
