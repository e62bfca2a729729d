"""Lesson 6: which writes wait for a second person."""

from crmguard_server.call import Guard
from crmguard_server.guards.gate import hold_for_approval  # noqa: F401  # you will need it
from crmguard_server.guards.write_once import write_once
from crmguard_server.tools.tool import REVERSIBLE, Undo

COST_OF_UNDOING: dict[str, Undo] = {
    "deal_set_stage": REVERSIBLE,
    "deal_set_next_step": REVERSIBLE,
    "deal_add_note": REVERSIBLE,
    "deal_close": REVERSIBLE,
    "deal_reassign": REVERSIBLE,
    "contact_merge": REVERSIBLE,
    "contact_send_email": REVERSIBLE,
}

WRITE_STEPS: list[Guard] = [write_once]
"""A write tool only plans its operation. These guards then run, in this order."""
