"""Gives `audit reconstruct` the mock's server as it was, weakened or not, in front of the mock's own database."""

from dataclasses import replace

from crmguard_server import NotFound, Record
from crmguard_server.audit.entry import Entry
from crmguard_server.call import Blueprint
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.history import Unavailable
from crmguard_server.sales.connector import MockCrm
from crmguard_simulator.controls import NAIVE
from crmguard_simulator.mock_history import mock_history
from crmguard_simulator.weakened.servers import weaken


def mock_server(entry: Entry, logged_in: Home, settings: Settings) -> Blueprint | None:
    if (found := mock_history(logged_in)) is None:
        return None
    history = found

    class FromTheDatabase(MockCrm):
        async def as_it_was(self, record_type: str, record_id: int | str, version: int | str) -> Record:
            try:
                fields = history.as_it_was({"type": record_type, "id": record_id, "version": version})
            except Unavailable:
                raise NotFound from None
            return Record(record_type, record_id, version, fields)

    blueprint, _ = weaken("read", settings, NAIVE - set(entry.controls), admin_key=None)
    return replace(blueprint, integration=replace(blueprint.integration, connector=FromTheDatabase))
