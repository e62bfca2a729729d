"""One measure for the back of a room: a number in solid digits, and a bar."""

from textual.content import Content
from textual.widget import Widget

from crmguard_tui.text import lines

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
    def __init__(self, label: str, full_scale: int) -> None:
        super().__init__()
        self.label, self.value, self._full_scale = label, 0, max(full_scale, 1)

    def show(self, value: int) -> None:
        self.value = value
        self.refresh()

    def render(self) -> Content:
        digits = _large(self.value) if self.size.height >= 6 and self.size.width >= 58 else _small(self.value)
        room = max(self.size.width - len(digits[0]) - 1, 1)
        eighths = max(round(8 * room * self.value / self._full_scale), self.value > 0)
        bar = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
        track = Content.styled(bar.ljust(room), "on $foreground 7%")
        exact = f" {self.value:,}" if self.value >= 10_000 else ""
        beside = [Content.assemble((self.label, "bold $foreground"), (exact, "$text-muted")).truncate(room)]
        beside += [Content()] * (len(digits) > 3) + [track] * (3 if len(digits) > 3 else 2)
        return lines(*(Content.assemble(row, " ", rest) for row, rest in zip(digits, beside, strict=True)))


def _dots(value: int) -> list[str]:
    text = str(value)
    for unit in "kMG":
        if len(text) > 4:
            value = round(value / 1000)
            text = f"{value}{unit}"
    return ["".join(GLYPHS[char].split()[row] + "." for char in text[-4:].rjust(4)) for row in range(5)]


def _large(value: int) -> list[str]:
    return [row.replace("#", "██").replace(".", "  ") for row in _dots(value)]


def _small(value: int) -> list[str]:
    rows = ["." * 16, *_dots(value)]
    return ["".join(HALF_BLOCKS[a + b] for a, b in zip(*rows[top : top + 2], strict=True)) for top in (0, 2, 4)]
