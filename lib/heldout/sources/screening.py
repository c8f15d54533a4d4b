"""Rows that no study can use are dropped here, and counted."""

from collections import Counter
from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from heldout.countries import UNKNOWN, country_code
from heldout.sources.dates import EARLIEST

# GeoIP gives these to networks that it can place on a continent but not in a country.
_NOT_COUNTRIES = {"EU", "AP"}


def read_country(cell: str) -> str:
    return UNKNOWN if cell.upper() in _NOT_COUNTRIES else country_code(cell)


def drop(rows: pd.DataFrame, unwanted: pd.Series, reason: str, tally: Counter[str]) -> pd.DataFrame:
    if not unwanted.any():
        return rows
    tally[reason] += int(unwanted.sum())
    return rows[~unwanted]


def screen(rows: pd.DataFrame, exclude: Collection[str], tally: Counter[str]) -> pd.DataFrame:
    # It is already tomorrow somewhere, and all of that day counts.
    horizon = np.datetime64(date.today()) + np.timedelta64(2, "D")
    rows = drop(rows, rows["country"] == UNKNOWN, "unknown country (ZZ)", tally)
    rows = drop(rows, rows["country"].isin(exclude), "excluded country", tally)
    rows = drop(rows, rows["date"] >= horizon, "dated in the future", tally)
    return drop(rows, rows["date"] < EARLIEST, "dated before 2000", tally)
