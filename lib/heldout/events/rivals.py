"""Other ways to say that a day is unusual. Each gives (countries, days) scores from the past."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, pdtr, pdtrc

from heldout.events.detector import (
    MAD_TO_DEVIATION,
    Series,
    across_countries,
    highest,
    watched_series,
)
from heldout.events.signals import KNOWN_DAYS, USUAL_DAYS, Flags, Signal
from heldout.panel.grid import Floats, lagged, median_before, ratio

# Tor flags at p = 0.0001, and its score here is the normal quantile of 1 - p.
TOR_SETTING = float(-ndtri(0.0001))
_LARGEST, _WEEK, _HIGHEST_QUANTILE = 50, 7, 32.0


def tor_rule(signal: Signal) -> Floats:
    """Danezis (2011), as a score: the strictest setting at which the rule still flags the day."""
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


def sliding_z_score(signal: Signal, days: int = 60) -> Floats:
    """Against the mean and the deviation of the days before."""
    series = _main_series(signal)
    before = pd.DataFrame(series.value.T).shift().rolling(days, min_periods=_WEEK)
    mean, deviation = before.mean().to_numpy().T, before.std().to_numpy().T
    # Without a floor, a series that never moved would spend the whole budget.
    floor = np.sqrt(np.abs(mean) + 1) if series.is_count else 0.01
    return highest(_sides((series.value - mean) / np.maximum(deviation, floor), series), signal)


def median_distance(signal: Signal) -> Floats:
    """The distance from the 28-day median, less the world's, with no measure of noise."""
    series = _main_series(signal)
    return highest(_sides(_from_median(series, signal), series), signal)


def robust_deviations(signal: Signal) -> Floats:
    """The same distance in robust deviations, in whichever watched series it is greatest."""
    scores = []
    for series in watched_series(signal):
        move = _from_median(series, signal)
        noise = MAD_TO_DEVIATION * median_before(np.abs(move), USUAL_DAYS, KNOWN_DAYS)
        scores += _sides(move / np.fmax(noise, series.size_noise), series)
    return highest(scores, signal)


def _main_series(signal: Signal) -> Series:
    """The first blocked share, which on OONI is that of social networks, or else the count."""
    return watched_series(signal)[:2][-1]


def _from_median(series: Series, signal: Signal) -> Floats:
    move = series.level - median_before(series.level, USUAL_DAYS, KNOWN_DAYS)
    return move - np.nan_to_num(across_countries(move, signal.monitored))


def _sides(move: Floats, series: Series) -> list[Floats]:
    return [move * series.rises, -move * series.is_count]
