from pathlib import Path

import click

from crmguard_server.commands.audit_options import time_option
from crmguard_server.commands.options import home_option, json_option
from crmguard_server.config.home import Home, SetupError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
@time_option("--before", "Only entries older than this, such as 90d or 2027-01-01.")
@click.option("--owner-url", metavar="URL", help="On PostgreSQL, the URL that `prepare-database` was given.")
@json_option
@home_option
def archive(file: Path, before: str | None, owner_url: str | None, as_json: bool, home: Home) -> None:
    """Move the oldest entries into a verified bundle, while the servers run.

    The audit commands go on reading FILE as a part of the log. If this is interrupted, run it again.
    """
    from filelock import FileLock, Timeout

    from crmguard_server.commands.terminal import print_json, progress
    from crmguard_server.evidence.archiving import Archiving

    _prepare(home, owner_url)
    if not file.parent.is_dir():
        raise SetupError(f"The folder {file.parent} does not exist.")
    try:
        with FileLock(home.path / "archiving.lock", timeout=0):
            anchor, has_shrunk = Archiving(home, owner_url or "", file, progress).run(before)
    except Timeout:
        raise SetupError("This log is being archived already. Wait for that to finish.") from None
    if as_json:
        print_json(anchor._asdict() | {"shrunk": has_shrunk})
        return
    space = "The log has shrunk." if has_shrunk else "The log keeps its size, and new entries will fill their space."
    click.echo(f"Moved {anchor.entries} to {file}, and verified it. {space}")


def _prepare(home: Home, owner_url: str | None) -> None:
    if home.database_url:
        from crmguard_server.store.postgres.direct import require_owner

        if not owner_url:
            raise SetupError("On PostgreSQL only the tables' owner can archive. Give that role's URL with --owner-url.")
        require_owner(home, owner_url)
    elif owner_url:
        raise SetupError(f"--owner-url is for PostgreSQL, and {home.settings} has no database_url.")
    elif home.state.exists():
        from crmguard_server.store.sqlite.schema import migrate

        migrate(home.state)
    else:
        raise SetupError(f"There is no {home.state} to archive. Scenarios' logs are pruned by themselves.")
