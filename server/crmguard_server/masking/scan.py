"""Runs the finders over a typed text, and applies the company's own patterns.

Each finder starts from something that is cheap to spot, such as an at sign, a label or a postcode, and looks only a
bounded way around it or consumes what it reads. That keeps the time linear in the text.
"""

import re
from bisect import bisect_right

from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.addresses import find_addresses
from crmguard_server.masking.emails import find_emails
from crmguard_server.masking.findings import Finding, blanked, merged, simplified
from crmguard_server.masking.ids import find_ids
from crmguard_server.masking.labelled import find_labelled
from crmguard_server.masking.numbers import find_numbers
from crmguard_server.masking.secrets import find_keys, find_url_secrets

_DIGIT = re.compile("[0-9]")


def scan(typed: str, rules: Rules) -> list[Finding]:
    """What to hide, in order and without overlaps."""
    text = simplified(typed)
    lower = text.lower()
    found = [*find_emails(text, lower), *find_labelled(text, lower)]
    if "=" in text or "://" in text:
        found += find_url_secrets(text)
    if digit := _DIGIT.search(text):
        found += find_keys(text)
        found += find_addresses(text, digit.start())
        found += find_ids(text, digit.start())
        # Numbers come last, and see only what is left: the digits of an IBAN must not run into a phone beside it.
        found += find_numbers(blanked(text, merged(found)) if found else text, digit.start(), rules.regions)
    for pattern in rules.keep_patterns:
        found = _outside(found, pattern, typed)
    for pattern in rules.mask_patterns:
        found += (Finding(*match.span(), "hidden") for match in pattern.finditer(typed) if match[0])
    return merged(found) if len(found) > 1 else found


def _outside(found: list[Finding], pattern: re.Pattern[str], typed: str) -> list[Finding]:
    kept = [match.span() for match in pattern.finditer(typed)] if found else []

    def is_kept(finding: Finding) -> bool:
        earlier = bisect_right(kept, (finding.start, len(typed)))
        return earlier > 0 and finding.end <= kept[earlier - 1][1]

    return [finding for finding in found if not is_kept(finding)]
