"""What a data set is made from, and the people and the deal that every one contains."""

from dataclasses import dataclass
from datetime import date

MIN_DEALS, MAX_DEALS = 100, 10_000_000
LOCALES = ("pl_PL", "en_US")
FEATURED_DEAL = 4821

# login: role, visibility. All but the outsider share the first team, so that a flow's team ceiling shows them 4821.
CAST = {
    "rep": ("sales rep", "own"),
    "teammate": ("sales rep", "own"),
    "manager": ("sales manager", "team"),
    "director": ("sales director", "territory"),
    "outsider": ("sales rep", "own"),
    "duty": ("duty approver", "all"),
    "admin": ("admin", "all"),
}


@dataclass(frozen=True)
class Recipe:
    deals: int = 5_000
    seed: int = 1
    locale: str = "pl_PL"
    today: date = date(2027, 1, 1)
    """Every date in the data is counted from this day, and not from the clock, so that a seed never drifts."""
    featured: int = FEATURED_DEAL
    """The number of `rep`'s open deal. The lab picks another, so that no student can special-case it."""
