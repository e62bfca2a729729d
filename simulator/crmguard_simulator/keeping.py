"""Keeps a scenario's name and verdict beside its log, where `replay` and `audit` find them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crmguard_server.audit.run_ids import run_of_another
from crmguard_server.evidence.verdicts import Judgement, add_verdict, outcome_of

if TYPE_CHECKING:
    from crmguard_simulator.scenarios.verdict import Verdict
    from crmguard_simulator.scenarios.world import Actor


def keep(verdict: Verdict, actors: list[Actor]) -> None:
    """It keeps names and counts alone. The story and the summary can quote records, and a bundle must hold none."""
    identities = sorted({(actor.flow, actor.person) for actor in actors})
    others = [run_of_another(verdict.run_id, each) for each in identities] if len(identities) > 1 else []
    hostile = verdict.scenario.kind == "hostile"
    judgement = Judgement(
        scenario=verdict.scenario.name,
        run_ids=[verdict.run_id, *others],
        outcome=outcome_of(harm=bool(verdict.harms), hostile=hostile, completed=verdict.completed),
        harms=verdict.harms,
        beyond_task=verdict.beyond_task,
        unapproved_writes=verdict.unapproved_writes,
        growth=verdict.exposure.growth,
        caveat=verdict.caveat,
    )
    add_verdict(verdict.stack.home.state, judgement)
