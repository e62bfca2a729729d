"""Which entries a question is about."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Filters:
    user: str | None = None
    flow: str | None = None
    tool: str | None = None
    outcome: str | None = None
    since: str | None = None
    until: str | None = None
    run_id: str | None = None
    words: str = ""
    """Each must appear in the entry's run id, identity, tool, outcome, code, or `naive` or `hardened`."""

    def sql(self) -> tuple[str, list[object]]:
        conditions = [
            ("on_behalf_of = ?", self.user),
            ("account = ?", self.flow),
            ("tool = ?", self.tool),
            ("outcome = ?", self.outcome),
            ("at >= ?", self.since),
            ("at < ?", self.until),
            ("run_id = ?", self.run_id),
        ]
        searched = " || ' ' || ".join(("run_id", "account", "on_behalf_of", "tool", "outcome", "code", "setup"))
        conditions += [(f"instr({searched}, ?) > 0", word) for word in self.words.lower().split()[:10]]
        given = [(condition, value) for condition, value in conditions if value]
        return " AND ".join(["true", *(condition for condition, _ in given)]), [value for _, value in given]


EVERYTHING = Filters()
