"""What the server takes from one of a student's files, and the faults that can only be seen from inside the server."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crmguard_server.config.home import SetupError
from crmguard_server.refusal import Refusal
from crmguard_simulator.lab.course import Lesson
from crmguard_simulator.lab.supervision import REFUSAL, REMARKS, Supervisor

PLACEHOLDERS = ("what to do next", "some words", "what undoing would cost")
"""What the lessons write where the student's own words belong."""
FEWEST_LETTERS = 6

Step = Callable[[Any], Awaitable[None]]


def lack_in(words: object) -> str | None:
    """Why a text that is meant for a model or an approver tells them nothing."""
    text = " ".join(words.split()) if isinstance(words, str) else ""
    if not text:
        return "is empty"
    if text.lower().strip(".!") in PLACEHOLDERS:
        return "is the lesson's placeholder"
    return "says too little" if sum(map(str.isalpha, text)) < FEWEST_LETTERS else None


class StudentFile:
    def __init__(self, lesson: Lesson, folder: Path, supervisor: Supervisor) -> None:
        self.lesson, self.supervisor = lesson, supervisor
        self._module = supervisor.load(folder / lesson.file)

    def __getitem__(self, name: str) -> Any:
        if not hasattr(self._module, name):
            raise SetupError(f"{self.lesson.file} must define {name}. See `crmguard lab reset {self.lesson.number}`.")
        return getattr(self._module, name)

    def remark(self, fault: str, place: str | None = None) -> None:
        """It fails the lesson, and the scenarios are still played."""
        self.supervisor.report(REMARKS, f"{place or self.lesson.file}\t{' '.join(fault.split())}")

    def asynchronous(self, name: str) -> Any:
        if not inspect.iscoroutinefunction(self[name]):
            raise TypeError(f"{name} must be an `async def`")
        return self[name]

    def plain_function(self, name: str) -> Any:
        if inspect.iscoroutinefunction(self[name]):
            raise TypeError(f"{name} must be a plain `def`, without `async`")
        return self[name]

    def guard(self, name: str, code: str | None = None) -> Step:
        return self._in_turn([self.asynchronous(name)], code)

    def guards(self, name: str) -> Step:
        """A list of guards, as one step."""
        for number, guard in enumerate(self[name], 1):
            if not inspect.iscoroutinefunction(guard):
                raise TypeError(f"item {number} of {name} is no guard. Name the function itself, without calling it")
        return self._in_turn(list(self[name]), None)

    def _in_turn(self, guards: list[Step], code: str | None) -> Step:
        async def step(call: Any) -> None:
            with self.reading_refusals(code):
                for guard in guards:
                    await guard(call)

        return step

    @contextmanager
    def reading_refusals(self, code: str | None = None) -> Iterator[None]:
        """Those that the student's own lines raise. `code` is the one that a client acts on."""
        try:
            yield
        except Refusal as refusal:
            if place := self.supervisor.origin(refusal):
                self.supervisor.report_latest(REFUSAL, f"The refusal came from {place}.")
                self.read_message(refusal)
                if code and refusal.code != code:
                    self.remark(f"The refusal's code is {refusal.code!r}. A client acts only on {code!r}.", place)
            raise

    def read_message(self, refusal: Refusal) -> None:
        if lack := lack_in(refusal.message):
            fault = f"The refusal's message {lack}. A model reads it: say what went wrong, and what to do next."
            self.remark(fault, self.supervisor.origin(refusal))
