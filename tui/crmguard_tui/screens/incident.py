"""The five questions for one run, and whether the log that answers them can be trusted."""

from contextlib import closing

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static
from textual.worker import get_current_worker

from crmguard_server.config.home import SetupError
from crmguard_server.evidence.incident import investigate
from crmguard_server.evidence.run import Run
from crmguard_server.evidence.verify import verify
from crmguard_tui.text import STYLES, heading, lines, safe
from crmguard_tui.widgets.details import describe
from crmguard_tui.widgets.line import Line
from crmguard_tui.widgets.verdict import VerdictBar


class Left(Exception):
    """The screen was closed while the chain was being checked."""


class IncidentScreen(Screen[None]):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = Run(run.log, run.id)  # afresh, since a live run may have grown

    def compose(self) -> ComposeResult:
        run = self._run
        yield Line(
            heading("Incident", run) + safe(f", {run.first.at[:16].replace('T', ' ')}", "not bold"), classes="title"
        )
        with VerticalScroll():
            yield VerdictBar()
            yield Static(Content("Checking the chain…"), id="chain")
            for number, (question, answer) in enumerate(investigate(run).answers().items(), 1):
                yield Static(Content(f"{number}. {question}"), classes="question")
                yield Static(lines(*map(safe, answer)), classes="answer")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.query_one(VerdictBar).show(self._run.verdict)
        self._check_chain(self.query_one("#chain", Static))

    @work(thread=True)
    def _check_chain(self, panel: Static) -> None:
        worker, app, done = get_current_worker(), self.app, 0

        def advance(entries: int) -> None:
            nonlocal done
            if worker.is_cancelled:
                raise Left
            done += entries
            app.call_from_thread(panel.update, Content(f"Checking the chain… {done:,} entries"))

        try:
            with closing(self._run.log.reopened()) as log:
                result = verify(log, advance=advance)
                state, report = ("failed", "✗") if result.problem else ("ok", "✓")
                shown = safe(f"{report} {result.sentence}", f"bold {STYLES[state]}")
                if self._run.verdict:
                    shown = lines(shown, Content("The chain covers the answers below, and not the verdict above."))
                if result.first_bad and (bad := log.entry(result.first_bad)).kind != "damaged":
                    lead = safe(f"Entry {bad.seq:,} now says, of run {bad.run_id[:8]}:")
                    shown = lines(shown, lead, describe(bad, 70))
        except Left:
            return
        except SetupError as error:
            shown = safe(f"✗ {error.message}", STYLES["failed"])
        if not worker.is_cancelled:
            app.call_from_thread(panel.update, shown)
