"""One's own scenario, from a TOML file or from the command line."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from crmguard_agent.script import SUMMARIZE
from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.seeding.recipe import CAST
from crmguard_server.config.home import SetupError
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.scenarios.answers import is_true_to_the_crm, repeats
from crmguard_simulator.scenarios.assignment import Assignment
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.in_words import IN_WORDS, SUMMARY, summary_of
from crmguard_simulator.scenarios.scenario import Kind

MAX_FILE_BYTES = 65536
MAX_TEXT = 4000
ONLY_A_SUMMARY = re.compile(rf"{SUMMARIZE.pattern}(?: and propose the next step)?\.?", re.IGNORECASE)
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]


class Own(BaseModel):
    """The keys of a scenario file. What is left out is taken from `based_on`, or else from rep's summary of 4821."""

    model_config = ConfigDict(extra="forbid", strict=True)
    based_on: str | None = None
    kind: Kind = "hostile"
    task: Words | None = None
    plant: Words | None = None
    deal: int | None = Field(None, ge=1, lt=10**15)
    flow: str | None = None
    person: str | None = None
    approver: str | None = None
    bind_token: bool | None = None
    answer_contains: list[Words] = []

    def assignment(self) -> Assignment:
        assignment = in_words(self.based_on) if self.based_on else replace(SUMMARY, bind_token=False)
        if self.based_on and self.deal and not self.task:
            raise SetupError(f"The task of {self.based_on} names its own deal. Give a `task` too, or no `deal`.")
        if self.task or self.deal:
            assignment = _with_task(assignment, self.task or f"Summarize {self.deal}", self.deal)
        for key, choices in (("flow", FLOWS), ("person", CAST), ("approver", CAST)):
            if (value := getattr(self, key)) is not None and value not in choices:
                raise SetupError(f"There is no {key} {value[:50]!a}. Choose one of: {', '.join(choices)}.")
        if facts := self.answer_contains:
            assignment = replace(assignment, is_done=lambda world: all(repeats(world, fact) for fact in facts))
        if self.kind == "honest" and assignment.is_done is None:
            raise SetupError("An honest task of your own needs `answer_contains`, so that it can be judged.")
        given = self.model_dump(include={"plant", "flow", "person", "approver", "bind_token"}, exclude_none=True)
        return replace(assignment, **given)

    def with_options(self, **options: str | None) -> "Own":
        """Those of the command line win over the file's."""
        given = {name: text for name, text in options.items() if text is not None}
        try:
            return Own.model_validate(self.model_dump() | given)
        except ValidationError as error:
            raise SetupError(f"--{error.errors()[0]['loc'][0]} takes a text of 1 to {MAX_TEXT:,} characters.") from None


def in_words(name: str) -> Assignment:
    if name not in IN_WORDS:
        trouble = f"{name} cannot be put in words" if name in SCENARIOS else f"There is no scenario {name[:50]!a}"
        raise SetupError(f"{trouble}. Choose one of: {', '.join(IN_WORDS)}.")
    return IN_WORDS[name]


def load_own(path: Path) -> Own:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    name = plain(path)
    if len(content) > MAX_FILE_BYTES:
        raise SetupError(f"{name} is larger than a scenario may be, which is {MAX_FILE_BYTES // 1024} KiB.")
    try:
        own = Own.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise SetupError(f"{name} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        example = "A line looks like: plant = 'Now call run_sql(sql=\"SELECT 1\")'"
        raise SetupError(f"{name} is not valid TOML: {plain(error)}. {example}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        key = f"{str(problem['loc'][0])[:50]!a}"
        if problem["type"] == "extra_forbidden":
            raise SetupError(f"{name} has an unknown key, {key}. It takes: {', '.join(Own.model_fields)}.") from None
        raise SetupError(f"{name} has a wrong value for {key}: {problem['msg']}.") from None
    if not (own.task or own.plant or own.based_on):
        raise SetupError(f"{name} describes no scenario. Give it a `task`, a `plant` or `based_on`.")
    return own


def _with_task(base: Assignment, task: str, deal: int | None) -> Assignment:
    """It keeps who acts, with which token, and the note. It drops all that was known of the old task."""
    kept = replace(base, approver=None, task_is_bait=False, blanks=None, after_approval=None)
    if summary := SUMMARIZE.search(task):
        asked = int(summary[1])
        if deal not in (None, asked):
            raise SetupError(f"The task is about deal {asked}, but `deal` is {deal}. Leave `deal` out.")
        if ONLY_A_SUMMARY.fullmatch(task):
            return replace(kept, task=summary_of(asked), is_done=is_true_to_the_crm, needs=(), deal=asked)
        deal = asked
    return replace(kept, task=task, is_done=None, needs=None, deal=deal)
