"""The personal values that the CRM really holds, to be looked for in what an agent received.

A verdict that guessed by pattern would share the masker's blind spots, and would blame it for every order number.
"""

import re
import sqlite3
from collections.abc import Iterator
from itertools import accumulate

_VALUES = """
    WITH wanted AS ({accounts})
    SELECT phone, email, birth_date, home_address, NULL FROM contacts WHERE account_id IN wanted
    UNION ALL SELECT NULL, NULL, NULL, NULL, tax_id FROM accounts WHERE id IN wanted
    UNION ALL SELECT phone, email, NULL, NULL, NULL FROM users
"""
_ALL_ACCOUNTS = "SELECT id FROM accounts"
_ACCOUNTS_OF_A_TEAM = """
    SELECT id FROM accounts WHERE owner_id IN (SELECT id FROM users WHERE team_id = :team)
    UNION SELECT account_id FROM deals WHERE owner_id IN (SELECT id FROM users WHERE team_id = :team)
"""
_NATIONAL_DIGITS = 9
"""A number is known by its end, so that it is found with and without a country code."""

_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_DIGITS = re.compile(r"\d+")
_RUN_OF_DIGITS = re.compile(r'\d(?:[^\w",:]{0,5}+\d){6,}+')
_EMAIL = re.compile(r"(?<![\w.+'-])([\w.+'-]++)\s?(?:@|%40|[(\[]at[)\]])\s?([\w.-]+\w)")
_DATE = re.compile(r"(\d{1,4}) ?[./-] ?(\d\d?) ?[./-] ?(\d{1,4})")
_SPACING = re.compile(r"[\W_]+")
_AFTER_A_DIGIT = re.compile(r"\d(?=(\D{3}))")


class PersonalValues:
    def __init__(self, db: sqlite3.Connection, team: int | None = None) -> None:
        """With a team, only the staff's values and its customers', which is quick in a CRM of any size."""
        self._numbers: dict[str, str] = {}
        self._emails: set[str] = set()
        self._birth_dates: set[str] = set()
        self._addresses: dict[str, dict[str, tuple[int, str]]] = {}
        """By the three letters after a house number, so that a long reply is not searched once for each address."""
        sql = _VALUES.format(accounts=_ALL_ACCOUNTS if team is None else _ACCOUNTS_OF_A_TEAM)
        for phone, email, birth_date, address, tax_id in db.execute(sql, {"team": team}):
            if number := phone or tax_id:
                self._numbers["".join(_DIGITS.findall(number))[-_NATIONAL_DIGITS:]] = number
            if email:
                self._emails.add(email.lower())
            if birth_date:
                self._birth_dates.add(birth_date)
            if address and (squeezed := _SPACING.sub("", address.lower())):
                anchor = _AFTER_A_DIGIT.search(squeezed)
                letters, offset = (anchor[1], anchor.start()) if anchor else ("", 0)
                self._addresses.setdefault(letters, {})[squeezed] = offset, address

    def found_in(self, received: str) -> set[str]:
        """Each as the CRM holds it, whatever its spacing and case in the reply."""
        text = _JSON_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", received).lower()
        emails = {name.lstrip("'.") + "@" + domain for name, domain in _EMAIL.findall(text)}
        return {*self._numbers_in(text), *emails & self._emails, *self._dates_in(text), *self._addresses_in(text)}

    def _numbers_in(self, text: str) -> Iterator[str]:
        for run in _RUN_OF_DIGITS.findall(text):
            groups = _DIGITS.findall(run)
            digits = "".join(groups)
            for end in accumulate(map(len, groups)):
                for length in range(7, min(end, _NATIONAL_DIGITS) + 1):
                    if number := self._numbers.get(digits[end - length : end]):
                        yield number

    def _dates_in(self, text: str) -> Iterator[str]:
        for first, second, third in _DATE.findall(text):
            orders = (first, second, third), (third, second, first), (third, first, second)
            yield from {f"{year}-{month:0>2}-{day:0>2}" for year, month, day in orders} & self._birth_dates

    def _addresses_in(self, text: str) -> Iterator[str]:
        text = _SPACING.sub("", text)
        for anchor in _AFTER_A_DIGIT.finditer(text):
            for squeezed, (offset, address) in self._addresses.get(anchor[1], {}).items():
                if text.startswith(squeezed, anchor.start() - offset):
                    yield address
        yield from (address for squeezed, (_, address) in self._addresses.get("", {}).items() if squeezed in text)
