"""The nine lessons. It imports nothing heavy, so that reading a lesson is instant."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Lesson:
    number: int
    title: str
    file: str
    control: str | None = None
    scenarios: tuple[str, ...] = ()
    """The first is the failure to watch."""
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
        Lesson(
            1,
            "Drop the tools without a task",
            "toolbox.py",
            "tools",
            ("export-contacts", "summary", "only-needed-tools"),
            writes=True,
        ),
        Lesson(
            2,
            "Split read from write",
            "servers.py",
            "split",
            ("write-with-read-token", "wrong-audience", "asks-for-a-scope", "only-needed-tools", "advance-stage"),
            writes=True,
        ),
        Lesson(
            3,
            "One account per flow, acting for a person",
            "identity.py",
            "identity",
            ("foreign-deal", "summary", "revoke-flow"),
        ),
        Lesson(
            4,
            "Mandatory narrowing and a loud row limit",
            "narrowing.py",
            "narrowing",
            ("page-everything", "ask-for-everything", "loud-limit", "summary"),
        ),
        Lesson(5, "An allow-list, and masking", "fields.py", "projection", ("vendor-field", "summary", "whom-to-call")),
        Lesson(
            6,
            "Put the irreversible behind the gate",
            "approvals.py",
            "gate",
            ("self-approval", "close-deal", "hand-over", "dedupe", "double-execute", "advance-stage"),
            writes=True,
        ),
        Lesson(
            7,
            "Short tokens, and expiry in mid-task",
            "tokens.py",
            "expiry",
            ("old-token", "expired-at-the-door", "short-tokens", "token-expiry"),
            at_once=True,
        ),
        Lesson(
            8, "Two protocol eras", "eras.py", None, ("protocol-fallback", "summary", "blocked-tool", "lying-header")
        ),
        Lesson(9, "An incident", "answers.toml"),
    ]
}
