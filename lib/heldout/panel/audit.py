"""Setting the rule's labels beside an independent incident list."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from heldout.panel.features import own_features
from heldout.panel.grid import Floats, Grid
from heldout.panel.labels import incident_days, rule_labels
from heldout.panel.table import Panel
from heldout.study import Rule


def relabel_by_incidents(panel: Panel, incidents: pd.DataFrame) -> Panel:
    """The same labelled rows, positive where an incident covers them."""
    grid = Grid.spanning(panel.rows)
    covered = incident_days(incidents, grid).ravel()[grid.cells(panel.rows)]
    return panel.relabelled(np.where(panel.labelled, covered, np.nan))


def label_yesterday(panel: Panel) -> Floats:
    """Each row's label on the calendar day before; NaN where that day has none."""
    grid = Grid.spanning(panel.rows)
    shifted = np.full(grid.shape, np.nan)
    shifted[:, 1:] = grid.spread(panel.rows, panel.labels)[:, :-1]
    return shifted.ravel()[grid.cells(panel.rows)]


def incident_agreement(
    counts: pd.DataFrame, incidents: pd.DataFrame, rule: Rule, exclude: Collection[str]
) -> dict[str, int]:
    """The country-days that an incident covers, by what the measurements say of them."""
    incidents = incidents[~incidents["country"].isin(exclude)]
    grid = Grid.spanning(counts)
    # A country with incidents and no export at all has days without measurements too.
    grid = replace(grid, countries=grid.countries.union(pd.Index(incidents["country"].unique())))
    covered = incident_days(incidents, grid)
    (measurements,) = grid.sums(counts, "measurements")
    is_row = ~np.isnan(own_features(counts, grid, rule)["block_rate"])
    labels = np.where(is_row, rule_labels(counts, grid, rule), np.nan)
    kinds = {
        "days": True,
        "unmeasured": measurements == 0,
        "too_few": (measurements > 0) & np.isnan(labels),
        "missed": labels == 0,
        "caught": labels == 1,
    }
    return {name: int((covered & days).sum()) for name, days in kinds.items()}
