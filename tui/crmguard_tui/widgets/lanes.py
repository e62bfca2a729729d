"""The lane diagram: each call on its way from the agent, and where it was stopped."""

from itertools import groupby
from operator import itemgetter

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from crmguard_server.audit.entry import Entry
from crmguard_server.masking.plain_text import plain
from crmguard_tui.story import AGENT, APPROVER, CRM, SERVER, Story, tell
from crmguard_tui.text import MARKS, STYLES, lines
from crmguard_tui.timeline import Timeline

NAMES = ("Agent", "MCP server", "CRM", "Approver")
Cells = list[tuple[str, str]]


class Lanes(Widget):
    """It draws only the steps that fit, however long the run is."""

    class Picked(Message):
        def __init__(self, step: int) -> None:
            super().__init__()
            self.step = step

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline = timeline
        self._step, self._travelled, self._top = 0, 1.0, 0

    def show(self, step: int, travelled: float) -> None:
        self._step, self._travelled = step, travelled
        self.refresh()

    @property
    def _step_height(self) -> int:
        return 3 if self.size.height >= 28 else 2

    def render(self) -> Content:
        width, fit = self.size.width, max((self.size.height - 1) // self._step_height, 1)
        if width < 30:
            return Content("Widen the window.")
        lanes = [2, int(width * 0.58), int(width * 0.77), width - 3]
        self._top = max(min(self._top, self._step), self._step - fit + 1, 0)
        heading: Cells = [(" ", "")] * width
        for lane, name in zip(lanes, NAMES if width > 60 else ("Agent", "Server", *NAMES[2:]), strict=True):
            _put(heading, min(max(lane - len(name) // 2, 0), width - len(name)), name, "bold $text-primary")
        rows = [heading]
        for step in range(self._top, min(self._top + fit, self._step + 1)):
            drawn = self._draw(step, lanes, width)
            rows += [*drawn, _empty(lanes, width)][: self._step_height]
        rows += [_empty(lanes, width)] * (self.size.height - len(rows))
        return lines(*map(_content, rows))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.post_message(self.Picked(self._top + max(offset.y - 1, 0) // self._step_height))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Picked(self._step + 1))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Picked(self._step - 1))

    def _draw(self, step: int, lanes: list[int], width: int) -> list[Cells]:
        entry = self._timeline.entry(step)
        out, back = _arrows(entry, tell(entry, self._timeline.previous(step)), lanes, width)
        if step == self._step:
            # The request is drawn from left to right, and then the answer from right to left.
            empty, reached = _empty(lanes, width), int(2 * self._travelled * width)
            out[reached:] = empty[reached:]
            back[: max(2 * width - reached, 0)] = empty[: max(2 * width - reached, 0)]
            out[0] = back[0] = ("▌", "$text-accent")
        return [out, back]


def _arrows(entry: Entry, story: Story, lanes: list[int], width: int) -> tuple[Cells, Cells]:
    out, back = _empty(lanes, width), _empty(lanes, width)
    colour, mark = STYLES.get(entry.outcome, STYLES["failed"]), MARKS.get(entry.outcome, "!")
    if story.alarming:
        colour, mark = STYLES["failed"], MARKS["failed"]
    left, right = sorted((lanes[story.source], lanes[story.reaches]))
    room = (lanes[SERVER] if story.source == AGENT else right) - left - 4
    badge = f" {mark} {plain(story.badge)} "[: lanes[SERVER] - 5] if story.badge else ""
    if story.source == APPROVER:
        _put(out, left, f"│◀{'─' * (right - left - 2)}┤", colour)
    else:
        _put(out, left, f"├{'─' * (right - left - 2)}▶{'│' if entry.outcome == 'ok' else mark}", "")
    if story.label:
        _put(out, left + 2, f" {plain(story.label)[: max(room - 2, 1)]} ", "bold")
    if story.source != AGENT:
        _put(back, min(left + 2, width - len(badge)), badge, f"bold reverse {colour}")
        return out, back
    if entry.outcome != "ok":
        _put(out, right, mark, f"bold {colour}")
    # A held proposal goes on to the approver, but the answer comes from the server.
    answers_from = lanes[SERVER] if story.reaches == APPROVER else right
    _put(back, left, f"│◀{'─' * (answers_from - left - 2)}┤", colour)
    _put(back, left + 3, badge, f"bold reverse {colour}")
    if story.answer:
        _put(back, left + 3 + len(badge), f" {plain(story.answer)} "[: max(room - len(badge), 0)], colour)
    if story.reaches >= CRM:
        out[lanes[SERVER]] = ("┼", "")
    if story.reaches == CRM:
        back[lanes[SERVER]] = ("┼", colour)
    return out, back


def _empty(lanes: list[int], width: int) -> Cells:
    return [("│", "$foreground 35%") if column in lanes else (" ", "") for column in range(width)]


def _put(cells: Cells, start: int, text: str, style: str) -> None:
    text = text[: len(cells) - start]
    cells[start : start + len(text)] = [(character, style) for character in text]


def _content(cells: Cells) -> Content:
    return Content.assemble(
        *(("".join(char for char, _ in run), style) for style, run in groupby(cells, itemgetter(1)))
    )
