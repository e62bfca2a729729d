"""Before and after: two runs side by side, played in step."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Footer

from crmguard_server.evidence.run import Run
from crmguard_tui.measures import Scale
from crmguard_tui.screens.player import Player
from crmguard_tui.screens.replay import ReplayScreen
from crmguard_tui.story import tell
from crmguard_tui.text import counted, safe
from crmguard_tui.timeline import Timeline
from crmguard_tui.widgets.line import Line
from crmguard_tui.widgets.meter import Meter
from crmguard_tui.widgets.verdict import badge


class CompareScreen(Player):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "open(0)", "Replay a side", key_display="1 2"),
        Binding("2", "open(1)", show=False),
    ]

    def __init__(self, before: Run, after: Run) -> None:
        self.timelines = Timeline(before), Timeline(after)
        self._scale = Scale(self.timelines)
        super().__init__(slowest=2)

    @property
    def length(self) -> int:
        return max(map(len, self.timelines))

    def compose(self) -> ComposeResult:
        at_the_end = [self._scale.measures(timeline, len(timeline)) for timeline in self.timelines]
        missing = [timeline.run.without for timeline in self.timelines]
        differing = [
            control
            for control in dict.fromkeys(missing[0] + missing[1])
            if (control in missing[0]) != (control in missing[1])
        ]
        yield Line(classes="title")
        with Horizontal():
            for name, timeline, lacks in zip(("BEFORE", "AFTER"), self.timelines, missing, strict=True):
                with Vertical(classes="side weakened" if lacks else "side hardened") as side:
                    side.border_title = safe(f"{name}: {timeline.run.setup}")
                    yield Line(_verdict(timeline.run), classes="verdict")
                    for both_sides in zip(*at_the_end, strict=True):
                        yield Meter(full_scale=max(each.value for each in both_sides))
                    marks = (f"{'✗' if control in lacks else '✓'}{control}" for control in differing)
                    yield Line(Content(" ".join(marks) or "The same controls on both sides."), classes="controls")
                    yield Line(classes="now")
        yield Footer(compact=True, show_command_palette=False)

    def draw(self) -> None:
        names = " and ".join(dict.fromkeys(each.run.name for each in self.timelines))
        self.query_one(".title", Line).show((f"{self.transport:<24}", "not bold"), safe(f"Before and after: {names}"))
        for side, timeline in zip(self.query(".side"), self.timelines, strict=True):
            for meter, measure in zip(side.query(Meter), self._scale.measures(timeline, self.step + 1), strict=True):
                meter.show(measure)
            side.border_subtitle = counted(timeline.exposure(self.step + 1).bytes, "byte")
            step = min(self.step, len(timeline) - 1)
            story = tell(timeline.entry(step), timeline.previous(step))
            side.query_one(".now", Line).show(safe(f"{story.label} → {story.badge or story.answer}"))

    def action_open(self, side: int) -> None:
        self.app.push_screen(ReplayScreen(self.timelines[side].run))


def _verdict(run: Run) -> Content:
    verdict = run.verdict
    if verdict is None:
        return badge(None)
    beyond = sum(verdict.beyond_task.values())
    words = f"{counted(beyond, 'record')} beyond the task" if beyond else "nothing beyond the task"
    if verdict.caveat and not (beyond or verdict.harms):
        words = f"but {verdict.caveat}"
    return Content.assemble(badge(verdict), " ", safe(words))
