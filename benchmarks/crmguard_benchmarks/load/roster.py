"""All that a load generator needs to know, as one file: where to call, as whom, and which limits must hold."""

from pathlib import Path

from pydantic import BaseModel


class Member(BaseModel):
    flow: str
    person: str
    credentials: dict[str, str]
    """By server. They do not rotate, so any number of users and processes can share one."""
    deals: list[int]
    duplicates: list[tuple[int, int]] = []
    """For `chaos`: pairs of contacts that can be merged."""


class Roster(BaseModel):
    urls: dict[str, str]
    members: list[Member]
    crm_database: Path
    """The truth to check replies against. A worker on another machine needs a copy."""
    row_limit: int
    tasks_a_second: float = 1
    """For each user. 0 is as fast as it can."""
    scrapers_wait: float = 0
    """Seconds for which honest users are measured alone."""
    turns: list[int] = []
    """For `row-limit`: the member behind each of the honest tasks."""
