"""From (countries, days) scores to alarms, and the threshold that a budget of alarms allows."""

from typing import Any

import numpy as np

from heldout.events.signals import Flags
from heldout.panel.grid import Floats, max_before

QUIET_DAYS, YEAR = 7, 365.25


class Alarms:
    """An alarm is a flagged day after a quiet week. Only those on `counted` days are raised."""

    def __init__(self, scores: Floats, counted: Flags) -> None:
        self.scores = np.where(counted, np.nan_to_num(scores), 0)
        self._before = np.nan_to_num(max_before(scores, QUIET_DAYS))

    def at(self, threshold: float) -> Flags:
        return (self.scores >= threshold) & (self._before < threshold)

    def threshold(self, allowed: Any) -> Any:
        """The lowest threshold reached from above before alarms first exceed each `allowed`.

        Far below it they grow fewer again, because a country flagged daily is never quiet.
        """
        peaks = self.scores > self._before
        highs, lows = np.sort(self.scores[peaks]), np.sort(self._before[peaks])
        steps = np.append(np.inf, highs[::-1])
        raised = np.searchsorted(lows, steps) - np.searchsorted(highs, steps)
        return steps[np.searchsorted(np.maximum.accumulate(raised), allowed, "right") - 1]
