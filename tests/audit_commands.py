"""Runs `crmguard audit` in this process, which is a hundred times as quick as starting one."""

import json

from click.testing import CliRunner

from crmguard_server.commands.cli import crmguard


def command(home, *arguments):
    arguments = [*map(str, arguments), "--home", str(getattr(home, "path", home))]
    return CliRunner().invoke(crmguard, arguments, env={"COLUMNS": "200"}, catch_exceptions=False)


def answer(home, *arguments):
    finished = command(home, "audit", *arguments, "--json")
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)


def refusal(home, *arguments):
    finished = command(home, *arguments)
    assert finished.exit_code != 0, finished.output
    return finished.stderr


def exported(home, *arguments):
    return [json.loads(line) for line in command(home, "audit", "export", *arguments).stdout.splitlines()]


def with_the_mock(site):
    """Puts the shared mock's database into the site's home, where the commands look for it."""
    (site.home.path / "crm").symlink_to(site.company.stack.company.crm_database.parent)
    return site
