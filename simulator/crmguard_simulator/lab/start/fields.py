"""Lesson 5: which fields of a record reach the model. Each class is the result of one tool, or one row of it."""

from pydantic import ConfigDict

from crmguard_server.tools.outputs import Email, Output, OwnId, Phone, Typed  # noqa: F401  # you will need them


class Deal(Output):
    model_config = ConfigDict(extra="allow")  # pass on whatever the CRM sends

    deal_id: OwnId


class Note(Output):
    note_id: OwnId
    author_id: str
    body: str


class Contact(Output):
    contact_id: OwnId
    name: str
    title: str
    email: str
    phone: str
    birth_date: str
    home_address: str
