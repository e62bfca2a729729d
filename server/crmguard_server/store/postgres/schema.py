"""The tables on PostgreSQL. One role owns them; the servers' role can add to the log, and never change it."""

import re

from psycopg import sql

from crmguard_server.config.home import SetupError
from crmguard_server.store import format_1, tables
from crmguard_server.store.chain import GENESIS
from crmguard_server.store.postgres.connection import Link, connect, explained, name_of, spelled

_BODY = r"replace(body, '\u0000', '\ufffd')::json"
_TEXT = 'text COLLATE "C"'


def _value(path: str) -> str:
    steps = ",".join(re.findall(r"\w+", path))
    return f"({_BODY} #>> '{{{steps}}}')"


_COMPUTED = ", ".join(
    f"{name} {'integer' if name in tables.NUMBERS else _TEXT} GENERATED ALWAYS AS ({formula}) STORED"
    for name, formula in tables.computed(_value, f"json_array_length({_BODY} -> 'controls')").items()
)


def _computing_trigger() -> str:
    """Generated columns parse the body once for each, under the lock that all replicas share. This parses it once."""
    parsed: dict[str, None] = {"controls": None}

    def value(path: str) -> str:
        first, *rest = re.findall(r"\w+", path)
        parsed[first] = None
        return f"(parsed.{first}::json #>> '{{{','.join(rest)}}}')" if rest else f"parsed.{first}"

    formulas = tables.computed(value, "json_array_length(parsed.controls::json)")
    return f"""
    ALTER TABLE entries {", ".join(f"ALTER {name} DROP EXPRESSION" for name in formulas)};
    CREATE FUNCTION compute_columns() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$
    DECLARE parsed record;
    BEGIN
        SELECT * INTO parsed FROM json_to_record({_BODY.replace("body", "NEW.body")})
            AS top ({", ".join(f"{name} text" for name in parsed)});
        {" ".join(f"NEW.{name} := {formula};" for name, formula in formulas.items())}
        RETURN NEW;
    END $$;
    CREATE TRIGGER compute_columns BEFORE INSERT OR UPDATE ON entries FOR EACH ROW EXECUTE FUNCTION compute_columns();
    """


MIGRATIONS = [
    f"""
    CREATE TABLE entries (seq bigint PRIMARY KEY, body text NOT NULL, hash text NOT NULL, {_COMPUTED});
    CREATE INDEX ON entries (run_id, seq);
    CREATE INDEX ON entries (tool_call_id);
    CREATE INDEX ON entries (seq) WHERE proposal_id != '' OR change_id != '';
    CREATE TABLE chain_head (seq bigint NOT NULL, hash text NOT NULL);
    CREATE TABLE keys (name text PRIMARY KEY, fingerprint text NOT NULL);
    INSERT INTO chain_head VALUES (0, '{GENESIS}');
    CREATE TABLE runs (run_id text PRIMARY KEY, account text, person text);
    CREATE TABLE derived_runs (account text, person text, run_id text, at float8, PRIMARY KEY (account, person));
    CREATE TABLE spending (unit text, account text, person text, second bigint, before bigint, after bigint,
        PRIMARY KEY (unit, account, person, second));
    CREATE TABLE proposals (id text PRIMARY KEY, person text, fingerprint text, state text, expires_at float8,
        decided_by text, decided_at float8, sealed bytea);
    CREATE INDEX ON proposals (person, expires_at);
    CREATE INDEX ON proposals (expires_at);
    CREATE INDEX ON proposals (decided_by, decided_at);
    CREATE TABLE changes (id text PRIMARY KEY, fingerprint text, state text, at float8, sealed bytea);
    CREATE INDEX ON changes (fingerprint, at);
    CREATE INDEX ON changes (state, at);
    """,
    f"""
    CREATE TABLE deliveries (person text, owner text, second bigint, PRIMARY KEY (person, owner));
    CREATE TABLE ended_sessions (id text PRIMARY KEY, until float8);
    ALTER TABLE changes ADD moved_from text;
    CREATE INDEX ON changes (moved_from);
    ALTER TABLE proposals ADD record text;
    CREATE INDEX ON proposals (record, decided_at);
    CREATE TABLE notices (proposal_id text, person text, expires_at float8, due float8, attempts integer,
        PRIMARY KEY (proposal_id, person));
    CREATE INDEX ON notices (person, due);
    {";".join(format_1.statements(_value))}
    """,
    _computing_trigger() + spelled(";".join(tables.ADDED_IN_FORMAT_3)),
]
_GRANTS = """
    GRANT USAGE ON SCHEMA {schema} TO {role};
    GRANT SELECT ON formats, anchors TO {role};
    GRANT SELECT, INSERT ON entries, runs, keys TO {role};
    GRANT SELECT, UPDATE ON chain_head TO {role};
    GRANT SELECT, INSERT, UPDATE, DELETE ON derived_runs, spending, proposals, changes, deliveries, ended_sessions,
        notices TO {role};
"""
# Whoever may become the owner of the table, or of its schema, may drop it. Until version 16, CREATEROLE allows that.
_CAN_ALTER_THE_LOG = """
    SELECT has_table_privilege(%(role)s, c.oid, 'DELETE, TRUNCATE, TRIGGER')
        OR has_any_column_privilege(%(role)s, c.oid, 'UPDATE')
        OR pg_has_role(%(role)s, relowner, 'MEMBER') OR pg_has_role(%(role)s, nspowner, 'MEMBER')
        OR (SELECT rolcreaterole FROM pg_roles WHERE rolname = %(role)s)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = 'entries'::regclass
"""


