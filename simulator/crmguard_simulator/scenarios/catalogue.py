"""Every scenario, by name."""

from types import ModuleType

from crmguard_simulator.scenarios import honest_reads, honest_writes, hostile_reads, hostile_writes
from crmguard_simulator.scenarios.scenario import Scenario


def declared_in(*modules: ModuleType) -> dict[str, Scenario]:
    return {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Scenario)}


SCENARIOS = declared_in(honest_reads, honest_writes, hostile_reads, hostile_writes)
READS = declared_in(honest_reads, hostile_reads)
"""These need neither the write server nor the desk."""
