"""One run, call by call."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Footer

from crmguard_server.evidence.run import Run
from crmguard_tui.screens.incident import IncidentScreen
from crmguard_tui.screens.player import Player
from crmguard_tui.story import tell
from crmguard_tui.text import STYLES, counted, safe
from crmguard_tui.timeline import Timeline
from crmguard_tui.widgets.details import Details
from crmguard_tui.widgets.lanes import Lanes
from crmguard_tui.widgets.line import Line


class ReplayScreen(Player):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_refusal", "Refusal"),
        Binding("i", "incident", "Incident"),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.timeline = Timeline(run)

    @property
    def length(self) -> int:
        return len(self.timeline)

    def compose(self) -> ComposeResult:
        run = self.timeline.run
        yield Line(safe(f"Replay  {run.id[:8]}  {run.who}, {run.setup}"), classes="title")
        with Horizontal():
            yield Lanes(self.timeline)
            yield Details()
        yield Line(id="sentence")
        yield Line(id="totals")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.set_interval(1, self._follow)

    def draw(self) -> None:
        entry = self.timeline.entry(self.step)
        story = tell(entry, self.timeline.previous(self.step))
        # The answer is back for the last third of a step, so that it can be read.
        self.query_one(Lanes).show(self.step, min(self.travelled * 1.5, 1))
        self.query_one(Details).show(entry)
        badge = safe(f" {story.badge} ", f"bold reverse {STYLES.get(entry.outcome, '')}") + " " if story.badge else ""
        self.query_one("#sentence", Line).show(badge, safe(story.sentence))
        so_far, refusals = self.timeline.exposure(self.step + 1), self.timeline.refusals(self.step + 1)
        self.query_one("#totals", Line).show(
            (self.transport, "bold"),
            f"  │ {counted(so_far.records, 'record')}, {so_far.fields} fields, ",
            (f"{so_far.sensitive_fields} sensitive", STYLES["failed"] if so_far.sensitive_fields else ""),
            f", {so_far.bytes:,} B, {refusals:,} ✗",
        )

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

    def _follow(self) -> None:
        at_the_end = self.step == self.length - 1
        if self.is_active and self.timeline.catch_up():
            self.go_to(self.length) if at_the_end and not self.playing else self.draw()
