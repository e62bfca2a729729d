"""The options that the audit commands share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home
from crmguard_server.evidence.filters import Filters

if TYPE_CHECKING:
    from crmguard_server.evidence.log_sources import LogSources

LOG_HELP = "A log, a bundle or a home to read, in place of --home. Give it again for more."
LogPath = click.Path(exists=True, path_type=Path)


def moment(text: str | None) -> str | None:
    """A time in the log's own form, from `7d`, `12h`, `30m`, or an ISO date or time, which is UTC unless it says."""
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"([0-9]{1,5})([dhm])", text):
            when = datetime.now(UTC) - timedelta(minutes=int(ago[1]) * {"d": 1440, "h": 60, "m": 1}[ago[2]])
        else:
            when = datetime.fromisoformat(text)
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC).isoformat(timespec="milliseconds")[:23] + "Z"
    except (ValueError, OverflowError):
        raise click.BadParameter("use 7d, 12h, 30m, 2027-01-31 or 2027-01-31T14:00") from None


def time_option(name: str, help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, metavar="TIME", callback=lambda _, __, text: moment(text), help=help_text)


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--log", "logs", type=LogPath, multiple=True, help=LOG_HELP)
    @json_option
    @home_option
    @wraps(command)
    def with_sources(logs: tuple[Path, ...], home: Home, **others: Any) -> None:
        from crmguard_server.evidence.log_sources import LogSources

        first, *more = (*others.pop("source", ()), *logs) or (home.path,)
        with LogSources.chosen(first, home, more) as sources:
            command(sources, **others)

    return with_sources


def chosen_home() -> Home:
    home: Home = click.get_current_context().params["home"]
    return home


def warn_of_gaps(sources: "LogSources", since: str | None = None) -> bool:
    """Returns whether there are any. Every answer that could be wrong for want of an archive says so."""
    from crmguard_server.commands.terminal import warn
    from crmguard_server.evidence.coverage import gaps

    found = [f"{sources.name_of(log)} is not whole. {gap}" for log in sources.logs() for gap in gaps(log, since)]
    for gap in found:
        warn(gap)
    return bool(found)


def warn_of_idle_filters(sources: "LogSources", filters: Filters) -> None:
    """A misspelt login must not pass for somebody who received nothing."""
    from crmguard_server.commands.terminal import warn

    for name in ("user", "flow", "tool"):
        if value := getattr(filters, name):
            alone = Filters(since=filters.since, **{name: value})
            if not any(log.latest_runs(alone, 1) for log in sources.logs()):
                warn(f"No entry at all fits --{name} {value}. Check its spelling, and its case.")


def filtered(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--user", metavar="LOGIN", help="Only what was done for this person.")
    @click.option("--flow", help="Only what this flow's account did.")
    @click.option("--tool", help="Only calls of this tool.")
    @click.option("--outcome", type=click.Choice(["ok", "refused", "failed"]))
    @time_option("--since", "Such as 7d or 2027-01-31.")
    @time_option("--until", "Up to, and not including.")
    @wraps(command)
    def with_filters(*arguments: Any, **others: Any) -> None:
        names = ("user", "flow", "tool", "outcome", "since", "until")
        command(*arguments, filters=Filters(**{name: others.pop(name) for name in names}), **others)

    return with_filters


limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, help="Rows to show."
)
