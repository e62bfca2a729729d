"""A strip of text whose size the stylesheet fixes."""

from textual.content import Content
from textual.widgets import Static


class Line(Static):
    def show(self, *parts: Content | str | tuple[str, str]) -> None:
        """Strings are literal. The size is fixed, so no layout is needed."""
        self.update(Content.assemble(*parts), layout=False)
