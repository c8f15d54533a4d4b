"""Rows that no study can use are dropped here, and counted."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date

import numpy as np
import pandas as pd

from heldout.countries import UNKNOWN, country_code
from heldout.sources.dates import EARLIEST


def read_country(cell: str) -> str:
    """A stray code, as GeoIP gives to proxies (A1) and continents (EU), is an unknown country."""
    try:
        return country_code(cell)
    except ValueError:
        if re.fullmatch(r"[a-z][a-z\d]|\?\?", cell, re.I):
            return UNKNOWN
        raise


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
