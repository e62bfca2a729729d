"""Lesson 6: which writes wait for a second person."""

from crmguard_server.call import Guard
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.write_once import write_once
from crmguard_server.tools.tool import REVERSIBLE, Undo

COST_OF_UNDOING: dict[str, Undo] = {
    "deal_set_stage": REVERSIBLE,
    "deal_set_next_step": REVERSIBLE,
    "deal_add_note": REVERSIBLE,
    "deal_close": Undo("Commissions and delivery start from a closed deal.", "close"),
    "deal_reassign": Undo("What the new owner has seen cannot be taken back.", "reassign"),
    "contact_merge": Undo("One contact is deleted.", "merge"),
    "contact_send_email": Undo("A sent email cannot be recalled.", "email"),
}

WRITE_STEPS: list[Guard] = [hold_for_approval, write_once]
"""A write tool only plans its operation. These guards then run, in this order."""
