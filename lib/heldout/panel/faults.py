"""Tests that misbehave in all countries at once, which no censor can cause."""

import numpy as np
import pandas as pd

from heldout.panel.features import web_counts
from heldout.panel.grid import Grid, ratio, sum_before

_MIN_COUNTRIES = 3
_MIN_TESTS = 5
_JUMP = 0.2
_MOST_COUNTRIES = 0.7
_ALWAYS = 0.9


def faulty_tests(counts: pd.DataFrame) -> list[dict[str, str]]:
    """Each suspect test or site category, with a sentence that says what it does."""
    grid = Grid.spanning(counts)
    series = {"web_connectivity": web_counts(counts)} | dict(list(counts.groupby("series")))
    faults: list[dict[str, str]] = []
    for name, rows in series.items():
        # When the whole web test jumps, naming each of its categories adds nothing.
        if name.isupper() and faults and faults[0]["test"] == "web_connectivity":
            continue
        tested, blocked = grid.sums(rows, "tested", "blocked")
        if fault := _jump(tested, blocked, grid) or _always_anomalous(tested, blocked):
            faults.append({"test": name, "fault": fault})
    return faults


def _rate(blocked: np.ndarray, tested: np.ndarray) -> np.ndarray:
    return ratio(blocked, np.where(tested >= _MIN_TESTS, tested, 0))


def _jump(tested: np.ndarray, blocked: np.ndarray, grid: Grid) -> str | None:
    rise = _rate(blocked, tested) - _rate(sum_before(blocked, 14), sum_before(tested, 14))
    seen, jumped = (~np.isnan(rise)).sum(axis=0), (rise >= _JUMP).sum(axis=0)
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


def _always_anomalous(tested: np.ndarray, blocked: np.ndarray) -> str | None:
    rate = _rate(blocked.sum(axis=1), tested.sum(axis=1))
    seen, high = int((~np.isnan(rate)).sum()), int((rate >= _ALWAYS).sum())
    if seen >= _MIN_COUNTRIES and high >= _MOST_COUNTRIES * seen:
        return f"it is at least {_ALWAYS:.0%} anomalous in {high} of {seen} countries"
    return None
