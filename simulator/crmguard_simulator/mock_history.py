"""Answers the audit commands from the mock CRM's own database, so no stack has to be up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from crmguard_mockcrm import erasing, mentions, reading, recognising, subjects
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import CONTACT, KINDS
from crmguard_mockcrm.visibility import SCOPES, Viewer
from crmguard_server.audit.entry import RecordRef
from crmguard_server.config.home import Home, SetupError
from crmguard_server.evidence.history import Unavailable, no_such_version
from crmguard_server.evidence.read_only import ReadOnlyFile
from crmguard_server.records import DataSubject, Mention
from crmguard_simulator.company import Company

INVESTIGATOR = Viewer("", None, "admin", 0, 0, "all", SCOPES, None)


@dataclass
class MockHistory:
    database: Path
    person_type: str = CONTACT.name

    def people(self, who: str) -> list[DataSubject]:
        with self._opened() as db:
            people = subjects.find(db, who)
            if len(people) == 1:  # only an answer that is not ambiguous is worth a search of all the text
                return [_searched(db, people[0])]
            return [DataSubject(person.label, person.ids) for person in people]

    def as_it_was(self, record: RecordRef) -> dict[str, Any]:
        with self._opened() as db:
            try:
                return reading.version(db, INVESTIGATOR, KINDS[record["type"]], record["id"], int(record["version"]))
            except (CrmError, KeyError, ValueError):
                raise Unavailable(no_such_version(record)) from None

    def erase(self, person: DataSubject) -> bool:
        from crmguard_mockcrm.database import connect

        with self._explained(), closing(connect(self.database)) as db:
            [found] = subjects.find(db, str(person.ids[0]))
            erasing.erase(db, found)
        return True

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), closing(ReadOnlyFile(self.database)) as file:
            file.db.row_factory = sqlite3.Row
            file.db.create_function("casefold", 1, str.casefold, deterministic=True)
            yield file.db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SetupError(f"Cannot use {self.database}: {error}.") from None


def _searched(db: sqlite3.Connection, person: subjects.Person) -> DataSubject:
    near, far = recognising.on_their_account(person), recognising.anywhere(person)
    their_account = mentions.records_on_their_account(db, person)

    def recognises(text: str, record_type: str, record_id: int | str) -> Literal["surely", "maybe", "no"]:
        meanings = (near if (record_type, record_id) in their_account else far).meanings(text)
        return "surely" if recognising.THEIRS in meanings else "maybe" if recognising.MAYBE in meanings else "no"

    found = [Mention(*each[:5]) for each in mentions.mentions(db, person)]
    return DataSubject(person.label, person.ids, sorted(person.values), found, recognises)


def mock_history(home: Home) -> MockHistory | None:
    """`None` unless this home's calls were answered from its own mock."""
    database = Company(home).crm_database
    integration = os.environ.get("CRMGUARD_INTEGRATION") or home.written_settings().get("integration", "sales")
    is_a_scenario = home.path.parent == Home(home.path.parent.parent).runs
    return MockHistory(database) if database.exists() and (is_a_scenario or integration == "sales") else None
