"""Other ways to label or select the panel's rows, for auditing its labels."""

import numpy as np
import pandas as pd

from heldout.panel.grid import Grid
from heldout.panel.labels import incident_labels
from heldout.panel.table import Panel


def incident_day_labels(panel: Panel, incidents: pd.DataFrame, periods: pd.DataFrame) -> pd.Series:
    """For each row, whether an incident covers it; NaN where the lists do not reach."""
    grid = Grid.spanning(panel.rows)
    covered = incident_labels(incidents, periods, grid).ravel()[grid.cells(panel.rows)]
    return pd.Series(covered, panel.rows.index)


def label_yesterday(panel: Panel) -> pd.Series:
    """Each row's label on the calendar day before; NaN where that day has none."""
    grid = Grid.spanning(panel.rows)
    shifted = np.full(grid.shape, np.nan)
    shifted[:, 1:] = grid.spread(panel.rows, panel.labels)[:, :-1]
    return pd.Series(shifted.ravel()[grid.cells(panel.rows)], panel.rows.index)
