"""Our detector: how far a country's day lies from its last week, in units of its own noise.

Arrays are (countries, days), and each day's value depends on that day and earlier ones only.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heldout.events.signals import KNOWN_DAYS, WORLD, Flags, Signal
from heldout.panel.grid import Floats, lagged, max_before, median_before, ratio, sum_before

LEVEL_DAYS = 7
_LEAST_TESTS = 5
# Nine in ten normal draws lie within this many deviations.
_NINE_IN_TEN = 1.645
MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Series:
    """One thing that is watched. `level` is `value` on a scale where its noise is about even."""

    name: str
    value: Floats
    level: Floats
    # The noise that a series of this size would have, up to a factor.
    size_noise: Floats
    is_count: bool
    rises: bool = True


@dataclass(frozen=True)
class Change:
    series: Series
    # Both are signed, and in deviations of the country's noise.
    today: Floats
    score: Floats


def watched_series(signal: Signal) -> list[Series]:
    # In these units a country is monitored from 10, whatever is counted.
    units = 10 / signal.least
    level, noise = np.log(signal.count * units + 3), np.sqrt(0.01 + 1 / (signal.usual * units + 3))
    series = [Series(signal.unit, signal.count, level, noise, True, signal.rises)]
    for name, (blocked, tested) in signal.shares.items():
        tests = np.where(tested >= _LEAST_TESTS, tested, np.nan)
        share = np.minimum(blocked / tests, 1)
        # Tests come in runs from a few devices, so noise falls more slowly than by the root.
        noise = 0.5 / np.cbrt(tests)
        series.append(Series(name, share, np.arcsin(np.sqrt(share)), noise, False))
    return series


def across_countries(
    values: Floats, monitored: Flags, quantile: float = 0.5, least: int = WORLD
) -> Floats:
    """Each day's quantile over the monitored countries, as (1, days); NaN if they are too few."""
    days = pd.DataFrame(np.where(monitored, values, np.nan))
    return days.quantile(quantile).where(days.count() >= least).to_numpy()[None]


def highest(scores: list[Floats], signal: Signal) -> Floats:
    """The highest of several scores: at least 0 on a monitored day, and NaN on any other."""
    return np.where(signal.monitored, np.fmax(np.fmax.reduce(scores), 0), np.nan)


@dataclass(frozen=True)
class Reading:
    """What the detector makes of a signal."""

    signal: Signal
    changes: list[Change]
    scores: Floats

    def describe(self, days: Flags) -> pd.DataFrame:
        """The `country`, `date`, `score` and `reason` of each of the days."""
        largest = np.argmax([np.abs(change.score[days]) for change in self.changes], axis=0)
        values = [
            (median_before(series.value, LEVEL_DAYS, KNOWN_DAYS)[days], series.value[days])
            for series in (change.series for change in self.changes)
        ]
        reasons = [
            _reason(self.changes[which].series, values[which][0][row], values[which][1][row])
            for row, which in enumerate(largest)
        ]
        return self.signal.grid.rows(days).assign(score=self.scores[days], reason=reasons)


@dataclass(frozen=True)
class Detector:
    """The defaults are the design that was fixed before it was tested. See docs/alerts.md."""

    weekday_weeks: int = 4
    noise_days: int = 84
    # The noise of the country's peers counts for this many of its own days.
    pooling: float = 28
    # An earlier day adds no more than this many deviations to the noise.
    cap: float = 5
    # A value that the country has already seen in this many days scores half.
    record_days: int = 21

    def read(self, signal: Signal) -> Reading:
        changes = [self._change(series, signal) for series in watched_series(signal)]
        together = np.sqrt(sum(change.score**2 for change in changes))
        return Reading(signal, changes, highest([together], signal))

    def _change(self, series: Series, signal: Signal) -> Change:
        monitored, plain = signal.monitored, _from_last_week(series.level)
        move = plain - np.nan_to_num(across_countries(plain, monitored))
        if series.is_count:
            move -= self._weekday_habit(move)
        elif signal.other_sites is not None:
            # One device on a bad network makes every kind of site look blocked.
            everywhere = _from_last_week(np.arcsin(np.sqrt(signal.other_sites)))
            move -= np.clip(np.nan_to_num(everywhere), 0, np.maximum(move, 0))
        today, two_days = (
            self._in_deviations(moved / series.size_noise, monitored)
            for moved in (move, (move + lagged(move, 1)) / 2)
        )
        # Standing still while the world moves is no change: the series itself must go that way.
        direction = np.sign(plain)
        size = np.fmax(np.fmax(today * direction, two_days * direction), 0)
        size = np.where(self._is_record(series, direction), size, size / 2)
        wanted = np.where(direction > 0, series.rises, series.is_count)
        return Change(series, today, np.where(wanted & (size > 0), size * direction, 0))

    def _weekday_habit(self, move: Floats) -> Floats:
        habit = np.zeros(move.shape)
        for weekday in range(7):
            same = move[:, weekday::7]
            weeks = sum_before(~np.isnan(same), self.weekday_weeks)
            usual = np.nan_to_num(median_before(same, self.weekday_weeks, 1))
            habit[:, weekday::7] = usual * weeks / (weeks + 1)
        return habit

    def _in_deviations(self, move: Floats, monitored: Flags) -> Floats:
        spread = across_countries(np.abs(move), monitored, 0.9, least=10) / _NINE_IN_TEN
        peers = median_before(spread, 28, 1)
        peers = np.fmax(np.where(np.isnan(peers), np.nan_to_num(spread, nan=1), peers), 0.5)
        # On a day when many countries move, each move means less.
        move = move / np.fmax(spread / peers, 1)
        typical = MAD_TO_DEVIATION * median_before(np.abs(move), self.noise_days, KNOWN_DAYS)
        capped = np.minimum(np.abs(move), self.cap * np.fmax(typical, 1))
        variance = ratio(
            sum_before(capped**2, self.noise_days) + self.pooling * peers**2,
            sum_before(~np.isnan(capped), self.noise_days) + self.pooling,
        )
        return move / np.sqrt(np.maximum(variance, 0.25))

    def _is_record(self, series: Series, direction: Floats) -> Flags:
        # Tests stop whenever volunteers do, so there a lull is remembered for longer.
        level, days = series.level, self.record_days if series.rises else self.noise_days
        # The last two days are left out: they may be the start of the same change.
        earlier = lagged(level, 2)
        top, bottom = max_before(earlier, days), -max_before(-earlier, days)
        return ~np.where(direction > 0, level <= top, level >= bottom)


def _from_last_week(level: Floats) -> Floats:
    return level - median_before(level, LEVEL_DAYS, KNOWN_DAYS)


def _reason(series: Series, before: float, now: float) -> str:
    if not series.is_count:
        return f"blocked share of {series.name} rose from {before:.0%} to {now:.0%}"
    usual = f"{float(f'{before:.2g}'):,.0f}"
    if now == 0:
        return f"no {series.name}, where {usual} are usual"
    if before < 1:
        return f"{series.name} came back after days with none"
    if now < before:
        return f"{series.name} fell {min(1 - now / before, 0.99):.0%} below the usual {usual}"
    if now < 2 * before:
        return f"{series.name} rose {now / before - 1:.0%} above the usual {usual}"
    return f"{series.name} rose to {now / before:,.1f} times the usual {usual}"
