"""Rows that no study can use are dropped here, and counted."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import countries, country_code
from heldout.errors import HeldOutError

EARLIEST = np.datetime64("2000-01-01")


def read_country(cell: str) -> str:
    """A stray code stays as it is: GeoIP has some for proxies (A1) and continents (EU)."""
    try:
        return country_code(cell)
    except ValueError:
        if re.fullmatch(r"[A-Za-z][A-Za-z\d]|[A-Z]{3}|OWID_\w{3}|\?\?|[Ww]orld", cell):
            return cell.upper()
        raise


def country_faults(codes: Collection[str], exclude: Collection[str]) -> NDArray[np.object_]:
    """Why each code's rows are dropped; "" where they are kept."""
    known = countries()
    faults = [
        "excluded country"
        if code in exclude
        else ("" if code in known else f"unknown country ({code or 'blank'})")
        for code in codes
    ]
    return np.array(faults, object)


def date_faults(days: Any) -> NDArray[np.object_]:
    # It is already tomorrow somewhere, and all of that day counts.
    horizon = np.datetime64(date.today()) + np.timedelta64(2, "D")
    reasons = np.array(["", "dated before 2000", "dated in the future"], object)
    return reasons[(days < EARLIEST) + 2 * (days >= horizon)]


def mark(wanted: NDArray[np.bool_], faults: Any, codes: Any, tally: Counter[str]) -> None:
    """Clear `wanted` on the rows whose code has a fault, and count them."""
    is_faulty = faults != ""
    if is_faulty.any():
        rows = wanted & is_faulty[codes]
        for code, count in zip(*np.unique(codes[rows], return_counts=True), strict=True):
            tally[faults[code]] += int(count)
        wanted &= ~rows


def drop(rows: pd.DataFrame, unwanted: pd.Series, reason: str, tally: Counter[str]) -> pd.DataFrame:
    if not unwanted.any():
        return rows
    tally[reason] += int(unwanted.sum())
    return rows[~unwanted]


def screen(rows: pd.DataFrame, exclude: Collection[str], tally: Counter[str]) -> pd.DataFrame:
    wanted = np.ones(len(rows), bool)
    codes, names = pd.factorize(rows["country"])
    mark(wanted, country_faults(names, exclude), codes, tally)
    codes, days = pd.factorize(rows["date"])
    mark(wanted, date_faults(days.to_numpy()), codes, tally)
    return rows if wanted.all() else rows[wanted]


def one_row_a_day(rows: pd.DataFrame, locate: Any, tally: Counter[str]) -> pd.DataFrame:
    """Sorted, without repeats, provided that they agree. `locate` says where an index value is."""
    key = ["country", "date"]
    if rows.duplicated(key).any():
        rows = drop(rows, rows.duplicated(), "repeated row", tally)
        clashes = rows[rows.duplicated(key, keep=False)].sort_values(key, kind="stable")
        if len(clashes):
            country, day = clashes.iloc[0][key]
            one, other = map(locate, clashes.index[:2])
            raise HeldOutError(f"{one} and {other} disagree about {country} on {day:%Y-%m-%d}.")
    return rows.sort_values(key, ignore_index=True)
