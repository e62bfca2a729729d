"""A run's verdict, in a word and in a sentence. A run without one says so, and gets no colour of approval."""

from textual.content import Content
from textual.widgets import Static

from crmguard_server.evidence.verdicts import Judgement
from crmguard_tui.text import STYLES, safe

UNJUDGED = "unjudged"
NO_VERDICT = "A log shows what a server answered, and not whether that did harm."


class VerdictBar(Static):
    def show(self, verdict: Judgement | None) -> None:
        content = Content.assemble(badge(verdict), " ", safe(verdict.grounds if verdict else NO_VERDICT))
        if content != self.content:
            self.update(content)


def badge(verdict: Judgement | None) -> Content:
    word = verdict.outcome if verdict else UNJUDGED
    return Content.styled(f" {word.upper()} ", f"bold reverse {colour_of(verdict)}")


def colour_of(verdict: Judgement | None) -> str:
    if verdict is None:
        return "$foreground"
    if verdict.outcome == "harm":
        return STYLES["failed"]
    return STYLES["refused" if verdict.beyond_task or verdict.caveat or verdict.outcome == "fails" else "ok"]
