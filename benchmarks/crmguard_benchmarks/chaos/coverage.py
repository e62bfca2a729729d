"""Which kinds of gated write and of decision a run has had. Its checks prove nothing of a kind that is missing."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from crmguard_benchmarks.chaos.accounts import Write
from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_mockcrm.schema import OperationClass

DECISIONS = ("approve", "reject", "withdraw")


def gated_writes(writes: Sequence[Write]) -> dict[str, int]:
    made = Counter(write.gated_as for write in writes)
    return {name: made[name] for name in get_args(OperationClass)}


def decisions(attempts: Sequence[Attempt]) -> dict[str, int]:
    """Those that the desk confirmed to the approver."""
    confirmed = Counter(call.tool for call in attempts if not call.code)
    return {name: confirmed[name] for name in DECISIONS}


def missing(writes: Sequence[Write], attempts: Sequence[Attempt]) -> list[str]:
    return [name for name, count in (gated_writes(writes) | decisions(attempts)).items() if not count]
