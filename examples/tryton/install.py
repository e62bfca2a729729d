"""Installs Tryton and oidc-provider into a folder that git ignores, and makes an empty Tryton database there."""

import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import click
from filelock import FileLock

HERE = Path(__file__).resolve().parent
LOCAL = HERE / ".local"
INSTALLED = LOCAL / "installed"
TRYTON_PROGRAMS = INSTALLED / "tryton" / "bin"
DATABASE = "crm"
EMPTY_DATABASE = INSTALLED / f"{DATABASE}.sqlite"
OLDEST_NODE = 22


def install() -> None:
    """Does nothing if these versions are installed. An installation that was interrupted starts again."""
    _check_node()
    wanted = (HERE / "requirements.txt").read_text() + (HERE / "package.json").read_text()
    finished = INSTALLED / "versions.txt"
    LOCAL.mkdir(exist_ok=True)
    with FileLock(LOCAL / "install.lock"):
        if finished.exists() and finished.read_text() == wanted:
            return
        click.echo(f"Installing Tryton and oidc-provider into {INSTALLED}. This takes about a minute, once.")
        shutil.rmtree(INSTALLED, ignore_errors=True)
        INSTALLED.mkdir()
        run(sys.executable, "-m", "venv", INSTALLED / "tryton")
        run(TRYTON_PROGRAMS / "python", "-m", "pip", "install", "--requirement", HERE / "requirements.txt")
        shutil.copy(HERE / "package.json", INSTALLED)
        run("npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--prefix", INSTALLED)
        _make_database()
        finished.write_text(wanted)


def tryton_settings(folder: Path) -> dict[str, str]:
    """The variables that make Tryton keep its database in this folder."""
    return {"TRYTOND_DATABASE__URI": "sqlite://", "TRYTOND_DATABASE__PATH": str(folder)}


def environment(variables: dict[str, str]) -> dict[str, str]:
    """Settings that the shell holds for another Tryton or another crmguard must not reach this example's."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TRYTON", "CRMGUARD_"))}
    return inherited | variables


def run(*command: str | Path, variables: dict[str, str] | None = None) -> str:
    """Returns what the program printed."""
    done = subprocess.run(command, env=environment(variables or {}), capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"`{' '.join(map(str, command))}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def _check_node() -> None:
    found = shutil.which("node") and shutil.which("npm")
    if not found or int(run("node", "--print", "parseInt(process.versions.node)")) < OLDEST_NODE:
        raise click.ClickException(f"oidc-provider needs Node {OLDEST_NODE} or later, and npm, on the PATH.")


def _make_database() -> None:
    """Nobody is told the administrator's password. The seeding gives that account a key instead."""
    password = INSTALLED / "password"
    password.touch(0o600)
    password.write_text(secrets.token_urlsafe())
    EMPTY_DATABASE.touch()
    options = ["--database", DATABASE, "--email", "admin@example.com", "--update", "sale_opportunity"]
    variables = tryton_settings(INSTALLED) | {"TRYTONPASSFILE": str(password)}
    run(TRYTON_PROGRAMS / "trytond-admin", *options, "--activate-dependencies", variables=variables)
    password.unlink()
