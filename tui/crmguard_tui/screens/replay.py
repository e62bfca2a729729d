"""One run, call by call."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Footer

from crmguard_server.evidence.run import Run
from crmguard_tui.measures import totals
from crmguard_tui.screens.incident import IncidentScreen
from crmguard_tui.screens.player import Player
from crmguard_tui.story import tell
from crmguard_tui.text import STYLES, heading, safe
from crmguard_tui.timeline import Timeline
from crmguard_tui.widgets.details import Details
from crmguard_tui.widgets.lanes import Lanes
from crmguard_tui.widgets.line import Line
from crmguard_tui.widgets.verdict import VerdictBar


class ReplayScreen(Player):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_refusal", "Refusal"),
        Binding("i", "incident", "Incident"),
    ]

    def __init__(self, run: Run) -> None:
        self.timeline = Timeline(run)
        super().__init__()

    @property
    def length(self) -> int:
        return len(self.timeline)

    def compose(self) -> ComposeResult:
        yield Line(classes="title")
        yield VerdictBar()
        with Horizontal():
            yield Lanes(self.timeline)
            yield Details()
        yield Line(id="sentence")
        yield Line(id="totals")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._show_verdict()
        self.set_interval(1, self._follow)

    def draw(self) -> None:
        entry = self.timeline.entry(self.step)
        story = tell(entry, self.timeline.previous(self.step))
        # The answer is back for the last third of a step, so that it can be read.
        self.query_one(Lanes).show(self.step, min(self.travelled * 1.5, 1))
        self.query_one(Details).show(entry)
        colour = STYLES.get("failed" if story.alarming else entry.outcome, "")
        badge = safe(f" {story.badge} ", f"bold reverse {colour}") + " " if story.badge else ""
        self.query_one("#sentence", Line).show(badge, safe(story.sentence))
        self._show_totals()

    def _show_totals(self) -> None:
        refusals = self.timeline.refusals(self.step + 1)
        stopped = f"  {refusals:,} refused or failed" if refusals else ""
        self.query_one("#sentence").border_title = Content(f" {self.transport}{stopped} ")
        self.query_one("#totals", Line).show(totals(self.timeline, self.step + 1))

    def on_lanes_picked(self, picked: Lanes.Picked) -> None:
        self.go_to(picked.step)

    def action_next_refusal(self) -> None:
        if (step := self.timeline.next_refusal(self.step)) is None:
            self.playing = False
            self.query_one("#sentence", Line).show("Nothing was refused in this run.")
        else:
            self.go_to(step)

    def action_incident(self) -> None:
        self.app.push_screen(IncidentScreen(self.timeline.run))

    def _show_verdict(self) -> None:
        run = self.timeline.run
        self.query_one(".title", Line).show(heading("Replay", run))
        self.query_one(VerdictBar).show(run.verdict)

    def _follow(self) -> None:
        if not self.is_active:
            return
        self._show_verdict()  # a scenario that is being played is judged at its end
        at_the_end = self.step == self.length - 1
        if self.timeline.catch_up() and at_the_end and not self.playing:
            self.go_to(self.length)
        else:
            self._show_totals()
