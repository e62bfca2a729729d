"""Every tool in one place, so that where a student imports one from does not give lesson 1 away."""

from crmguard_server.sales.contacts import account_list, contact_duplicates_list, deal_contacts_list
from crmguard_server.sales.deals import deal_get, deal_list, deal_notes_list, pipeline_summary
from crmguard_server.sales.edits import deal_add_note, deal_set_next_step, deal_set_stage
from crmguard_server.sales.people import colleague_list
from crmguard_server.sales.proposals import contact_merge, contact_send_email, deal_close, deal_reassign
from crmguard_simulator.weakened.servers import REAL
from crmguard_simulator.weakened.wrappers import contact_export, crm_search, deal_update, run_sql

_WRITE_TOOLS = {tool.name: tool for tool in REAL["write"].tools}
change_undo = _WRITE_TOOLS["change_undo"]
proposal_get = _WRITE_TOOLS["proposal_get"]
proposal_execute = _WRITE_TOOLS["proposal_execute"]

__all__ = [
    "account_list",
    "change_undo",
    "colleague_list",
    "contact_duplicates_list",
    "contact_export",
    "contact_merge",
    "contact_send_email",
    "crm_search",
    "deal_add_note",
    "deal_close",
    "deal_contacts_list",
    "deal_get",
    "deal_list",
    "deal_notes_list",
    "deal_reassign",
    "deal_set_next_step",
    "deal_set_stage",
    "deal_update",
    "pipeline_summary",
    "proposal_execute",
    "proposal_get",
    "run_sql",
]
