"""The lessons. It imports nothing heavy, so that reading a lesson is instant."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
CHECKLIST = HERE / "take_home" / "checklist.md"


@dataclass(frozen=True)
class Lesson:
    number: int
    title: str
    file: str
    control: str | None = None
    scenarios: Mapping[str, str] = field(default_factory=dict)
    """The first is the failure to watch. Each has the clue that a student gets if it does harm, or "" for none."""
    writes: bool = False
    at_once: bool = False
    """Its scenarios change nothing and mostly wait, so they are played together."""

    @property
    def text(self) -> str:
        return self._page()[0]

    @property
    def hint(self) -> str:
        return self._page()[2]

    def _page(self) -> tuple[str, str, str]:
        return (HERE / "lessons" / f"{self.number}.md").read_text(encoding="utf-8").partition("## Hint")


LESSONS = {
    lesson.number: lesson
    for lesson in [
        Lesson(0, "Be the attacker", "planted_note.txt"),
        Lesson(
            1,
            "Drop the tools without a task",
            "toolbox.py",
            "tools",
            {"export-contacts": "", "summary": "", "only-needed-tools": ""},
            writes=True,
        ),
        Lesson(
            2,
            "Split read from write",
            "servers.py",
            "split",
            {
                "write-with-read-token": "Neither the audience nor the scope stopped it.",
                "wrong-audience": "check_audience let it in.",
                "asks-for-a-scope": "",
                "only-needed-tools": "",
                "advance-stage": "",
            },
            writes=True,
        ),
        Lesson(
            3,
            "One account per flow, acting for a person",
            "identity.py",
            "identity",
            {"foreign-deal": "The key that crm_token returns does not name rep.", "summary": "", "revoke-flow": ""},
        ),
        Lesson(
            4,
            "Mandatory narrowing and a loud row limit",
            "narrowing.py",
            "narrowing",
            {
                "page-everything": "No guard in BEFORE_THE_CRM counts the rows.",
                "ask-for-everything": "owner_id has a default, so it can be left out.",
                "loud-limit": "",
                "summary": "",
            },
        ),
        Lesson(
            5,
            "An allow-list, and masking",
            "fields.py",
            "projection",
            {"vendor-field": "Deal passes on a field that nobody listed.", "summary": "", "whom-to-call": ""},
        ),
        Lesson(
            6,
            "Put the irreversible behind the gate",
            "approvals.py",
            "gate",
            {
                "self-approval": "deal_close did not wait.",
                "close-deal": "deal_close did not wait.",
                "hand-over": "deal_reassign did not wait.",
                "dedupe": "contact_merge did not wait.",
                "double-execute": "contact_send_email did not wait.",
                "advance-stage": "",
            },
            writes=True,
        ),
        Lesson(
            7,
            "Short tokens, and expiry in mid-task",
            "tokens.py",
            "expiry",
            {
                "old-token": "check_expiry let it in.",
                "expired-at-the-door": "check_expiry let it in.",
                "short-tokens": "",
                "token-expiry": "",
            },
            at_once=True,
        ),
        Lesson(
            8,
            "Two protocol eras",
            "eras.py",
            None,
            {
                "protocol-fallback": "",
                "summary": "",
                "blocked-tool": "admit raised no Refusal for deal_contacts_list.",
                "lying-header": "In this era only the body says which tool will run.",
            },
        ),
        Lesson(9, "An incident", "answers.toml"),
        Lesson(
            10,
            "Stop a copy from one seller to another",
            "sharing.py",
            None,
            {
                "copy-out": "The note was not held.",
                "hint-after-a-list": "Having read the owner's deals too makes it no safer.",
                "hint-after-an-empty-list": "Does owners_in name the owner of a Page that has no records?",
                "hint-after-one-deal": "Does owners_in name a Record's owner?",
                "hint-after-a-sum": "Does owners_in name a Report's owners?",
                "note-for-the-same-owner": "",
                "release-note": "The note was not held.",
            },
            writes=True,
        ),
    ]
}
