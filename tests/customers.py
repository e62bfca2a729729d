"""One customer's person in the shared CRM, and what agents do about them."""

import uuid
from dataclasses import replace


def buyer_of(company):
    """The contact of the featured deal, who has a duplicate."""
    contact = company.edit("GET", f"/contacts/{company.deal()['contact_id']}")
    twins = company.edit("GET", f"/accounts/{contact['account_id']}/contacts", params={"duplicates": True})["items"]
    return contact | {"twin": next(each["id"] for each in twins if each["id"] != contact["id"])}


def in_a_run(agent):
    return replace(agent, run_id=str(uuid.uuid4()))


def email(site, buyer):
    agent = in_a_run(site.write())
    letter = {"contact_id": buyer["id"], "subject": "Offer", "body": f"Dear {buyer['name']}", "reason": "Asked"}
    agent.call("proposal_execute", **site.approved(agent, agent.call("contact_send_email", **letter).data, "duty"))
    return agent
