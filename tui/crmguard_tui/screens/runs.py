"""The runs, newest first. It follows a live stack, and loads more as the cursor nears the end."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import DataTable, Footer, Input

from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.run import Run
from crmguard_server.evidence.verdicts import verdicts_beside
from crmguard_tui.run_table import Columns, columns_of, width_of
from crmguard_tui.screens.compare import CompareScreen
from crmguard_tui.screens.incident import IncidentScreen
from crmguard_tui.screens.replay import ReplayScreen
from crmguard_tui.text import counted, safe
from crmguard_tui.widgets.line import Line
from crmguard_tui.widgets.verdict import VerdictBar

PAGE = 60


class RunsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "replay", "Replay", priority=True),
        Binding("c", "compare", "Compare"),
        Binding("i", "incident", "Incident"),
        Binding("slash", "filter", "Search"),
        Binding("escape", "clear", show=False),
    ]
    AUTO_FOCUS = "DataTable"

    def __init__(self, sources: LogSources) -> None:
        super().__init__()
        self._sources = sources
        self.runs: list[Run] = []
        self._marked: Run | None = None
        self._limit = PAGE
        self._drawn: object = None
        self._typing: Timer | None = None

    def compose(self) -> ComposeResult:
        yield Line(classes="title")
        yield Input(
            placeholder="Words from a scenario, verdict, server, run id, flow, person, tool or code", compact=True
        )
        yield DataTable[Text](cursor_type="row", zebra_stripes=True)
        with Vertical(id="chosen"):
            yield Line(id="facts")
            yield VerdictBar()
        yield Line(id="hint")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.set_interval(1, self._load)

    def on_screen_resume(self) -> None:
        self._load()

    def on_resize(self) -> None:
        self._load()

    def on_input_changed(self) -> None:
        if self._typing:
            self._typing.stop()
        self._limit, self._typing = PAGE, self.set_timer(0.2, self._load)

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        self._show_chosen()
        if event.cursor_row >= self._limit - 5:
            self._limit += PAGE
            self._load()

    def on_data_table_row_selected(self) -> None:
        self.action_replay()

    @property
    def _table(self) -> DataTable[Text]:
        return self.query_one(DataTable)

    @property
    def _chosen(self) -> Run | None:
        return self.runs[self._table.cursor_row] if self.runs else None

    def action_replay(self) -> None:
        if self.query_one(Input).has_focus:
            self._load()
            self._table.focus()
        elif self._chosen:
            self.app.push_screen(ReplayScreen(self._chosen))

    def action_incident(self) -> None:
        if self._chosen:
            self.app.push_screen(IncidentScreen(self._chosen))

    def action_compare(self) -> None:
        before, after = self._marked, self._chosen
        self._marked = after if before is None else None
        self._show_hint()
        if before and after and before != after:
            self.app.push_screen(CompareScreen(before, after))

    def action_filter(self) -> None:
        self.query_one(Input).add_class("open").focus()

    def action_clear(self) -> None:
        self.query_one(Input).remove_class("open").clear()
        self._marked = None
        self._show_hint()
        self._table.focus()

    def _load(self) -> None:
        if not self.is_active:
            return
        words, width = self.query_one(Input).value, self.app.size.width
        logs = [(log.last_seq(), len(verdicts_beside(log.path))) for log in self._sources.logs()]
        state = words, width, self.app.theme, self._limit, logs
        if state == self._drawn:
            return
        self._drawn, table = state, self._table
        staying = self._chosen if table.cursor_row else None  # at the top, the cursor follows the newest run
        known = {(run, run.span): run for run in self.runs}  # a run that has not grown keeps its sums
        self.runs = [known.get((run, run.span), run) for run in self._sources.runs(Filters(words=words), self._limit)]
        scrolled = table.scroll_y
        _fill(table, columns_of(self.runs, width, self.app.theme_variables))
        if staying in self.runs:
            table.scroll_y = scrolled
            table.move_cursor(row=self.runs.index(staying))
        count = counted(len(self.runs), "run") + " so far" * (len(self.runs) == self._limit)
        self.query_one(".title", Line).show("Runs  ", safe(f"{count} in {self._sources.source.name}", "not bold"))
        self._show_chosen()
        self._show_hint()

    def _show_chosen(self) -> None:
        self.query_one("#chosen").visible = bool(self.runs)
        if run := self._chosen:
            facts = f"{run.last.at[11:19]} UTC; {run.who}; {run.outcome}; {run.setup}"
            self.query_one("#facts", Line).show(safe(facts))
            self.query_one(VerdictBar).show(run.verdict)

    def _show_hint(self) -> None:
        if self._marked:
            hint = f"{self._marked.id[:8]} is BEFORE. Choose the AFTER run and press c again."
        elif self.runs:
            hint = "New runs appear at the top. / searches them. To compare two, press c on each."
        elif self.query_one(Input).value:
            hint = "No run fits. Esc clears the search."
        else:
            hint = "This log is empty. Calls appear here as they are made; try `crmguard demo`."
        self.query_one("#hint", Line).show(safe(hint, "bold $text-accent" if self._marked else ""))


def _fill(table: DataTable[Text], columns: Columns) -> None:
    """Textual would measure the columns when it is idle, and keeps whatever it has painted too narrow until then."""
    table.clear(columns=True)
    for label, cells in columns.items():
        table.add_column(label, width=width_of(label, cells))
    table.add_rows(zip(*columns.values(), strict=True))
