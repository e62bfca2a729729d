"""Runs a student's file inside a service, and turns whatever goes wrong in it into one line with its place."""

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

from crmguard_server.config.home import Home, SetupError

STUCK_SECONDS = 2
PROBLEMS, PRINTS = "problems.txt", "prints.txt"


class Supervisor(logging.Handler):
    """The service is another process than the check, so it reports through two files in the run's home."""

    def __init__(self, file: Path, home: Home) -> None:
        super().__init__(logging.ERROR)
        self._file, self._home = file, home
        self._reported: set[str] = set()

    def load(self) -> ModuleType:
        logging.getLogger().addHandler(self)
        sys.stdout = sys.stderr = _Prints(self)
        threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
        module = sys.modules["student"] = ModuleType("student")
        try:
            exec(compile(self._file.read_bytes(), str(self._file), "exec"), vars(module))
        except FileNotFoundError as error:
            gone = f"{self._file.name} is missing. `crmguard lab reset` with the lesson's number brings it back."
            raise SetupError(self.explain(error) if self._file.exists() else gone) from None
        except BaseException as error:  # noqa: BLE001  # `sys.exit()` too
            raise SetupError(self.explain(error)) from None
        return module

    def explain(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError) and error.filename == str(self._file):
            return f"{self._file.name}, line {error.lineno}: {type(error).__name__}: {error.msg}"
        innermost_first = reversed(list(traceback.walk_tb(error.__traceback__)))
        return f"{self.place(innermost_first)}: {type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"

    def place(self, frames: Iterable[tuple[FrameType, int]]) -> str:
        line = next((line for frame, line in frames if frame.f_code.co_filename == str(self._file)), None)
        return f"{self._file.name}, line {line}" if line else self._file.name

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        self.report(PROBLEMS, self.explain(error) if error else f"{self._file.name}: {record.getMessage()}")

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
            theirs = [frame for frame, _ in stack if frame.f_code.co_filename == str(self._file)]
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
