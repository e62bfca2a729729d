"""The servers' state on PostgreSQL, which the setting `database_url` chooses."""

from importlib.util import find_spec

from crmguard_server.config.home import SetupError

if find_spec("psycopg") is None:
    raise SetupError(
        "database_url needs the PostgreSQL driver. Install again with the extra `postgres`, "
        "or run: pip install 'psycopg[binary]'"
    )
