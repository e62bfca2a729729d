"""Everything that an agent may do in the mock CRM."""

from crmguard_server import Integration
from crmguard_server.sales import contacts, deals, edits, people, proposals
from crmguard_server.sales.connector import MockCrm

SALES = Integration(
    connector=MockCrm,
    tools=[
        deals.deal_get,
        deals.deal_list,
        people.colleague_list,
        contacts.account_list,
        deals.pipeline_summary,
        deals.deal_notes_list,
        contacts.deal_contacts_list,
        contacts.contact_duplicates_list,
        edits.deal_set_stage,
        edits.deal_set_next_step,
        edits.deal_add_note,
        proposals.deal_close,
        proposals.deal_reassign,
        proposals.contact_merge,
        proposals.contact_send_email,
    ],
    resources={"crm://deals/{deal_id}": deals.deal_get},
    prompts=[deals.summarize_opportunity],
)
