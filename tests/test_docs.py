import json
import re

import click
import pytest

from crmguard_server.commands.cli import crmguard
from crmguard_server.config.settings import Settings
from crmguard_simulator.weakened.servers import REAL
from tests.support import ROOT

REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def leaves(group, path="crmguard"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def test_the_reference_lists_exactly_the_commands_and_their_options():
    documented = {}
    for usage in re.findall(r"^\| `(crmguard .+?)` \|", REFERENCE, re.MULTILINE):
        options = set(re.findall(r"--[a-z0-9-]+", usage))
        documented[re.match(r"crmguard( [a-z][a-z-]*)+", usage)[0]] = options | (
            FILTERS if "FILTERS" in usage else set()
        )
    real = {
        path: {name for each in command.params for name in each.opts if name.startswith("--")} - {"--home", "--json"}
        for path, command in leaves(crmguard)
    }
    assert documented == real


FILTERS = {"--user", "--flow", "--tool", "--outcome", "--since", "--until"}


def test_the_reference_lists_exactly_the_tools():
    rows = []
    for server, blueprint in REAL.items():
        for tool in blueprint.tools:
            arguments = ", ".join(
                name + "?" * (not each.is_required()) for name, each in tool.input.model_fields.items()
            )
            scope = f"`{tool.scope}`" if tool.scope else "any"
            rows.append(f"| {server} | `{tool.name}({arguments})` | {', '.join(tool.flows)} | {scope} |")
    assert re.findall(r"^\| (?:read|write) \|.*", REFERENCE, re.MULTILINE) == rows


def test_the_reference_lists_exactly_the_settings():
    rows = [
        f"| `{name}` | `{json.dumps(each.default)}` | {each.description} |"
        for name, each in Settings.model_fields.items()
    ]
    assert REFERENCE.partition("| Setting | Default | |\n|---|---|---|\n")[2].partition("\n\n")[0].splitlines() == rows


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_source_file_that_a_page_names_exists(page):
    text = page.read_text(encoding="utf-8")
    sources = [path.as_posix() for part in ROOT.glob("*/crmguard_*") for path in part.rglob("*.py")]
    sources += [path.as_posix() for path in (*(ROOT / "tests").rglob("*.py"), *(ROOT / "docs").glob("*.py"))]
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for name in re.findall(r"`([\w/]+\.py)`", text):
        assert any(source.endswith(f"/{name}") for source in sources), name
