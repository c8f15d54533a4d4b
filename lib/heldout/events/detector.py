"""Our detector: how far a country's day lies from its last week, in units of its own noise.

Arrays are (countries, days), and each day's value depends on that day and earlier ones only.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heldout.events.alarms import Alarms
from heldout.events.levels import (
    KNOWN_DAYS,
    MAD_TO_DEVIATION,
    NOISE_DAYS,
    USUAL_DAYS,
    Flags,
    across_countries,
    last_week,
    spread_across_countries,
)
from heldout.events.signals import Shares, Signal
from heldout.panel.grid import Floats, lagged, max_before, median_before, ratio, sum_before

LEAST_TESTS = 5
# A blackout scores at least this, however noisy the country and whatever came before. Signals
# with lulls, the second, have higher thresholds.
BLACKOUT_SCORES = (5, 7)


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
    # The tests behind a share.
    tested: Floats | None = None


@dataclass(frozen=True)
class Change:
    series: Series
    # Both are signed, and in deviations of the country's noise.
    today: Floats
    score: Floats
    # The level that the day was judged against, and the median country's move, as (1, days).
    before: Floats
    world: Floats


def watched_series(signal: Signal) -> list[Series]:
    """The count, then the main blocked shares."""
    noise = np.sqrt(0.01 + 1 / (signal.usual * 10 / signal.least + 3))
    count = Series(signal.unit, signal.count, signal.level, noise, True, signal.rises)
    return [count, *_share_series(signal.shares)]


def _share_series(shares: Shares) -> list[Series]:
    series = []
    for name, (blocked, tested) in shares.items():
        tests = np.where(tested >= LEAST_TESTS, tested, np.nan)
        share = np.minimum(blocked / tests, 1)
        # Tests come in runs from a few devices, so noise falls more slowly than by the root.
        noise = 0.5 / np.cbrt(tests)
        series.append(Series(name, share, np.arcsin(np.sqrt(share)), noise, False, tested=tested))
    return series


def highest(scores: list[Floats], signal: Signal) -> Floats:
    """The highest of several scores: at least 0 on a monitored day, and NaN on any other."""
    return np.where(signal.monitored, np.fmax(np.fmax.reduce(scores), 0), np.nan)


@dataclass(frozen=True)
class Reading:
    """What the detector makes of a signal."""

    signal: Signal
    changes: list[Change]
    scores: Floats
    minor_changes: list[Change]

    def cause(self, row: int, day: int) -> Change:
        """The series that gave a day most of its score."""
        if self.signal.goes_dark[row, day]:
            return self.changes[0]
        return max(self.changes + self.minor_changes, key=lambda c: abs(c.score[row, day]))

    def usual(self, change: Change) -> Floats:
        """The count or share that each day was judged against."""
        if change.series.is_count:
            return (np.exp(change.before) - 3).round(6) * self.signal.least / 10
        return np.sin(change.before) ** 2

    def reason(self, row: int, day: int) -> str:
        change = self.cause(row, day)
        series, cell = change.series, (row, day)
        now, before = series.value[cell], self.usual(replace(change, before=change.before[cell]))
        if series.tested is not None:
            tests = series.tested[cell]
            return (
                f"blocked share of {series.name} rose from {before:.0%} to {now:.0%} "
                f"({now * tests:,.0f} of {tests:,.0f} tests)"
            )
        is_odd = self.signal.dark[cell] and not before >= self.signal.least
        return _count_reason(series.name, float(self.signal.usual[cell] if is_odd else before), now)

    def describe(self, days: Flags) -> pd.DataFrame:
        """The `country`, `date`, `score` and `reason` of each of the days."""
        reasons = pd.Series([self.reason(*cell) for cell in np.argwhere(days).tolist()], dtype=str)
        return self.signal.grid.rows(days).assign(score=self.scores[days], reason=reasons)

    def episodes(self, threshold: float) -> pd.DataFrame:
        """Each alarm described, with its `end` so far, `ongoing`, `peak_date` and `peak_score`."""
        alarms = Alarms(self.scores, self.signal.monitored, self.signal)
        raised = alarms.at(threshold)
        ends, peaks, ongoing = [], [], []
        for row, day in np.argwhere(raised).tolist():
            end, goes_on = self._last_day_away(row, day)
            # A flagged day that is no alarm belongs to the alarm before it, so no budget loses it.
            next_alarm = day + 1 + np.append(raised[row, day + 1 :], True).argmax()
            flagged = np.flatnonzero(alarms.scores[row, day:next_alarm] >= threshold)
            end = max(end, day + int(flagged[-1]))
            ends.append(end)
            ongoing.append(goes_on or end == self.signal.grid.days - 1)
            peaks.append(day + alarms.scores[row, day : end + 1].argmax())
        return self.describe(raised).assign(
            end=self.signal.dates[ends],
            ongoing=np.array(ongoing, bool),
            peak_date=self.signal.dates[peaks],
            peak_score=self.scores[np.nonzero(raised)[0], peaks],
        )

    def _last_day_away(self, row: int, day: int) -> tuple[int, bool]:
        """The last known day before the series is back, and whether it may yet be away."""
        change, course, dark = self.cause(row, day), self.signal.course, self.signal.dark[row]
        level, home, near = change.series.level[row], change.before[row, day], np.inf
        if change.series.is_count:
            # The world's later moves neither end an episode nor prolong it.
            level = course.own[row] + (level - course.own[row])[day]
            near = course.far[row, day]
        side, last, depth = np.sign(change.score[row, day]), day, 0.0
        for later in range(day, len(level)):
            gap = side * (level[later] - home)
            depth = np.fmax(depth, gap)
            is_dark = change.series.is_count and side < 0 and dark[last if np.isnan(gap) else later]
            is_over = later - day >= USUAL_DAYS or gap < min(depth / 3, near)
            if later > day and is_over and not is_dark:
                return last, False
            last = last if np.isnan(gap) else later
        return last, True


@dataclass(frozen=True)
class Detector:
    """See docs/alerts.md."""

    weekday_weeks: int = 4
    noise_days: int = NOISE_DAYS
    # The noise of the country's peers counts for this many of its own days.
    pooling: float = 28
    # An earlier day adds no more than this many deviations to the noise.
    cap: float = 5
    # A value that the country has already seen in this many days scores half.
    record_days: int = 21
    # What a minor share's score counts for.
    minor_weight: float = 0.5

    def read(self, signal: Signal) -> Reading:
        # One device on a bad network makes every kind of site look blocked.
        everywhere = np.zeros(signal.grid.shape)
        if signal.other_sites is not None:
            level = np.arcsin(np.sqrt(signal.other_sites))
            everywhere = np.nan_to_num(level - last_week(level))
        count, *shares = watched_series(signal)
        changes = [self._count_change(count, signal)]
        changes += [self._share_change(series, signal, everywhere) for series in shares]
        minor = []
        for series in _share_series(signal.minor_shares):
            change = self._share_change(series, signal, everywhere * (series.name != "all sites"))
            minor.append(replace(change, score=change.score * self.minor_weight))
        together = np.sqrt(np.sum([change.score**2 for change in changes], axis=0))
        scores = highest([together, *(change.score for change in minor)], signal)
        return Reading(signal, changes, scores, minor)

    def _count_change(self, series: Series, signal: Signal) -> Change:
        course, before = signal.course, last_week(np.where(signal.dark, np.nan, series.level))
        before = np.where(np.isnan(before), last_week(series.level), before)
        world = across_countries(series.level - before, signal.monitored & ~signal.dark)
        move = series.level - before - np.nan_to_num(world)
        # While the last week shows a departure, a day is judged against the week before that.
        earlier = course.origin != np.arange(signal.grid.days)
        home = np.take_along_axis(last_week(course.own), course.origin, axis=1)
        move = np.where(earlier, course.own - home, move)
        before = np.take_along_axis(before, course.origin, axis=1)
        move -= self._weekday_habit(np.where(course.returning | signal.dark, 0, move))
        move = np.where(course.returning, np.nan, move)
        today, score = self._score(series, signal, before, move)
        least = BLACKOUT_SCORES[signal.has_lulls]
        is_blackout = signal.goes_dark & signal.watch.surely_dark
        score = np.where(is_blackout, -np.maximum(np.abs(score), least), score)
        return Change(series, np.where(course.returning, 0, today), score, before, world)

    def _share_change(self, series: Series, signal: Signal, everywhere: Floats) -> Change:
        before = last_week(series.level)
        world = across_countries(series.level - before, signal.monitored)
        move = series.level - before - np.nan_to_num(world)
        move -= np.clip(everywhere, 0, np.maximum(move, 0))
        today, score = self._score(series, signal, before, move)
        return Change(series, today, score, before, world)

    def _score(
        self, series: Series, signal: Signal, before: Floats, move: Floats
    ) -> tuple[Floats, Floats]:
        today, two_days = (
            self._in_deviations(moved / series.size_noise, signal)
            for moved in (move, (move + lagged(move, 1)) / 2)
        )
        # Standing still while the world moves is no change: the series itself must go that way.
        direction = np.sign(series.level - before)
        # Yesterday may strengthen today's move, but not stand in for it.
        both = np.where(two_days * direction <= 3 * today * direction, two_days * direction, 0)
        size = np.fmax(np.fmax(today * direction, both), 0)
        size = np.where(self._is_record(series, direction), size, size / 2)
        wanted = np.where(direction > 0, series.rises, series.is_count)
        return today, np.where(wanted & (size > 0), size * direction, 0)

    def _weekday_habit(self, move: Floats) -> Floats:
        habit = np.zeros(move.shape)
        for weekday in range(7):
            same = move[:, weekday::7]
            weeks = sum_before(~np.isnan(same), self.weekday_weeks)
            usual = np.nan_to_num(median_before(same, self.weekday_weeks, 1))
            habit[:, weekday::7] = usual * weeks / (weeks + 1)
        return habit

    def _in_deviations(self, move: Floats, signal: Signal) -> Floats:
        spread = spread_across_countries(move, signal.monitored & ~signal.dark)
        peers = median_before(spread, 28, 1)
        peers = np.fmax(np.where(np.isnan(peers), np.nan_to_num(spread, nan=1), peers), 0.5)
        # On a day when many countries move, each move means less.
        move = move / np.fmax(spread / peers, 1)
        sizes = np.where(signal.dark, np.nan, np.abs(move))
        # The long median takes most of the time, and only a row that passes the cap needs it.
        rows = (sizes > self.cap).any(axis=1) & signal.monitored.any(axis=1)
        typical = MAD_TO_DEVIATION * median_before(sizes[rows], self.noise_days, KNOWN_DAYS)
        sizes[rows] = np.minimum(sizes[rows], self.cap * np.fmax(typical, 1))
        variance = ratio(
            sum_before(sizes**2, self.noise_days) + self.pooling * peers**2,
            sum_before(~np.isnan(sizes), self.noise_days) + self.pooling,
        )
        return move / np.sqrt(np.maximum(variance, 0.25))

    def _is_record(self, series: Series, direction: Floats) -> Flags:
        # Tests stop whenever volunteers do, so there a lull is remembered for longer.
        level, days = series.level, self.record_days if series.rises else self.noise_days
        # The last two days are left out: they may be the start of the same change.
        earlier = lagged(level, 2)
        top = max_before(earlier, days)
        bottom = -max_before(-earlier, days) if series.is_count else top
        return ~np.where(direction > 0, level <= top, level >= bottom)


def _count_reason(name: str, before: float, now: float) -> str:
    usual = f"{float(f'{before:.2g}'):,.0f}"
    if now == 0:
        return f"no {name}, where {usual} are usual"
    if before < 1:
        change = "came back after days with none"
    elif now < before:
        change = f"fell {min(1 - now / before, 0.99):.0%} below the usual {usual}"
    elif now < 2 * before:
        change = f"rose {now / before - 1:.0%} above the usual {usual}"
    else:
        change = f"rose to {now / before:,.1f} times the usual {usual}"
    return f"{name} {change} ({now:,.0f} that day)"
