import click
import pytest
from click.testing import CliRunner

from crmguard_server.commands import cli
from crmguard_server.commands.overview import LINES

GROUPS = [name for name in cli.installed_commands() if isinstance(cli.load_command(name), click.Group)]


def help_of(*command):
    return CliRunner().invoke(cli.crmguard, [*command, "--help"], prog_name="crmguard", terminal_width=78).output


def listed_under(heading, text):
    section = text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in section.splitlines()]


def test_every_command_is_listed_once_on_one_line_under_its_audience():
    see, teach, use = (listed_under(heading, help_of()) for heading in ("See it", "Teach with it", "Use it"))
    assert (see[0], teach[0], use[0]) == ("demo", "lab", "init")
    assert sorted(see + teach + use) == sorted(cli.installed_commands())


def test_no_line_is_for_a_command_that_does_not_exist():
    assert LINES.keys() <= cli.installed_commands().keys()


@pytest.mark.parametrize("command", [[], *([name] for name in GROUPS)], ids=" ".join)
def test_no_line_is_cut_off_at_80_columns(command):
    lines = help_of(*command).splitlines()
    assert len(lines) > 8
    assert [line for line in lines[1:] if line.endswith("...") or len(line) > 80] == []


@click.command()
def added():
    """Do something that an adopter needs, and that takes a good deal more than one line to say. Then stop."""


def test_a_command_without_a_line_is_listed_for_users_with_its_whole_first_sentence(monkeypatch):
    monkeypatch.setitem(cli.installed_commands(), "added", f"{__name__}:added")
    section = " ".join(help_of().partition("Use it:")[2].split())
    assert "added Do something that an adopter needs, and that takes a good deal more than one line to say." in section
    assert "Then stop" not in section
