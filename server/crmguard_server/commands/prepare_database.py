import click

from crmguard_server.commands.options import home_option
from crmguard_server.config.home import Home, SetupError


@click.command("prepare-database")
@click.argument("owner_url")
@home_option
def prepare_database(owner_url: str, home: Home) -> None:
    """Create or upgrade the tables on PostgreSQL.

    OWNER_URL names the role that will own them; its password can come from PGPASSWORD. The role in the setting
    database_url is given what the servers need, and no right to change or delete the log.
    """
    if not home.database_url:
        raise SetupError(f"Set database_url first, in {home.settings} or as CRMGUARD_DATABASE_URL.")
    from crmguard_server.store.postgres.schema import prepare

    role = prepare(owner_url, home.database_url)
    click.echo(f"The database is ready. The role {role} can add to the audit log, and cannot change it.")
