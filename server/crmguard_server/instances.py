"""The servers: one program, with other tools, another audience and other CRM credentials."""

from crmguard_server.audit.entry import CONTROLS
from crmguard_server.call import Blueprint
from crmguard_server.credentials import exchange
from crmguard_server.pipeline import GUARDS, TOKEN_GUARDS
from crmguard_server.tools import contacts, deals, edits, people, primitives, proposals
from crmguard_server.writes.recovery import settle_writes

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
    secrets="read",
    starting_scope="crm.deals.read",
    controls=CONTROLS,
    unlisted=(primitives.limits, primitives.summarize_opportunity),
)

WRITE = Blueprint(
    name="write",
    tools=(
        edits.deal_set_stage,
        edits.deal_set_next_step,
        edits.deal_add_note,
        edits.change_undo,
        proposals.deal_close,
        proposals.deal_reassign,
        proposals.contact_merge,
        proposals.contact_send_email,
        proposals.proposal_get,
        proposals.proposal_execute,
    ),
    token_guards=TOKEN_GUARDS,
    guards=GUARDS,
    credential=exchange,
    secrets="write",
    starting_scope="crm.deals.write",
    controls=CONTROLS,
    unlisted=(primitives.limits,),
    chores=(settle_writes,),
)
INSTANCES = {"read": READ, "write": WRITE}
