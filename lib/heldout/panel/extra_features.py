"""Features beyond the baseline's 16, for the challenger and the label audit."""

import numpy as np

from heldout.panel.features import feature_counts, own_features
from heldout.panel.grid import Floats, Grid, last_before, mean_before, ratio, sum_before
from heldout.panel.labels import wilson
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs
from heldout.study import Rule

_CALENDAR = ("day_of_week", "month", "is_weekend")


def _on_rows(arrays: dict[str, Floats], grid: Grid, panel: Panel) -> dict[str, Floats]:
    cells = grid.cells(panel.rows)
    return {name: np.round(values.ravel()[cells], 10) for name, values in arrays.items()}


def longer_history(panel: Panel) -> dict[str, Floats]:
    """Each feature's mean over the week and the four weeks before."""
    grid = Grid.spanning(panel.rows)
    means = {
        f"{name}, mean of {days} days": mean_before(
            grid.spread(panel.rows, panel.features[name]), days
        )
        for name in panel.own_features
        if name not in _CALENDAR
        for days in (7, 28)
    }
    return _on_rows(means, grid, panel)


def by_category(panel: Panel, inputs: Inputs, rule: Rule) -> dict[str, Floats]:
    """Each feature category's Wilson lower bound that day, and its rate in the 28 days before."""
    if inputs.counts is None:
        return {}
    grid = Grid.spanning(inputs.counts)
    arrays, bounds = {}, []
    for name, rows in feature_counts(inputs.counts, rule).groupby("series"):
        tested, blocked = grid.sums(rows, "tested", "blocked")
        bounds.append(wilson(blocked, tested, rule.z)[0])
        arrays[f"{name} bound"] = bounds[-1]
        arrays[f"{name} rate, 28 days"] = ratio(sum_before(blocked, 28), sum_before(tested, 28))
    arrays["highest bound"] = np.fmax.reduce(bounds)
    arrays["categories past the threshold"] = np.sum(np.array(bounds) >= rule.threshold, axis=0)
    return _on_rows(arrays, grid, panel)


def earlier_labels(panel: Panel) -> dict[str, Floats]:
    """The country's own labels on earlier days. Using these gives up the invariant."""
    grid = Grid.spanning(panel.rows)
    labels = grid.spread(panel.rows, panel.labels)
    arrays = {f"positive share, {days} days": mean_before(labels, days) for days in (7, 28, 365)}
    day = np.arange(grid.days, dtype=float)
    arrays["days since a positive"] = day - last_before(np.where(labels == 1, day, np.nan))
    return _on_rows(arrays | {"last label": last_before(labels)}, grid, panel)


def circular(panel: Panel, inputs: Inputs, rule: Rule) -> Panel:
    """The same 13 features over every category, the label's own included. For auditing only."""
    assert inputs.counts is not None
    grid = Grid.spanning(inputs.counts)
    everything = own_features(inputs.counts, grid, rule.model_copy(update={"categories": []}))
    return panel.with_features(_on_rows(everything, grid, panel))
