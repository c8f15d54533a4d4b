"""Labels for country-days: by the rule, or from an incident list."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.panel.grid import Floats, Grid, ratio
from heldout.panel.repeats import without_repeats
from heldout.study import Rule


def wilson(successes: Any, trials: Any, z: float) -> tuple[Floats, Floats]:
    """The Wilson score interval of a share; NaN without trials."""
    share = ratio(successes, trials)
    trials = np.asarray(trials, float)
    centre = share * trials + z**2 / 2
    reach = z * np.sqrt(share * (1 - share) * trials + z**2 / 4)
    return (centre - reach) / (trials + z**2), (centre + reach) / (trials + z**2)


def label_evidence(counts: pd.DataFrame, grid: Grid, rule: Rule) -> Floats:
    """Each day's highest Wilson lower bound in a label category; NaN where it is unlabelled."""
    watched = counts[counts["series"].isin(rule.categories)]
    (tested,) = grid.sums(watched, "tested")
    if rule.repeats:
        watched = without_repeats(watched)
    watched = watched[watched["tested"] >= rule.category_tests]
    evidence = np.zeros(grid.shape)
    lower = wilson(watched["blocked"], watched["tested"], rule.z)[0]
    np.maximum.at(evidence.reshape(-1), grid.cells(watched), lower)
    return np.where(tested >= rule.label_tests, evidence, np.nan)


def rule_labels(counts: pd.DataFrame, grid: Grid, rule: Rule) -> Floats:
    evidence = label_evidence(counts, grid, rule)
    return np.where(np.isnan(evidence), np.nan, evidence >= rule.threshold)


def incident_days(incidents: pd.DataFrame, grid: Grid) -> NDArray[np.bool_]:
    """The grid's days that some incident covers."""
    covered = np.zeros(grid.shape, bool)
    for event in incidents[incidents["country"].isin(grid.countries)].itertuples():
        start = (event.start - grid.first_day).days
        stop = (event.end - grid.first_day).days + 1
        covered[grid.countries.get_loc(event.country), max(start, 0) : max(stop, 0)] = True
    return covered


def incident_labels(incidents: pd.DataFrame, periods: pd.DataFrame, grid: Grid) -> Floats:
    """1 on an incident's days and 0 on others, but NaN outside the periods that the lists cover."""
    days = pd.date_range(grid.first_day, periods=grid.days)
    listed = np.zeros(grid.days, bool)
    for period in periods.itertuples():
        listed |= (days >= period.start) & (days <= period.end)
    return np.where(listed, incident_days(incidents, grid), np.nan)
