"""Gives `audit reconstruct` the mock CRM's history, straight from its database, so no stack has to be up."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from crmguard_mockcrm import reading
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.kinds import KINDS
from crmguard_mockcrm.visibility import SCOPES, Viewer
from crmguard_server.audit.entry import Entry, RecordRef
from crmguard_server.commands.loading import load_tool
from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import load_settings
from crmguard_server.evidence.read_only import ReadOnlyFile
from crmguard_server.evidence.reconstruct import reconstruct
from crmguard_server.masking.masker import Masker
from crmguard_simulator.company import Company
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.weakened.servers import weaken

INVESTIGATOR = Viewer("", None, "admin", 0, 0, "all", SCOPES, None)


def rebuild(entry: Entry, home: Home, settings_from: Home, added: Sequence[str]) -> list[dict[str, Any]]:
    database = Company(home).crm_database
    if not database.exists():
        raise SetupError(f"This reply cannot be rebuilt: the CRM's data is not in {home.path}.")
    settings = load_settings(settings_from)
    if home == settings_from and settings.integration != "sales":
        raise SetupError("This reply cannot be rebuilt: only the history of the integration `sales` can be read.")
    blueprint, settings = weaken("read", settings, NAIVE - set(entry.controls), admin_key=None)
    masker = Masker(Keys(home.secrets("read")["digest_key"]), settings.masking, entry.arguments.get("part"))
    with closing(ReadOnlyFile(database)) as file:
        db = file.db
        db.row_factory = sqlite3.Row

        def as_it_was(record: RecordRef) -> dict[str, Any] | None:
            try:
                return reading.version(db, INVESTIGATOR, KINDS[record["type"]], record["id"], int(record["version"]))
            except (CrmError, KeyError, ValueError):
                return None

        tools = {tool.name: tool for tool in (*blueprint.tools, *map(load_tool, added))}
        return reconstruct(entry, tools, masker, as_it_was)
