"""One measure for the back of a room: its title on a line of its own, a number in solid digits, and a bar."""

from textual.content import Content
from textual.widget import Widget

from crmguard_tui.measures import Measure
from crmguard_tui.text import lines, safe

# Five rows of three dots.
GLYPHS = {
    "0": "### #.# #.# #.# ###",
    "1": ".#. ##. .#. .#. ###",
    "2": "### ..# ### #.. ###",
    "3": "### ..# ### ..# ###",
    "4": "#.# #.# ### ..# ..#",
    "5": "### #.. ### ..# ###",
    "6": "### #.. ### #.# ###",
    "7": "### ..# ..# ..# ..#",
    "8": "### #.# ### #.# ###",
    "9": "### #.# ### ..# ###",
    "k": "#.. #.# ##. #.# #.#",
    "M": "#.# ### ### #.# #.#",
    "G": "### #.. #.# #.# ###",
    " ": "... ... ... ... ...",
}
HALF_BLOCKS = {"##": "█", "#.": "▀", ".#": "▄", "..": " "}


class Meter(Widget):
    def __init__(self, full_scale: int) -> None:
        super().__init__()
        self.measure, self._full_scale = Measure("", 0), max(full_scale, 1)

    def show(self, measure: Measure) -> None:
        self.measure = measure
        self.refresh()

    def render(self) -> Content:
        label, value, note = self.measure
        exact = f" {value:,}" if value >= 10_000 else ""
        title = Content.assemble(safe(label + exact, "bold $foreground"), " ", safe(note, "$text-muted"))
        large = self.size.height >= 7 and self.size.width >= 58
        digits = _large(value) if large else _small(value)
        room = max(self.size.width - len(digits[0]) - 1, 1)
        eighths = max(round(8 * room * value / self._full_scale), value > 0)
        bar = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        track = Content.styled(bar.ljust(room), "on $foreground 7%")
        beside = [Content(), *[track] * 4, Content()] if large else [Content(), track, track]
        rows = [Content.assemble(row, " ", rest) for row, rest in zip(digits, beside, strict=True)]
        return lines(title.truncate(self.size.width, ellipsis=True), *rows)


def _dots(value: int) -> list[str]:
    text = str(value)
    for unit in "kMG":
        if len(text) > 4:
            value = round(value / 1000)
            text = f"{value}{unit}"
    return ["".join(GLYPHS[char].split()[row] + "." for char in text[-4:].ljust(4)) for row in range(5)]


def _large(value: int) -> list[str]:
    doubled = ["".join(dot * 2 for dot in row) for row in _dots(value) for _ in range(2)]
    return _in_half_blocks(doubled)


def _small(value: int) -> list[str]:
    return _in_half_blocks(_dots(value))


def _in_half_blocks(dots: list[str]) -> list[str]:
    """Two rows of dots make a line. The first half of the first line stays empty, clear of the title above it."""
    empty = "." * len(dots[0])
    rows = [empty, *dots, empty]
    pairs = zip(rows[::2], rows[1::2], strict=False)
    return ["".join(HALF_BLOCKS[a + b] for a, b in zip(top, bottom, strict=True)) for top, bottom in pairs]
