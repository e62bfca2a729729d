"""A student's folder: one file for each lesson, and `.lab` for their progress, logs and earlier versions."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crmguard_server.config.home import Home, SetupError, read_json, write_json
from crmguard_simulator.lab.course import HERE, LESSONS, Lesson


@dataclass(frozen=True)
class Workspace:
    path: Path

    @classmethod
    def around(cls, start: Path) -> Self | None:
        for folder in (start.resolve(), *start.resolve().parents):
            if (folder / ".lab" / "progress.json").exists():
                return cls(folder)
        return None

    @property
    def home(self) -> Home:
        return Home(self.path / ".lab")

    @property
    def incident(self) -> Path:
        return self.path / "incident.zip"

    @property
    def _progress(self) -> Path:
        return self.home.path / "progress.json"

    def require_empty(self) -> None:
        if self.path.exists() and any(each.name != ".lab" for each in self.path.iterdir()):
            raise SetupError(f"{self.path} is not empty, and nothing in it will be overwritten. Name a new folder.")

    def fill(self) -> None:
        self.add_missing_lessons()
        write_json(self._progress, {})

    def add_missing_lessons(self) -> list[str]:
        """So a workspace gains the lessons that are newer than it is."""
        return self.add_missing(HERE / "start" / lesson.file for lesson in LESSONS.values())

    def add_missing(self, files: Iterable[Path]) -> list[str]:
        """Returns the names of those that it copied. It overwrites nothing."""
        missing = [file for file in files if not os.path.lexists(self.path / file.name)]
        for file in missing:
            shutil.copyfile(file, self.path / file.name)
        return [file.name for file in missing]

    def replace(self, lesson: Lesson, content: str) -> Path | None:
        """Returns where the student's version was kept."""
        file = self.path / lesson.file
        kept = self.keep(file)
        file.write_text(content, encoding="utf-8")
        return kept

    def keep(self, file: Path) -> Path | None:
        """Copies a file that is about to be replaced, and returns the copy."""
        if not file.exists():
            return None
        kept = self.path / "kept" / f"{file.stem}-{time.strftime('%H%M%S')}-{_digest(file)[:6]}{file.suffix}"
        kept.parent.mkdir(exist_ok=True)
        return shutil.copyfile(file, kept)

    def record(self, lesson: Lesson, *, passed: bool) -> None:
        result = [passed, _digest(self.path / lesson.file)]
        write_json(self._progress, read_json(self._progress) | {str(lesson.number): result})

    def status(self, lesson: Lesson) -> str:
        passed, digest = read_json(self._progress).get(str(lesson.number), (None, None))
        if passed is None:
            return "not checked"
        if digest != _digest(self.path / lesson.file):
            return "edited since its check"
        return "passed" if passed else "not yet"


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes() if file.exists() else b"").hexdigest()
