"""From (countries, days) scores to alarms, and the threshold that a budget of alarms allows."""

from typing import Any

import numpy as np

from heldout.events.signals import Flags, Signal
from heldout.panel.grid import Floats, max_before

QUIET_DAYS, YEAR = 7, 365.25
# A score this many times the last week's highest is news, even though that week was not quiet.
FAR_STRONGER = 2


class Alarms:
    """An alarm is a flagged day after a quiet week, or one far stronger than that week.

    Given the signal, the first day of a blackout needs no quiet week, and a count's return to its
    earlier level is never flagged. Only alarms on `counted` days are raised.
    """

    def __init__(self, scores: Floats, counted: Flags, signal: Signal | None = None) -> None:
        # Beside blocked shares, a score may have nothing to do with the count.
        if signal and not (signal.shares or signal.minor_shares):
            scores = np.where(signal.course.returning, 0, scores)
        self.scores = np.where(counted, np.nan_to_num(scores), 0)
        before = np.nan_to_num(max_before(scores, QUIET_DAYS))
        is_news = (self.scores >= FAR_STRONGER * before) | (signal.goes_dark if signal else False)
        self._before = np.where(is_news, 0, before)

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
