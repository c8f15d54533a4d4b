"""Our rebuild of Tor Metrics' rule, which every detector is compared with."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, pdtr, pdtrc

from heldout.events.detector import highest
from heldout.events.signals import Flags, Signal
from heldout.panel.grid import Floats, lagged, ratio

# Tor flags at p = 0.0001, and its score here is the normal quantile of 1 - p.
TOR_SETTING = float(-ndtri(0.0001))
_LARGEST, _WEEK, _HIGHEST_QUANTILE = 50, 7, 32.0


def tor_rule(signal: Signal) -> Floats:
    """Danezis (2011), as a score: the strictest setting at which the rule still flags the day.

    Tor's code picks its 50 largest countries on the file's last day, which looks ahead. Here they
    are the largest of a week before.
    """
    earlier = lagged(signal.count, _WEEK)
    trend = pd.DataFrame(ratio(signal.count, earlier))
    trend = trend.where(pd.DataFrame(earlier).rank(ascending=False, method="first") <= _LARGEST)
    reach = 4 * (trend.quantile(0.75) - trend.quantile(0.25))
    trend = trend.where((trend - trend.median()).abs() <= reach)
    mean, deviation = (
        np.broadcast_to(fit, earlier.shape) for fit in (trend.mean(), trend.std(ddof=0))
    )

    judged = signal.monitored & (earlier > 0) & ~np.isnan(mean)
    days = [values[judged] for values in (signal.count, earlier, mean, deviation)]
    # A stricter setting flags fewer days, so each day's strictest is found by bisection.
    strictest, step = np.zeros(judged.sum()), _HIGHEST_QUANTILE / 2
    for _ in range(15):
        strictest += step * _outside(strictest + step, *days)
        step /= 2
    scores = np.zeros(earlier.shape)
    scores[judged] = strictest
    return highest([scores], signal)


def _outside(z: Floats, count: Floats, earlier: Floats, mean: Floats, deviation: Floats) -> Flags:
    """Whether a count is beyond the trend's quantile times the Poisson's, without inverting it."""
    p, fell = ndtr(-z), count < mean * earlier
    poisson = ratio(count, np.where(fell, mean - z * deviation, mean + z * deviation))
    tail = np.empty(len(z))
    tail[fell] = pdtr(np.floor(poisson[fell]), earlier[fell])
    tail[~fell] = pdtrc(np.ceil(poisson[~fell]) - 1, earlier[~fell])
    return tail < p
