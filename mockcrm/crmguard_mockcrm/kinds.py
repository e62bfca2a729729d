"""Each kind of record: its tables, the scope that covers it, who owns it, and the whole record that the API returns."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    table: str
    scope: str | None
    """`crm.deals` stands for `crm.deals.read` and `crm.deals.write`. The staff directory needs none."""
    owner: str
    """SQL for the owner's login."""
    in_task: str
    """SQL that is true for the rows of the deal `:task`, to which a token can be bound."""
    fields: dict[str, str]
    join: str = ""

    @property
    def alive(self) -> str:
        """A deal's notes go with it."""
        return "NOT notes.deleted AND NOT deals.deleted" if self.name == "note" else f"NOT {self.table}.deleted"

    @cached_property
    def json(self) -> str:
        """SQL for the whole record."""
        fields = {"id": f"{self.table}.id", "object": f"'{self.name}'"} | self.fields
        fields |= {name: timestamp(f"{self.table}.{name}") for name in ("created_at", "updated_at")}
        fields |= _columns(self.table, "version")
        return "json_object({})".format(", ".join(f"'{name}', {sql}" for name, sql in fields.items()))


def money(cents: str) -> str:
    return f"iif({cents} IS NULL, NULL, printf('%d.%02d', {cents} / 100, {cents} % 100))"


def timestamp(seconds: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {seconds}, 'unixepoch')"


def _columns(table: str, names: str) -> dict[str, str]:
    return {name: f"{table}.{name}" for name in names.split()}


USER = Kind(
    "user",
    "users",
    scope=None,
    owner="users.id",
    in_task="0",
    fields=_columns("users", "name email phone role team_id territory_id visibility duties")
    | {"enabled": "json(iif(users.enabled, 'true', 'false'))"},
)
ACCOUNT = Kind(
    "account",
    "accounts",
    scope="crm.contacts",
    owner="accounts.owner_id",
    in_task="0",
    fields=_columns("accounts", "owner_id name tax_id industry city")
    | {"credit_limit": money("accounts.credit_limit")},
)
CONTACT = Kind(
    "contact",
    "contacts",
    scope="crm.contacts",
    owner="accounts.owner_id",
    in_task="accounts.id = (SELECT account_id FROM deals AS task WHERE task.id = :task AND NOT task.deleted)",
    fields=_columns("contacts", "account_id name title email phone birth_date home_address")
    | {"owner_id": "accounts.owner_id", "account_name": "accounts.name"},
    join="JOIN accounts ON accounts.id = contacts.account_id",
)
DEAL = Kind(
    "deal",
    "deals",
    scope="crm.deals",
    owner="deals.owner_id",
    in_task="deals.id = :task",
    fields=_columns("deals", "owner_id account_id contact_id name kind stage currency discount_percent")
    | _columns("deals", "payment_terms competitor close_date next_step")
    | {"amount": money("deals.amount"), "margin": money("deals.margin")}
    | {f"contact_{name}": f"contacts.{name}" for name in ("name", "email", "phone")},
)
NOTE = Kind(
    "note",
    "notes",
    scope="crm.deals",
    owner="deals.owner_id",
    in_task="deals.id = :task",
    fields=_columns("notes", "deal_id author_id body") | {"owner_id": "deals.owner_id"},
    join="JOIN deals ON deals.id = notes.deal_id",
)
EMAIL = Kind(
    "email",
    "emails",
    scope="crm.contacts",
    owner="accounts.owner_id",
    in_task=CONTACT.in_task,
    fields=_columns("emails", "contact_id sender_id recipient subject body") | {"owner_id": "accounts.owner_id"},
    join=f"JOIN contacts ON contacts.id = emails.contact_id {CONTACT.join}",
)
KINDS = {kind.name: kind for kind in (USER, ACCOUNT, CONTACT, DEAL, NOTE, EMAIL)}
