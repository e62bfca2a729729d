"""The runs, newest first. It follows a live stack, and loads more as the cursor nears the end."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import DataTable, Footer, Input

from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.run import Run
from crmguard_tui.screens.compare import CompareScreen
from crmguard_tui.screens.incident import IncidentScreen
from crmguard_tui.screens.replay import ReplayScreen
from crmguard_tui.text import counted, safe
from crmguard_tui.widgets.line import Line

PAGE = 60
NARROW = ("Run", "UTC", "Who", "Server", "Outcome", "Rows")
WIDE = (*NARROW, "Requests", "Sensitive", "Bytes", "Tools")


class RunsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "replay", "Replay", priority=True),
        Binding("c", "compare", "Compare"),
        Binding("i", "incident", "Incident"),
        Binding("slash", "filter", "Filter"),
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
        yield Input(placeholder="Words from a run id, flow, person, tool, outcome, code or server", compact=True)
        yield DataTable[Text](cursor_type="row", zebra_stripes=True)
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
        words, columns = self.query_one(Input).value, WIDE if self.app.size.width >= 130 else NARROW
        state = words, columns, self._limit, [log.last_seq() for log in self._sources.logs()]
        if state == self._drawn:
            return
        self._drawn, table = state, self._table
        staying = self._chosen if table.cursor_row else None  # at the top, the cursor follows the newest run
        known = {(run, run.span): run for run in self.runs}  # a run that has not grown keeps its sums
        self.runs = [known.get((run, run.span), run) for run in self._sources.runs(Filters(words=words), self._limit)]
        scrolled = table.scroll_y
        _fill(table, columns, [_cells(run, wide=columns is WIDE)[: len(columns)] for run in self.runs])
        if staying in self.runs:
            table.scroll_y = scrolled
            table.move_cursor(row=self.runs.index(staying))
        count = counted(len(self.runs), "run") + " so far" * (len(self.runs) == self._limit)
        self.query_one(".title", Line).show("Runs  ", safe(f"{count} in {self._sources.source.name}", "not bold"))
        self._show_hint()

    def _show_hint(self) -> None:
        if self._marked:
            hint = f"{self._marked.id[:8]} is BEFORE. Choose the AFTER run and press c again."
        elif self.runs:
            hint = "New runs appear at the top. To compare two, press c on each."
        elif self.query_one(Input).value:
            hint = "No run fits. Esc clears the filter."
        else:
            hint = "This log is empty. Calls appear here as they are made; try `crmguard demo`."
        self.query_one("#hint", Line).show(safe(hint, "bold $text-accent" if self._marked else ""))


def _fill(table: DataTable[Text], columns: tuple[str, ...], rows: list[list[Text]]) -> None:
    """Textual would measure the columns when it is idle, and keeps whatever it has painted too narrow until then."""
    table.clear(columns=True)
    for index, label in enumerate(columns):
        table.add_column(label, width=max([len(label), *(row[index].cell_len for row in rows)]))
    table.add_rows(rows)


def _cells(run: Run, *, wide: bool) -> list[Text]:
    def cell(value: object, most: int = 60, style: str = "") -> Text:
        text = Text(safe(value).plain, style)
        text.truncate(most, overflow="ellipsis")
        return text

    exposure = run.exposure
    numbers = (exposure.records, run.requests(), exposure.sensitive_fields, exposure.bytes)
    return [
        cell(run.id[:8], style="dim"),
        cell(run.last.at[:19].replace("T", " ") if wide else run.last.at[11:19]),
        cell(run.who, 32 if wide else 20),
        cell(
            run.setup if wide else run.setup.replace("without", "no"),
            18 if wide else 13,
            "bold red" if run.without else "",
        ),
        cell(f"{'✓' if run.outcome == 'ok' else '✗'} {run.outcome}", 24 if wide else 12),
        *(Text(f"{number:,}", justify="right") for number in numbers),
        cell(", ".join(dict.fromkeys(str(tally.tool) for tally in run.tallies if tally.tool)), 36),
    ]
