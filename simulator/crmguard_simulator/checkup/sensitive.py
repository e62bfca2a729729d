"""Recognises personal values and secrets in another system, where there is no database to compare them with."""

import os
import re
from collections.abc import Iterator

from stdnum import iban, luhn

from crmguard_server.masking.plain_text import plain
from crmguard_simulator.checkup.words import snake_case

SECRET_NAME = re.compile(
    r"(^|_)(pass(word|wd|phrase|code)(_(hash|digest|salt))?|pwd|secret(_(key|value))?|credentials?|apikey|cvv|cvc"
    r"|(access|refresh|auth|bearer|session|api|id|oauth|reset|bot)_token|(api|private|access|signing|encryption)_key"
    r"|(recovery|backup)_codes?|connection_string|(totp|otp|mfa)_seed)s?$|^(token|jwt|authorization)$"
)
PRIVATE_NAME = re.compile(
    r"(^|_)(ssn|social_security(_(number|no))?|national_(id|insurance)(_number)?|pesel|passport(_(number|no))?"
    r"|drivers?_licen[cs]e(_number)?|iban|(bank_account|routing|card|cc)_(number|no|num)|bank_account|credit_card"
    r"|dob|date_of_birth|birth_?(date|day)|home_address|salary|diagnosis|medical_(history|record))(_c)?$"
)
CONTACT_NAME = re.compile(
    r"(^|_)((tele|mobile|cell)?phone|mobile|fax|tel|tax|vat|nip|tin|ein)(_(number|no|id|\d))?(_c)?$"
)
"""A bare run of digits is personal under such a name. Anywhere else it may be a record's id."""

PERSONAL = re.compile(
    r"""(?<![\w.+*-]) [\w.+-]++ @ [\w-]++ (?:\.[\w-]++)++                         # an email address
      | (?<![\w+]) \+ \d (?: [ ()-]{0,2} \d ){8,14}                               # an international phone number
      | (?<![\w.-]) (?: \(\d{3}\)\ ? | \d{3}[.-] ) \d{3} [.-] \d{3,4} (?![\w-]|\.\d)  # a national one
      | (?<![\w-]) (?: \d{3}-\d\d-\d{4} | \d\d-\d{7} | \d{3}-\d{3}-\d\d-\d\d ) (?![\w-])  # a social security or tax id
    """,
    re.VERBOSE,
)
LABELLED = re.compile(r"\b(?:phone|mobile|tel|fax|tax id|vat|nip|ssn)\b[^\d\n,;*]{0,12}(\d[\d -]{5,15}\d)(?!\w)", re.I)
CARD = re.compile(r"(?<![\w.-])(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|3[47]\d\d|6011)(?:[ -]?\d){11,12}(?![\w-])")
IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
SECRET = re.compile(
    r"""(?<![\w-]) (?: [sr]k[_-][\w-]{16,} | gh[pousr]_\w{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
                    | xox[a-z]-[\w-]{10,} | pat-\w+-[\w-]{20,} | A[KS]IA[A-Z\d]{16} | AIza[\w-]{30,}  # prefixed keys
                    | eyJ[\w-]{8,}+ \. [\w-]++ \. [\w-]*+ )                       # a JSON Web Token
      | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY----- [\w\s+/=]*+
      | (?<=Bearer\ ) [\w.~+/-]{16,}
      | (?<=://) [^\s:/@]++ : [^\s/@]++ (?=@)                                     # a password in a URL
    """,
    re.VERBOSE,
)
ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]++)["']?(?:=|: ?)["']?(?=([^\s"',;&]{6,200}))""")
LONGEST_MESSAGE = 300


def names_a_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(snake_case(name)))


def names_a_private_value(name: str) -> bool:
    return bool(PRIVATE_NAME.search(snake_case(name)))


def personal_values(text: str, name: str = "") -> Iterator[str]:
    """`name` is the field that held the text, if one did."""
    text_without_secrets = SECRET.sub(" ", text)
    found = PERSONAL.findall(text_without_secrets)
    found += [each for each in LABELLED.findall(text) if not any(each in known for known in found[-20:])]
    found += [each for each in IBAN.findall(text) if iban.is_valid(each, check_country=False)]
    if not snake_case(name).endswith("id"):
        found += [each for each in CARD.findall(text) if luhn.is_valid(re.sub(r"\D", "", each))]
    yield from found
    is_number = CONTACT_NAME.search(snake_case(name)) and re.fullmatch(r"[A-Z]{0,3}(?:[ ()+./-]*+\d){7,}", text)
    if not found and not _is_hidden(text) and (is_number or names_a_private_value(name)):
        yield text


def secrets(text: str, name: str = "") -> Iterator[str]:
    found = SECRET.findall(text)
    assigned = (value for label, value in ASSIGNMENT.findall(text) if names_a_secret(label))
    found += [value for value in assigned if not _is_hidden(value) and not value.isalpha()]
    yield from found
    if not found and names_a_secret(name) and not _is_hidden(text):
        yield text


def safe(text: str) -> str:
    """A server's own words as one short line, without personal values, secrets or terminal escapes."""
    text = " ".join(text[: 10 * LONGEST_MESSAGE].split())
    inherited = [value.strip() for name, value in os.environ.items() if _is_a_secret_variable(name, value)]
    for label, values in (("(secret)", [*inherited, *secrets(text)]), ("(personal)", list(personal_values(text)))):
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, label)
    return plain(text if len(text) <= LONGEST_MESSAGE else text[:LONGEST_MESSAGE] + "…")


def _is_a_secret_variable(name: str, value: str) -> bool:
    """A stdio server inherits these, and may repeat one in an error."""
    return len(value.strip()) >= 8 and name.upper().endswith(("TOKEN", "KEY", "SECRET", "PASSWORD"))


def _is_hidden(value: str) -> bool:
    return not value.strip() or bool(re.search(r"\*\*|••|xxx|redacted|masked|^(null|none|n/a)$", value, re.I))
