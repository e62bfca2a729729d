"""A student's folder: one file for each lesson, and `.lab` for their progress, logs and earlier versions."""

import hashlib
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crmguard_server.config.home import Home, SetupError, read_json, write_json
from crmguard_simulator.lab.course import HERE, LESSONS, Lesson


@dataclass(frozen=True)
class Workspace:
    path: Path

    @classmethod
    def find(cls, start: Path) -> Self:
        for folder in (start.resolve(), *start.resolve().parents):
            if (folder / ".lab" / "progress.json").exists():
                return cls(folder)
        raise SetupError("This is no lab workspace. Go into yours, or make one with `crmguard lab start DIR`.")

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
        for lesson in LESSONS.values():
            shutil.copyfile(HERE / "start" / lesson.file, self.path / lesson.file)
        write_json(self._progress, {})

    def replace(self, lesson: Lesson, content: str) -> Path | None:
        """Returns where the student's version was kept."""
        file, kept = self.path / lesson.file, None
        if file.exists():
            kept = self.path / "kept" / f"{file.stem}-{time.strftime('%H%M%S')}-{self._digest(lesson)[:6]}{file.suffix}"
            kept.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, kept)
        file.write_text(content, encoding="utf-8")
        return kept

    def record(self, lesson: Lesson, *, passed: bool) -> None:
        write_json(self._progress, read_json(self._progress) | {str(lesson.number): [passed, self._digest(lesson)]})

    def status(self, lesson: Lesson) -> str:
        passed, digest = read_json(self._progress).get(str(lesson.number), (None, None))
        if passed is None:
            return "not checked"
        return "edited since its check" if digest != self._digest(lesson) else "passed" if passed else "not yet"

    def _digest(self, lesson: Lesson) -> str:
        file = self.path / lesson.file
        return hashlib.sha256(file.read_bytes() if file.exists() else b"").hexdigest()
