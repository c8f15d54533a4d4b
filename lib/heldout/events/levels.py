"""What is usual for a country's count, when it is dark, and when it is only coming back.

Arrays are (countries, days). None of this depends on a detector or a threshold, so it is the same
for every one of them, and each day's value depends on that day and earlier ones only.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from heldout.panel.grid import Floats, lagged, median_before

Flags = NDArray[np.bool_]

LEVEL_DAYS, USUAL_DAYS, NOISE_DAYS, KNOWN_DAYS = 7, 28, 84, 3
# With fewer countries than this, nothing can be said of the world as a whole.
WORLD = 3
MAD_TO_DEVIATION = 1.4826
# A day is restless if a tenth of the countries move, and at least this many.
_SEVERAL = 5


def quantile_of_known(values: Floats, quantile: float | Floats = 0.5, least: int = 1) -> Floats:
    """Along the last axis, passing over NaN. `np.nanquantile` takes a hundred times as long."""
    ordered = np.sort(values, axis=-1)
    known = values.shape[-1] - np.isnan(ordered).sum(axis=-1)
    place = quantile * np.maximum(known - 1, 0)
    low, high = (
        np.take_along_axis(ordered, side(place).astype(int)[..., None], axis=-1)[..., 0]
        for side in (np.floor, np.ceil)
    )
    return np.where(known >= least, low + (high - low) * (place % 1), np.nan)


def last_week(values: Floats) -> Floats:
    """The median of the 7 days before, of which 3 must be known."""
    padded = np.pad(values[:, :-1], ((0, 0), (LEVEL_DAYS, 0)), constant_values=np.nan)
    weeks = np.lib.stride_tricks.sliding_window_view(padded, LEVEL_DAYS, axis=1)
    return quantile_of_known(weeks, least=KNOWN_DAYS)


def across_countries(values: Floats, among: Flags) -> Floats:
    """Each day's median country, as (1, days); NaN if they are too few."""
    return quantile_of_known(np.where(among, values, np.nan).T, least=WORLD)[None]


def spread_across_countries(moves: Floats, among: Flags) -> Floats:
    """Each day's deviation of the moves, as (1, days), which no few countries can inflate."""
    sizes = np.where(among, np.abs(moves), np.nan).T
    quantile = np.clip(1 - _SEVERAL / np.maximum((~np.isnan(sizes)).sum(axis=1), 1), 0.5, 0.9)
    normal = np.vectorize(NormalDist().inv_cdf)((1 + quantile) / 2)
    return (quantile_of_known(sizes, quantile, 2 * _SEVERAL) / normal)[None]


@dataclass(frozen=True)
class Watch:
    # The median of the last 28 days that were not dark.
    usual: Floats
    dark: Flags
    # Dark, and it cannot be a lull.
    surely_dark: Flags
    # Gone on the same day as most other countries, which is a gap in the data.
    vanished: Flags


def keep_watch(count: Floats, least: float, has_lulls: bool) -> Watch:
    """A dark day has under 1% of the usual count, or under 10% and too little to be monitored."""
    usual = np.full(count.shape, np.nan)
    dark, surely_dark, vanished = np.zeros((3, *count.shape), bool)
    recent = np.full((len(count), USUAL_DAYS), np.nan)
    was_dark = np.zeros(len(count), bool)
    for day, today in enumerate(count.T):
        usual[:, day] = level = quantile_of_known(recent, least=KNOWN_DAYS)
        watched = (level >= least) & ~np.isnan(today)
        gone = watched & ((today <= level / 100) | ((today <= level / 10) & (today < least)))
        lit = watched & ~was_dark
        if lit.sum() >= WORLD and (gone & lit).sum() > lit.sum() / 2:
            vanished[:, day], today = gone, np.where(gone, np.nan, today)
            gone = np.zeros_like(gone)
        surely_dark[:, day] = gone
        if has_lulls and gone.any():
            # Where tests come and go with a few volunteers, a day without any is ordinary.
            steps = np.abs(np.diff(np.log1p(recent)))
            is_steady = quantile_of_known(steps, 0.75, 2 * LEVEL_DAYS) < 0.3
            surely_dark[:, day] &= is_steady
            gone &= was_dark | is_steady | (np.fmin.reduce(recent, axis=1) >= level / 4)
        dark[:, day] = gone
        was_dark = np.where(np.isnan(today), was_dark, gone)
        recent[~was_dark] = np.column_stack([recent[:, 1:], today])[~was_dark]
    return Watch(usual, dark, surely_dark, vanished)


@dataclass(frozen=True)
class Course:
    """A count's departures from its level, and its ways back. All is on the log scale."""

    # The level less all that the world has moved so far.
    own: Floats
    # A move beyond this is a departure.
    far: Floats
    # The day whose week before is the level to judge by: today, or that of the departure.
    origin: NDArray[np.intp]
    # On the way back to the earlier level, or at it while the last week still shows the other.
    returning: Flags


def follow_course(level: Floats, usual: Floats, dark: Flags, lit: Flags) -> Course:
    # Steps are taken from the last known day, so that a gap in the data loses none.
    known = np.maximum.accumulate(np.where(np.isnan(level), 0, np.arange(level.shape[1])), axis=1)
    steps = level - lagged(np.take_along_axis(level, known, axis=1), 1)
    own = level - np.nan_to_num(across_countries(steps, lit)).cumsum(axis=1)
    before = last_week(own)
    noise = MAD_TO_DEVIATION * median_before(np.abs(own - before), NOISE_DAYS, KNOWN_DAYS)
    far = np.fmax(3 * np.fmax(noise, 1 / np.sqrt(usual + 3)), 0.25)

    origin = np.tile(np.arange(level.shape[1]), (len(level), 1))
    returning = np.zeros(level.shape, bool)
    start = np.zeros(len(level), int)
    home, side, depth = np.zeros((3, len(level)))
    # Days left until the new level is the usual one, and until the last week shows the return.
    away, settling = np.zeros((2, len(level)), int)
    was_far = np.zeros(len(level), bool)
    for day in range(1, level.shape[1]):
        reach = far[:, day]
        gap, week = side * (own[:, day] - home), side * (before[:, day] - home)
        back = (away > 0) & (gap < np.minimum(depth / 3, reach))
        homeward = (away > 0) & (week > reach / 2) & (gap < week)
        settled = (settling > 0) & (np.abs(week) > reach / 2)
        returning[:, day] = (homeward & (gap > -reach)) | (settled & (np.abs(gap) < reach))
        origin[:, day] = np.where(homeward | settled, start, day)
        away = np.where(back, 0, away - 1)
        settling = np.where(back, LEVEL_DAYS, settling - 1)

        base = np.where(homeward | settled, home, before[:, day])
        move = np.where(returning[:, day], 0, own[:, day] - base)
        is_far = np.abs(move) > reach
        leaves = is_far & (away <= 0)
        start, home = np.where(leaves, origin[:, day], start), np.where(leaves, base, home)
        side = np.where(leaves, np.sign(move), side)
        depth = np.fmax(np.where(leaves, 0, depth), side * (own[:, day] - home))
        away = np.where(leaves | (is_far & ~was_far), USUAL_DAYS, away)
        away = np.where(dark[:, day] & (side < 0), np.maximum(away, LEVEL_DAYS), away)
        was_far = is_far
    return Course(own, far, origin, returning & ~dark)
