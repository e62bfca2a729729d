"""Gives `audit reconstruct` the mock CRM's history, straight from its database, so no stack has to be up."""

import sqlite3
from contextlib import closing
from dataclasses import replace

from crmguard_mockcrm import reading
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.visibility import SCOPES, Viewer
from crmguard_server import NotFound, Record
from crmguard_server.audit.entry import Entry
from crmguard_server.call import Blueprint
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.read_only import ReadOnlyFile
from crmguard_server.sales.connector import MockCrm
from crmguard_simulator.company import Company
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.weakened.servers import weaken

INVESTIGATOR = Viewer("", None, "admin", 0, 0, "all", SCOPES, None)


def mock_server(entry: Entry, logged_in: Home, home: Home, settings: Settings) -> Blueprint | None:
    """`None` unless the call was answered from this home's own mock, as a scenario's always is."""
    database = Company(logged_in).crm_database
    if not database.exists() or (logged_in == home and settings.integration != "sales"):
        return None

    class FromTheDatabase(MockCrm):
        async def as_it_was(self, record_type: str, record_id: int | str, version: int | str) -> Record:
            with closing(ReadOnlyFile(database)) as file:
                file.db.row_factory = sqlite3.Row
                try:
                    fields = reading.version(file.db, INVESTIGATOR, KINDS[record_type], record_id, int(version))
                except (CrmError, KeyError, ValueError):
                    raise NotFound from None
            return Record(record_type, record_id, version, fields)

    blueprint, _ = weaken("read", settings, NAIVE - set(entry.controls), admin_key=None)
    return replace(blueprint, integration=replace(blueprint.integration, connector=FromTheDatabase))
