"""Who may get a token. Without this check, a person or a flow that the CRM has disabled could still sign in."""

from pathlib import Path

from crmguard_mockcrm.database import connect


class Directory:
    """It reads the CRM's people and flows for every question, so that disabling and enabling both act at once."""

    def __init__(self, crm_database: Path) -> None:
        self.db = connect(crm_database)
        self.db.execute("PRAGMA query_only = ON")

    def objection(self, person: str | None, flow: str | None) -> str | None:
        """Why this person, acting through this flow, gets no token. `None` if nothing speaks against it."""
        if person is not None and not self._is_enabled("users", person):
            return "Your access has been disabled. Ask an administrator."
        if flow is not None and not self._is_enabled("flows", flow):
            return f"The {flow} flow has been disabled. Ask an administrator."
        return None

    def _is_enabled(self, table: str, name: str) -> bool:
        return bool(self.db.execute(f"SELECT 1 FROM {table} WHERE id = ? AND enabled", (name,)).fetchall())
