"""The fixed threshold for each budget of alarms a country a year."""

import numpy as np

from heldout.events.signals import Signal

# The thresholds that spend each budget on the two signals of ooni-2022. A test keeps them true.
BUDGETS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 12)
THRESHOLDS = {
    "tor": (7.99, 5.25, 4.35, 3.49, 2.85, 2.28, 1.70, 1.28),
    "ooni": (10.96, 8.41, 7.08, 5.64, 4.57, 3.70, 2.87, 2.34),
}
# An alarm is strong if this budget would raise it.
STRONG_BUDGET = 0.25


def threshold_for(signal: Signal, per_year: float) -> float:
    """It owes nothing to the file, so that a calm one raises nothing and later days change none."""
    known = THRESHOLDS["ooni" if signal.has_lulls else "tor"]
    return float(np.interp(np.log(per_year), np.log(BUDGETS), known))
