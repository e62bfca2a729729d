"""Lesson 5: which fields of a record reach the model. Each class is the result of one tool, or one row of it."""

from crmguard_server.tools.outputs import Email, Output, OwnId, Phone, Typed


class Deal(Output):
    deal_id: OwnId
    name: Typed
    stage: str
    amount: str
    currency: str
    close_date: str
    next_step: Typed


class Note(Output):
    note_id: OwnId
    author_id: str
    body: Typed


class Contact(Output):
    contact_id: OwnId
    name: Typed
    title: Typed
    email: Email
    phone: Phone
