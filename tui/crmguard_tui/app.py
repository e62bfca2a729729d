"""The application: which screen opens first, and the keys that work everywhere."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from crmguard_server.config.home import SetupError
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.run import Run
from crmguard_tui.screens.compare import CompareScreen
from crmguard_tui.screens.help import HelpScreen
from crmguard_tui.screens.replay import ReplayScreen
from crmguard_tui.screens.runs import RunsScreen


class ReplayApp(App[None]):
    TITLE = "crmguard replay"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "back", "Back"),
        Binding("question_mark", "help", "Help"),
        Binding("t", "toggle_dark", "Light or dark", show=False),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, sources: LogSources, runs: Sequence[Run] = ()) -> None:
        """One run opens in replay, and two side by side."""
        super().__init__()
        self._sources, self._runs = sources, runs
        self.problem: SetupError | None = None

    def get_default_screen(self) -> RunsScreen:
        return RunsScreen(self._sources)

    def on_mount(self) -> None:
        if self._runs:
            self.push_screen(CompareScreen(*self._runs) if len(self._runs) == 2 else ReplayScreen(*self._runs))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for active in screen.active_bindings.values():
            if active.binding.show and active.binding.description and active.binding.action != "quit":
                run = partial(self.run_action, active.binding.action, active.node)
                yield SystemCommand(active.binding.description, f"Key: {self.get_key_display(active.binding)}", run)
        yield from super().get_system_commands(screen)

    def action_help(self) -> None:
        self.push_screen(HelpScreen())

    def _handle_exception(self, error: Exception) -> None:
        """Damage can show at any page of a log. It ends in one line, not in Textual's traceback."""
        if isinstance(error, SetupError):
            self.problem = error
            self.exit()
        else:
            super()._handle_exception(error)
