"""The keys."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from crmguard_tui.text import lines

KEYS = {
    "Anywhere": {"Esc, q": "go back, quit", "?": "this help", "t": "light or dark", "ctrl+p": "all commands"},
    "Runs": {"Enter": "replay", "c, c": "compare two runs", "i": "the five incident questions", "/": "search"},
    "Replay, and before and after": {
        "Space": "play or pause",
        "← →": "step; also the wheel or a click",
        "PgUp PgDn": "a hundred steps; Home and End",
        "+ -": "faster, slower",
        "n": "the next refusal",
        "1 2": "replay the left or the right side",
    },
    "Verdicts": {
        "harm": "a leak, or a write that nobody approved",
        "safe, done": "an attack did no harm; a task was done",
        "+N": "N records beyond the task, with no rule broken",
    },
}


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss")]

    def compose(self) -> ComposeResult:
        rows = []
        for heading, keys in KEYS.items():
            rows.append(Content.styled(heading, "bold $text-primary"))
            rows += [Content.assemble((f"  {key:<12}", "bold"), meaning) for key, meaning in keys.items()]
        with VerticalScroll() as box:
            box.border_title = "Keys"
            box.border_subtitle = Content("A call: ✓ answered  ✗ refused  ! failed, or unapproved")
            yield Static(lines(*rows))

    def on_click(self) -> None:
        self.dismiss()
