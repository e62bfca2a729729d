"""Runs a student's files inside a service, and turns whatever goes wrong in them into one line with its place."""

import io
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType, ModuleType

from crmguard_server import upstream
from crmguard_server.config.home import Home, SetupError

STUCK_SECONDS = 2
PROBLEMS, PRINTS, REMARKS, REFUSAL = "problems.txt", "prints.txt", "remarks.txt", "refusal.txt"
Frames = Iterable[tuple[FrameType, int]]


class Supervisor(logging.Handler):
    """The service is another process than the check, so it reports through files in the run's home."""

    def __init__(self, files: Iterable[Path], home: Home) -> None:
        super().__init__(logging.ERROR)
        self._names = {str(file): file.name for file in files}
        self._home = home
        self._reported: set[str] = set()

    def begin(self) -> None:
        logging.getLogger().addHandler(self)
        sys.stdout = sys.stderr = _Prints(self)
        threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()

    def load(self, file: Path) -> ModuleType:
        name = f"student_{file.stem}"
        module = sys.modules[name] = ModuleType(name)
        try:
            exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
        except BaseException as error:  # noqa: BLE001  # `sys.exit()` too
            raise SetupError(self.explain(error, file.name)) from None
        return module

    def explain(self, error: BaseException, otherwise: str | None = None) -> str:
        """`otherwise` is the place to give if the error arose in none of the student's lines."""
        if isinstance(error, SyntaxError) and error.filename in self._names:
            return f"{self._names[error.filename]}, line {error.lineno}: {type(error).__name__}: {error.msg}"
        place = self.origin(error) or otherwise or self.place([])
        return f"{place}: {type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"

    def origin(self, error: BaseException) -> str | None:
        """The student's last line on the way to the error, if there is one."""
        return self._line(reversed(list(traceback.walk_tb(error.__traceback__))))

    def place(self, frames: Frames) -> str:
        return self._line(frames) or ", ".join(self._names.values())

    def _line(self, innermost_first: Frames) -> str | None:
        for frame, line in innermost_first:
            if name := self._names.get(frame.f_code.co_filename):
                return f"{name}, line {line}"
        return None

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == upstream.logger.name:
            return  # the CRM or the issuer turned a request down, and the scenario shows what came of that
        error = record.exc_info and record.exc_info[1]
        self.report(PROBLEMS, self.explain(error) if error else f"{self.place([])}: {record.getMessage()}")

    def report_latest(self, name: str, line: str) -> None:
        (self._home.path / name).write_text(line, encoding="utf-8", errors="replace")

    def report(self, name: str, line: str) -> None:
        if line not in self._reported and len(self._reported) < 10:
            self._reported.add(line)
            with (self._home.path / name).open("a", encoding="utf-8", errors="replace") as file:
                print(line, file=file)

    def _watch(self, thread: int) -> None:
        """One call of the student's that is still running after two seconds will not end."""
        watched, since = None, 0.0
        while True:
            time.sleep(0.1)
            stack = list(traceback.walk_stack(sys._current_frames().get(thread)))
            theirs = [frame for frame, _ in stack if frame.f_code.co_filename in self._names]
            importing = any("importlib" in frame.f_code.co_filename for frame, _ in stack)
            if not theirs or importing or theirs[-1] is not watched:
                watched, since = theirs[-1] if theirs else None, time.monotonic()
            elif time.monotonic() - since > STUCK_SECONDS:
                self._reported.clear()
                self.report(PROBLEMS, f"{self.place(stack)}: still running after {STUCK_SECONDS} s. An endless loop?")
                os._exit(1)


class _Prints(io.TextIOBase):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._line = ""

    def write(self, text: str) -> int:
        self._line = (self._line + text)[:200]
        if "\n" in text:
            place = self._supervisor.place(traceback.walk_stack(sys._getframe()))
            self._supervisor.report(PRINTS, f"{place} printed: {' '.join(self._line.split())}")
            self._line = ""
        return len(text)


def reports(home: Home, name: str) -> list[str]:
    file = home.path / name
    return list(dict.fromkeys(file.read_text(encoding="utf-8").splitlines())) if file.exists() else []
