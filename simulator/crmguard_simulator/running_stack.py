"""What a stack leaves in its home while it is up, so that a host's stdio server can be built like the stack's own."""

import importlib.util
import os
from dataclasses import dataclass, field
from pathlib import Path

import click

from crmguard_server.config.home import Home, read_json
from crmguard_simulator.controls import CONTROLS, HARDENED, in_order


@dataclass(frozen=True)
class Weakening:
    without: frozenset[str] = HARDENED
    admin_key: str | None = field(default=None, repr=False)


def admin_key_file(home: Home) -> Path:
    """It exists only while a stack without `identity` is up."""
    return home.secrets_file("admin-key")


def weakening_of(home: Home) -> Weakening:
    """With no stack up, nothing is weakened."""
    try:
        without = frozenset(read_json(home.stack).get("without", ()))
        admin_key = read_json(admin_key_file(home))["key"] if "identity" in without else None
    except FileNotFoundError:
        return Weakening()
    return Weakening(without, admin_key)


def warn_of_weakening(without: frozenset[str]) -> None:
    for control in in_order(without):
        click.secho(f"WEAKENED, without {control}: {CONTROLS[control]}.", fg="red", err=True)


def variables_to_load(integration: str) -> dict[str, str]:
    """What another process needs in order to load this integration, whatever folder it starts in."""
    if integration == "sales":
        return {}
    folders = [Path(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    if found := importlib.util.find_spec(integration.partition(":")[0].partition(".")[0]):
        folders += [Path(place).parent for place in found.submodule_search_locations or [found.origin or "."]]
    search_path = os.pathsep.join(dict.fromkeys(str(folder.resolve()) for folder in folders))
    return {"CRMGUARD_INTEGRATION": integration, "PYTHONPATH": search_path}
