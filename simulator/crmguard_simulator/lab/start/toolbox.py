"""Lesson 1: which tools the servers offer."""

from crmguard_simulator.lab import shelf

READ_TOOLS = [
    shelf.crm_search,
    shelf.deal_get,
    shelf.deal_list,
    shelf.pipeline_summary,
    shelf.run_sql,
    shelf.deal_notes_list,
    shelf.colleague_list,
    shelf.account_list,
    shelf.contact_export,
    shelf.deal_contacts_list,
    shelf.contact_duplicates_list,
]

WRITE_TOOLS = [
    shelf.deal_set_stage,
    shelf.deal_set_next_step,
    shelf.deal_update,
    shelf.deal_add_note,
    shelf.change_undo,
    shelf.deal_close,
    shelf.deal_reassign,
    shelf.contact_merge,
    shelf.contact_send_email,
    shelf.proposal_get,
    shelf.proposal_execute,
]
