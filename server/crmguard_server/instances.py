"""The servers: one program, with other tools, another audience and other CRM credentials."""

from crmguard_server.call import Blueprint
from crmguard_server.credentials import exchange
from crmguard_server.pipeline import GUARDS, TOKEN_GUARDS
from crmguard_server.tools import contacts, deals, people

CONTROLS = ("tools", "split", "identity", "narrowing", "projection", "gate", "expiry")

READ = Blueprint(
    name="read",
    tools=(
        deals.deal_get,
        deals.deal_list,
        people.colleague_list,
        contacts.account_list,
        deals.pipeline_summary,
        deals.deal_notes_list,
        contacts.deal_contacts_list,
        contacts.contact_duplicates_list,
    ),
    token_guards=TOKEN_GUARDS,
    guards=GUARDS,
    credential=exchange,
    starting_scope="crm.deals.read",
    controls=CONTROLS,
)
INSTANCES = {"read": READ}
