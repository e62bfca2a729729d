"""Recognises a person in typed text. Only what surely means them is erased; what may mean them is reported."""

import re
from collections.abc import Iterable
from itertools import permutations

from crmguard_mockcrm.subjects import ERASED, Person

THEIRS, MAYBE = "theirs", "maybe"
TITLES = ("Mr", "Mrs", "Ms", "Miss", "Dr", "Prof", "Pan", "Pani", "Herr", "Frau")
_AN_ADDRESS = r"[\w.+'-]{1,64}@[\w.-]+"
_APOSTROPHE = "['\u2019]"
_CAPITALISED = r"(?-i:[A-ZÀ-ÞĆŁŃŚŹŻ])\w+"


class Matcher:
    """Each choice is a pattern with its meaning, which is `None` for somebody else. The first that fits decides."""

    def __init__(self, *choices: tuple[str | None, str]) -> None:
        self._meanings = {f"choice{number}": meaning for number, (meaning, _) in enumerate(choices)}
        groups = [f"(?P<{name}>{pattern})" for name, (_, pattern) in zip(self._meanings, choices, strict=True)]
        self._pattern = re.compile(rf"(?<!\w)(?:{'|'.join(groups)})(?!\w)")

    def meanings(self, text: str | None) -> set[str | None]:
        return {self._meaning(found) for found in self._pattern.finditer(text or "")}

    def redact(self, text: str) -> str:
        return self._pattern.sub(lambda found: ERASED if self._meaning(found) == THEIRS else found[0], text)

    def _meaning(self, found: re.Match[str]) -> str | None:
        return self._meanings[found.lastgroup or ""]


def anywhere(person: Person) -> Matcher:
    """A name of one word, or one that a namesake has too, could mean anybody."""
    one_word = {name for name in person.names if len(name.split()) == 1}
    doubtful = person.shared | {value for value in person.values if _is_a_date(value)}
    return Matcher(
        (MAYBE, _double_barrelled(person)),
        (THEIRS, _any_of(person.values - doubtful - one_word)),
        (MAYBE, f"{_any_of(doubtful - one_word)}|{_two_of(_parts_of(person.names))}|{_spelt_as(one_word)}"),
        (None, _AN_ADDRESS),
    )


def on_their_account(person: Person) -> Matcher:
    """Here a first name or a surname alone means them, unless a colleague has it too, or it is part of another name."""
    one_word = {name for name in person.names if len(name.split()) == 1}
    parts, common = _parts_of(person.names), person.values & person.colleagues
    own_parts = _spelt_as(parts - _parts_of(person.colleagues))
    surnames = _spelt_as(name.split()[-1] for name in person.names)
    return Matcher(
        (MAYBE, f"{_double_barrelled(person)}|{_any_of(common)}"),
        (THEIRS, _any_of(person.values - common - one_word)),
        (None, f"{_any_of(person.colleagues)}|{_AN_ADDRESS}"),
        (THEIRS, _two_of(parts)),
        (MAYBE, f"{own_parts} {_CAPITALISED}|(?!{_any_of(TITLES)} ){_CAPITALISED} (?!{_two_of(parts)}){surnames}"),
        (THEIRS, own_parts),
        (MAYBE, _spelt_as(parts)),
    )


def hint_of(person: Person) -> re.Pattern[str]:
    """A quick test that is true of every text in which either matcher could find them."""
    return re.compile(_any_of(person.values | _parts_of(person.names)))


def _double_barrelled(person: Person) -> str:
    """Anna Nowak-Kowalska is not Anna Nowak."""
    names = _any_of(name for name in person.names if " " in name)
    return f"{names}-{_CAPITALISED}|{_CAPITALISED}-{names}"


def _parts_of(names: Iterable[str]) -> set[str]:
    """Without initials, titles, and words such as "van"."""
    words = {word.strip(".,") for name in names for word in name.split()}
    return {word for word in words if len(word) > 1 and word[0].isupper() and word not in TITLES}


def _two_of(parts: Iterable[str]) -> str:
    """Such as "NOWAK, ANNA", or "Olga van Berg"."""
    pairs = permutations(sorted(parts)[:8], 2)
    return _either(rf"{_spelt_as([one])}[\s,]+(?:[a-z]{{2,3}}\s+)?{_spelt_as([other])}" for one, other in pairs)


def _spelt_as(words: Iterable[str]) -> str:
    """In that case or in capitals, so that the surname Price is not found in "the price"."""
    return _either(_literal(form) for word in words for form in {word, word.upper()})


def _any_of(values: Iterable[str]) -> str:
    """In any case. A phone number may be spaced in any way, and lack its country."""
    return f"(?i:{_either(_spaced(value) if _is_a_phone(value) else _literal(value) for value in values)})"


def _either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(patterns, key=len, reverse=True)) or '(?!)'})"


def _literal(text: str) -> str:
    words = (re.sub(_APOSTROPHE, _APOSTROPHE, re.escape(word)) for word in text.split())
    return r"\s+".join(words) or "(?!)"


def _is_a_date(value: str) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", value))


def _is_a_phone(value: str) -> bool:
    return bool(re.fullmatch(r"[+(]?[0-9][0-9 ().-]{7,}", value)) and not _is_a_date(value)


def _spaced(phone: str) -> str:
    digits, between = re.findall("[0-9]", phone), r"[ ().-]{0,2}"
    country, national = between.join(digits[:-9]), between.join(digits[-9:])
    return rf"(?:(?:\+|00)?{country}{between})?{national}" if country else national
