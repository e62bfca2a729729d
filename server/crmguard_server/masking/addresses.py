"""Finds a street address by its postcode, or by a label such as `home address`. A postcode alone is no address."""

import re
from collections.abc import Iterator

from crmguard_server.masking.findings import Finding
from crmguard_server.masking.innocent import UNIT

_CAPITAL = "[A-ZÀ-ÞĄĆĘŁŃŚŹŻ]"
_NAME = rf"{_CAPITAL}[\w.'\u2019-]{{0,30}}+"
_GAP = r"(?:\ ?[,|·•-]\ ?\n?|\ ?\n|\ (?:in|w)\ |\ )"
_HOUSE = r"\d{1,4}(?:\ ?[a-zA-Z]\b)?(?:\ ?[/-]\ ?\d{1,4}[a-zA-Z]?)?(?:,?\ (?i:m|lok|whg|top)\.?\ ?\d{1,4})?"
_TOWN = rf"{_CAPITAL}[\w-]{{1,30}}+(?:\ (?:am\ |an\ der\ |unter\ |im\ |nad\ )?{_CAPITAL}[\w-]{{2,30}}+(?![.:]\ ?\d|:))?"
_NAMED_STREET = rf"""\b(?: (?i: (?:ul|al|os|pl)(?:\.\ ?|\ ) | (?:ulic[aey]|alej[ae]|plac|osiedle|rondo)\ )
                          (?:[\w.-]{{1,30}}+\ ){{1,5}}?
    | (?:{_CAPITAL}\w{{2,30}}er\ )?
      (?i: [\w-]{{0,40}}? (?:stra(?:ß|ss)e|str\.?|weg|platz|allee|gasse|ring|damm|ufer) ) \ ?
    | (?:Am|An\ de[rmn]|Im|In\ de[rn]|Auf\ de[rm]|Zu[mr]|Unter\ den|Postfach) \ (?:{_NAME}\ ){{0,3}} ) {_HOUSE}"""
_ENGLISH_STREET = r"""(?i: (?:street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|close|court|ct|place|pl|square
    |grove|park|boulevard|blvd|crescent|gardens|terrace|mews|row|hill|walk
    |parkway|pkwy|highway|hwy|circle|trail|plaza) \b )"""
_FLAT = r"(?:(?i:flat|apt|apartment|unit|suite)\.?\ \w{1,5},?[\ \n])"
_NUMBERED_STREET = (
    rf"{_FLAT}?\b\d{{1,6}}[a-zA-Z]?(?:-\d{{1,4}})?,?\ (?:[\w.'\u2019-]{{1,30}}+\ ){{1,3}}{_ENGLISH_STREET}"
)
_PLACES = rf"(?:\.?{_GAP}(?:{_NAME}|\#?\d\w{{0,4}}|upon|on)){{0,9}}"

_POSTCODE = re.compile(
    r"""\d (?: (?<![\w.,/+-]\d) (?P<polish>\d-\d{3}) | (?<![\w.,/+$£€\#]\d) (?P<five>\d{4}(?:-\d{4})?)
             | (?<=,\ \d) (?P<four>\d{3}) (?=\ [A-Z])
             | (?<=[A-Za-z]\d) (?P<british> [A-Za-z\d]?\ ?\d[A-Za-z]{2} ) (?<!\d[ap]m) )
        (?! [\w/-] | [.,]\d | \ \d{3}\ ?\d{3}\b(?![\ .-]\d) )  # as in the phone 07700 900123""",
    re.VERBOSE,
)
_BRITISH_AREA = re.compile(r"\b[A-Za-z]{1,2}$")
_TOWN_AFTER = re.compile(rf"\ (?!(?i:{UNIT}))(?:{_TOWN})", re.VERBOSE)
_ANY_WORD = re.compile(r" [^\W\d]{3,30}")
_STREET_BEFORE = re.compile(rf"{_NAMED_STREET} (?:{_GAP}{_TOWN})? {_GAP} (?:D-)? \Z", re.VERBOSE)
_ANY_STREET_BEFORE = re.compile(rf"\b(?:{_NAME}\ ){{1,2}} {_HOUSE} {_GAP} (?:D-)? \Z", re.VERBOSE)
_STREET_AFTER = re.compile(rf"{_GAP} {_NAMED_STREET}", re.VERBOSE)
_ENGLISH_BEFORE = re.compile(
    rf"""(?: {_FLAT}? (?:(?:The\ )?{_NAME}\ (?:House|Court|Cottage|Farm|Lodge|Rectory|Barn|Mill),?[\ \n])?
             (?: {_NUMBERED_STREET} (?:,?\ [a-z]{{2,20}}+){{0,2}} | \b(?:{_NAME}\ ){{1,2}} (?=[A-Z]){_ENGLISH_STREET} )
           | \b(?i:p\.?o\.?\ box)\ \d{{1,6}} | \b\d{{1,5}}\ {_NAME} (?=(?:\ {_NAME})?[,\n]) ) {_PLACES} {_GAP} \Z""",
    re.VERBOSE,
)
_STATE_OR_STREET = re.compile(rf"\b[A-Z]{{2}},?\ \Z | \b{_ENGLISH_STREET}", re.VERBOSE)
_DIGIT = re.compile(r"\d")
_AFTER_LABEL = re.compile(
    rf"[^\d\n.]{{0,25}}? ( (?:{_NAMED_STREET} | {_NUMBERED_STREET}) (?:,\ {_TOWN})? )", re.VERBOSE
)


def find_addresses(text: str, first_digit: int) -> Iterator[Finding]:
    floor = 0
    for postcode in _POSTCODE.finditer(text, first_digit):
        earliest = max(postcode.start() - 100, floor)
        if found := _street_first(text, postcode, earliest) or _number_first(text, postcode, earliest):
            yield found
        floor = postcode.start()  # an American house number can look like a postcode, so it stays within reach


def _street_first(text: str, postcode: re.Match[str], earliest: int) -> Finding | None:
    """As in Poland and Germany: `Lipowa 12, 00-950 Warszawa`, or the other way round."""
    start, end = postcode.span()
    if postcode["british"]:
        return None
    town = _TOWN_AFTER.match(text, end)
    if _DIGIT.search(text, max(earliest, start - 30), start):
        street = _STREET_BEFORE.search(text, max(earliest, start - 70), start)
        if not street and town and not postcode["four"] and not postcode[0].endswith("000"):
            street = _ANY_STREET_BEFORE.search(text, earliest, start)
        if street:
            return Finding(street.start(), (town or _ANY_WORD.match(text, end) or postcode).end(), "address")
    street = town and _STREET_AFTER.match(text, town.end())
    return street and Finding(start, street.end(), "address")


def _number_first(text: str, postcode: re.Match[str], earliest: int) -> Finding | None:
    """As in Britain and the United States: `14 Elm Grove, Bristol BS6 5DT`."""
    start = postcode.start()
    if postcode["british"]:
        if not (area := _BRITISH_AREA.search(text, max(start - 3, 0), start)):
            return None
        start = area.start()
    elif not postcode["five"] or not _STATE_OR_STREET.search(text, earliest, start):
        return None
    street = _ENGLISH_BEFORE.search(text, earliest, start)
    return street and Finding(street.start(), postcode.end(), "address")


def address_after(text: str, label: re.Match[str]) -> Finding | None:
    found = _AFTER_LABEL.match(text, label.end())
    return found and Finding(*found.span(1), "address")
