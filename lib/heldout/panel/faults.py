"""Tests that misbehave in all countries at once, which no censor can cause."""

import numpy as np
import pandas as pd

from heldout.panel.grid import Grid, ratio, sum_before
from heldout.sources.counts import country_blocks

_MIN_COUNTRIES = 3
_MIN_TESTS = 5
_JUMP = 0.2
_MOST_COUNTRIES = 0.7
_ALWAYS = 0.9


def faulty_tests(counts: pd.DataFrame) -> list[dict[str, str]]:
    """Each suspect test or site category, with a sentence that says what it does."""
    names = ["web_connectivity", *counts["series"].cat.categories]
    is_web = np.array([name.isupper() for name in names])
    first, last = counts["date"].min(), counts["date"].max()
    grid = Grid(pd.Index(names), first, (last - first).days + 1)
    # How many countries could be judged and were found out, by series and day, and by series.
    seen, jumped = np.zeros((2, *grid.shape), np.int16)
    judged, high = np.zeros((2, len(names)), int)
    for rows in country_blocks(counts):
        day = (rows["date"].to_numpy() - first.to_numpy()) // np.timedelta64(1, "D")
        series = rows["series"].cat.codes.to_numpy() + np.intp(1)
        tested, blocked = both = np.zeros((2, *grid.shape))
        tested[series, day], blocked[series, day] = rows["tested"], rows["blocked"]
        both[:, 0] = both[:, is_web].sum(axis=1)
        rise = _rate(blocked, tested) - _rate(sum_before(blocked, 14), sum_before(tested, 14))
        seen += ~np.isnan(rise)
        jumped += rise >= _JUMP
        overall = _rate(blocked.sum(axis=1), tested.sum(axis=1))
        judged += ~np.isnan(overall)
        high += overall >= _ALWAYS

    faults: list[dict[str, str]] = []
    for n, name in enumerate(names):
        # When the whole web test jumps, naming each of its categories adds nothing.
        if is_web[n] and faults and faults[0]["test"] == "web_connectivity":
            continue
        if fault := _jump(seen[n], jumped[n], grid) or _always_anomalous(judged[n], high[n]):
            faults.append({"test": name, "fault": fault})
    return faults


def _rate(blocked: np.ndarray, tested: np.ndarray) -> np.ndarray:
    return ratio(blocked, np.where(tested >= _MIN_TESTS, tested, 0))


def _jump(seen: np.ndarray, jumped: np.ndarray, grid: Grid) -> str | None:
    # A day on which only a few of the usual countries report proves nothing about the rest.
    enough = seen >= max(_MIN_COUNTRIES, seen.max() / 2)
    days = np.flatnonzero(enough & (jumped >= _MOST_COUNTRIES * seen))
    if not len(days):
        return None
    return (
        f"its anomaly rate jumps by {_JUMP * 100:.0f} points or more in {jumped[days[0]]} of "
        f"{seen[days[0]]} countries at once on "
        f"{grid.first_day + pd.Timedelta(days=days[0]):%Y-%m-%d}"
    )


def _always_anomalous(seen: int, high: int) -> str | None:
    if seen >= _MIN_COUNTRIES and high >= _MOST_COUNTRIES * seen:
        return f"it is at least {_ALWAYS:.0%} anomalous in {high} of {seen} countries"
    return None
