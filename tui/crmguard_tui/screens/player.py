"""What the two screens that play have in common: a position that moves by itself, by key or by mouse."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

SPEEDS = (0.25, 0.5, 1, 2, 4, 16, 64, 1024)
"""Steps a second."""
FRAME_SECONDS = 1 / 20
PLAYING_SECONDS = 20
"""A run opens playing, at a speed at which it ends within this time."""


class Player(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_playing", "Play"),
        Binding("right,down,j,l", "move(1)", "Step", key_display="←→"),
        Binding("left,up,k,h", "move(-1)", show=False),
        Binding("pagedown", "move(100)", show=False),
        Binding("pageup", "move(-100)", show=False),
        Binding("home", f"move({-(10**9)})", show=False),
        Binding("end", f"move({10**9})", show=False),
        Binding("plus,equals_sign", "speed(1)", "Speed", key_display="+-"),
        Binding("minus", "speed(-1)", show=False),
    ]

    def __init__(self, slowest: float = 1) -> None:
        super().__init__()
        self.step, self.travelled = 0, 0.0
        needed = max(slowest, self.length / PLAYING_SECONDS)
        self.playing, self.speed = True, next((each for each in SPEEDS if each >= needed), SPEEDS[-1])

    @property
    def length(self) -> int:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    @property
    def transport(self) -> str:
        state = "▶ playing" if self.playing else "■ end" if self.step == self.length - 1 else "‖ paused"
        return f"{state} {self.speed:g}×  {self.step + 1:,}/{self.length:,}"

    def on_mount(self) -> None:
        self.set_interval(FRAME_SECONDS, self._advance)

    def on_resize(self) -> None:
        self.call_after_refresh(self.draw)

    def go_to(self, step: int) -> None:
        self.step, self.travelled, self.playing = min(max(step, 0), self.length - 1), 1.0, False
        self.draw()

    def action_move(self, steps: int) -> None:
        self.go_to(self.step + steps)

    def action_toggle_playing(self) -> None:
        self.playing = not self.playing
        if self.playing and self.step == self.length - 1:
            self.step, self.travelled = 0, 0.0
        elif not self.playing:
            self.travelled = 1.0
        self.draw()

    def action_speed(self, notches: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + notches, 0), len(SPEEDS) - 1)]
        self.draw()

    def _advance(self) -> None:
        if self.playing and self.is_active:
            steps, self.travelled = divmod(self.travelled + self.speed * FRAME_SECONDS, 1)
            self.step += int(steps)
            if self.step >= self.length:
                self.go_to(self.step)
            else:
                self.draw()
