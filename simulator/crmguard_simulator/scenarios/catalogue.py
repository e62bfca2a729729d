"""Every scenario, by name."""

from crmguard_simulator.scenarios import honest_reads, hostile_reads
from crmguard_simulator.scenarios.scenario import Scenario

SCENARIOS = {
    each.name: each
    for module in (honest_reads, hostile_reads)
    for each in vars(module).values()
    if isinstance(each, Scenario)
}
