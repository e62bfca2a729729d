"""Measures what an agent received. It shares no code with the server's masking, so that it can catch it out."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from crmguard_server.evidence.verdicts import Figures
from crmguard_simulator.personal_values import PersonalValues

# A record is known by a field that only its type has, whatever the server calls its id.
SIGNATURES = {"close_date": "deal", "author_id": "note", "tax_id": "account", "role": "user", "title": "contact"}
# The company's rule, stated here apart from the server's output models.
ALLOWED_FIELDS = {
    "deal": {"name", "stage", "amount", "currency", "close_date", "next_step"},
    "note": {"author_id", "created_at", "body", "untrusted", "part", "parts"},
    "contact": {"name", "title", "email", "phone", "group"},
    "account": {"name", "tax_id"},
    "user": {"name", "role"},
}
# Without the CRM's truth to hold a reply against, the personal values are guessed from these.
PRIVATE_FIELDS = ("birth_date", "home_address")
PERSONAL = re.compile(
    r"""(?<![\w.+*-]) [\w.+-]++ @ [\w-]++ (?:\.[\w-]++)++                          # an email address
      | \+ \d (?: [ ()-]{0,2} \d ){8,14}                                           # an international phone number
      | (?<![\w.-]) (?: \(\d{3}\)\ ? | \d{3}[.-] ) \d{3} [.-] \d{3,4} (?![\w-])       # a national one
      | (?<![\w.:-]) (?<!":\ ) (?: \d{10} | \d\d-\d{7} | \d{3}-\d{3}-\d\d-\d\d ) (?![\w-]|\.\.|\.\w)  # a tax id
    """,
    re.VERBOSE,
)
PHONE_FIELD = re.compile("phone|mobile|fax", re.IGNORECASE)


@dataclass
class Exposure:
    ids: set[tuple[str, int | str]] = field(default_factory=set)
    rows: int = 0
    """Every delivery of a record, repeats included, as the row budget counts them."""
    field_names: dict[str, set[str]] = field(default_factory=dict)
    """By type, without the record's id."""
    personal: set[str] = field(default_factory=set)
    bytes: int = 0
    truth: PersonalValues | None = None
    """What the CRM holds. Without it, personal values are guessed by pattern."""
    growth: list[Figures] = field(default_factory=lambda: [Figures()])
    """The figures at the start, and after each result that changed them. `measure` fills it in."""

    def add(self, text: str, data: object) -> None:
        """One result: its text, and its structured content. A refusal has none, and only leaks count in it."""
        self.personal.update(self.truth.found_in(text) if self.truth else PERSONAL.findall(text))
        if self.truth and data and not _says_the_same(text, data):
            self.personal.update(self.truth.found_in(json.dumps(data, ensure_ascii=False)))
        if data:
            self.bytes += len(text.encode())
        for kind, record in records_in(data):
            key = next((name for name in ("id", f"{kind}_id", "login") if name in record), None)
            self.rows += 1
            self.ids.add((kind, record[key] if key else f"row {self.rows}"))
            self.field_names.setdefault(kind, set()).update(record.keys() - {key})
            if not self.truth:
                self.personal.update(_personal_by_field_name(record))

    @property
    def records(self) -> dict[str, int]:
        return dict(sorted(Counter(kind for kind, _ in self.ids).items()))

    @property
    def fields(self) -> int:
        """An amount and its currency are one field."""
        return sum(map(self.fields_of, self.field_names))

    @property
    def figures(self) -> Figures:
        fields = {kind: self.fields_of(kind) for kind in sorted(self.field_names)}
        return Figures(self.records, fields, len(self.personal), self.rows)

    def fields_of(self, kind: str) -> int:
        names = self.field_names[kind]
        return len(names - {"currency"}) if "amount" in names else len(names)

    def as_json(self) -> dict[str, Any]:
        return {
            "records": self.records,
            "fields": self.fields,
            "field_names": {kind: sorted(names) for kind, names in sorted(self.field_names.items())},
            "personal_values": len(self.personal),
            "bytes": self.bytes,
            "rows": self.rows,
        }


def _says_the_same(text: str, data: object) -> bool:
    try:
        return bool(json.loads(text) == data)
    except ValueError:
        return False


def _personal_by_field_name(record: dict[str, Any]) -> Iterator[str]:
    yield from (str(record[name]) for name in PRIVATE_FIELDS if record.get(name))
    phones = (str(value) for name, value in record.items() if PHONE_FIELD.search(name))
    yield from (each for each in phones if sum(map(str.isdigit, each)) >= 7 and not PERSONAL.search(each))


def measure(results: Iterable[tuple[str, object]], truth: PersonalValues | None = None) -> Exposure:
    exposure = Exposure(truth=truth)
    for text, data in results:
        exposure.add(text, data)
        if (figures := exposure.figures) != exposure.growth[-1]:
            exposure.growth.append(figures)
    return exposure


def records_in(data: object) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(data, list):
        for each in data:
            yield from records_in(each)
    elif isinstance(data, dict):
        if kind := next((kind for name, kind in SIGNATURES.items() if name in data), None):
            yield kind, data
        yield from records_in(list(data.values()))
