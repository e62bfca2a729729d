"""Gives `audit reconstruct` the mock CRM's history, straight from its database, so no stack has to be up."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from crmguard_mockcrm import reading
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.visibility import SCOPES, Viewer
from crmguard_server.added_tools import with_tools
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.audit.read_only import ReadOnlyFile
from crmguard_server.audit.reconstruct import reconstruct
from crmguard_server.home import Home, SetupError
from crmguard_server.keys import Keys
from crmguard_server.masking.masker import Masker
from crmguard_server.settings import load_settings
from crmguard_simulator.company import Company
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.weakened.servers import weaken

INVESTIGATOR = Viewer("", None, "admin", 0, 0, "all", SCOPES, None)


def rebuild(entry: Entry, home: Home, settings_from: Home, added: Sequence[str]) -> list[dict[str, Any]]:
    database = Company(home).crm_database
    if not database.exists():
        raise SetupError(f"This reply cannot be rebuilt: the CRM's data is not in {home.path}.")
    blueprint, settings = weaken("read", load_settings(settings_from), NAIVE - set(entry.controls), admin_key=None)
    masker = Masker(Keys(home.secrets("read")["digest_key"]), settings.masking)
    with closing(ReadOnlyFile(database)) as file:
        db = file.db
        db.row_factory = sqlite3.Row

        def as_it_was(record: RecordRef) -> dict[str, Any] | None:
            try:
                return reading.version(db, INVESTIGATOR, KINDS[record["type"]], record["id"], record["version"])
            except (CrmError, KeyError):
                return None

        tools = {tool.name: tool for tool in with_tools(blueprint, added).tools}
        return reconstruct(entry, tools, masker, as_it_was)
