"""What an experiment can be expected to find, before it has data."""

from limitlab.sensitivity.plan import Plan
from limitlab.sensitivity.projection import at_exposure
from limitlab.sensitivity.reach import (
    Needed,
    exposure_needed,
    limit_floor,
    signal_needed,
    significance_ceiling,
)

__all__ = [
    "Needed",
    "Plan",
    "at_exposure",
    "exposure_needed",
    "limit_floor",
    "signal_needed",
    "significance_ceiling",
]
