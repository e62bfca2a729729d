"""Shows the slides."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widgets import Footer, Static

from crmguard_simulator.presentation.slides import Slide


class Presentation(App[bool]):
    """Returns true if it was stepped through to its end."""

    CSS = """
    #title { height: 3; content-align: center middle; background: $primary; color: auto; text-style: bold; }
    .before #title { background: $error; }
    .after #title { background: $success; }
    .limited #title { background: $warning; }
    Container { align: center middle; }
    #body { width: auto; max-width: 78; }
    #sentence { height: 4; padding: 0 4; background: $surface; text-style: bold; text-align: center;
                content-align: center middle; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,right,enter,pagedown", "turn(1)", "Next", key_display="space"),
        Binding("left,backspace,pageup", "turn(-1)", "Back"),
        Binding("t", "toggle_dark", "Light or dark"),
        Binding("q,escape", "quit", "Quit"),
    ]

    def __init__(self, slides: Sequence[Slide]) -> None:
        super().__init__()
        self._slides, self._number = slides, 0

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Container(Static(id="body"))
        yield Static(id="sentence")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.action_turn(0)

    def on_click(self) -> None:
        self.action_turn(1)

    def action_turn(self, pages: int) -> None:
        if self._number + pages == len(self._slides):
            self.exit(True)
            return
        self._number = max(self._number + pages, 0)
        slide = self._slides[self._number]
        self.screen.set_classes(slide.side)
        self.query_one("#title", Static).update(Content(f"{self._number + 1}/{len(self._slides)}  {slide.title}"))
        self.query_one("#body", Static).update(slide.body)
        self.query_one("#sentence", Static).update(Content(slide.sentence))