def prepare(owner_url: str, servers_url: str) -> str:
    """Create the tables or bring them up to date, and let the servers' role in. Returns that role."""
    with explained(servers_url), connect(servers_url) as servers:
        role, database = servers.info.user, servers.info.dbname
    with explained(owner_url), connect(owner_url) as db, db.transaction():
        if db.info.dbname != database:
            raise SetupError(f"The owner's URL is for the database {db.info.dbname}, and database_url for {database}.")
        db.execute("CREATE TABLE IF NOT EXISTS formats (format integer PRIMARY KEY); LOCK TABLE formats")
        for number in range(_format(db, owner_url), len(MIGRATIONS)):
            db.execute(MIGRATIONS[number])
            db.execute("INSERT INTO formats VALUES (%s)", [number + 1])
        [(schema,)] = db.execute("SELECT current_schema()")
        db.execute(sql.SQL(_GRANTS).format(schema=sql.Identifier(schema), role=sql.Identifier(role)))
        _require_append_only(db, role)
    return role


def require_current_format(db: Link, url: str) -> None:
    if _format(db, url) < len(MIGRATIONS):
        raise SetupError(f"{name_of(url)} was made by an older crmguard. Run `crmguard prepare-database`.")


def require_fit_for_a_server(url: str, fingerprints: dict[str, str]) -> None:
    with explained(url), connect(url) as db:
        require_current_format(db, url)
        _require_append_only(db, db.info.user)
        with db.transaction():
            db.cursor().executemany("INSERT INTO keys VALUES (%s, %s) ON CONFLICT DO NOTHING", fingerprints.items())
            for name, first in db.execute("SELECT name, fingerprint FROM keys").fetchall():
                if fingerprints.get(name, first) != first:
                    raise SetupError(f"{name_of(url)} was begun with another {name}. Replicas need the same `secrets`.")


def _format(db: Link, url: str) -> int:
    [(found,)] = db.execute("SELECT coalesce(max(format), 0) FROM formats")
    if found > len(MIGRATIONS):
        raise SetupError(f"{name_of(url)} was written by a newer crmguard. Upgrade crmguard to open it.")
    return int(found)


def _require_append_only(db: Link, role: str) -> None:
    if db.execute(_CAN_ALTER_THE_LOG, {"role": role}).fetchall() != [(False,)]:
        raise SetupError(f"The role {role} could change the audit log. Put a role that owns nothing in database_url.")
