"""Which days a set of files speaks for: their grain, their ends, and which of two holds."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.screening import drop, one_row_a_day
from heldout.sources.sheets import Sheet

_KEY = ["country", "date"]


def coarse_grain(dates: Any) -> str | None:
    """The longer period that rows with these dates stand for, if any."""
    steps = np.diff(np.unique(np.asarray(pd.unique(dates), "datetime64[D]"))).astype(int)
    if len(steps) < 3:
        return None
    if ((steps >= 28) & (steps <= 31)).mean() > 0.5 and steps.min() >= 28:
        return "months"
    return "weeks" if (steps % 7 == 0).all() else None


def early_ends(files: Sequence[tuple[Collection[str], Any]]) -> dict[str, str]:
    """The last day of each country whose files end early. A file is its countries and last day.

    Files that share a country are parts of one download. Missing from its last part is a blackout.
    """
    downloads: list[tuple[set[str], Any]] = []
    for codes, last in files:
        linked = [part for part in downloads if not part[0].isdisjoint(codes)]
        downloads = [part for part in downloads if part[0].isdisjoint(codes)]
        every = set(codes).union(*(part[0] for part in linked))
        downloads.append((every, max([last, *(part[1] for part in linked)])))
    latest = max((last for _, last in downloads), default=None)
    ends = {code: last for codes, last in downloads if last < latest for code in codes}
    return {str(code): f"{pd.Timestamp(ends[code]):%Y-%m-%d}" for code in sorted(ends)}


def latest_downloads(
    rows: pd.DataFrame, locate: Callable[[int], str], tally: Counter[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """One row a country-day, and the early ends, from rows with the number of their `file`.

    Sources revise their last days, so of two files the one that reaches further holds.
    """
    files = rows.groupby("file")
    ends = early_ends([(set(part["country"].unique()), part["date"].max()) for _, part in files])
    if files.ngroups > 1:
        reach = files["date"].transform("max")
        is_older = reach < reach.groupby([rows[name] for name in _KEY]).transform("max")
        rows = drop(rows, is_older, "given again by a later download", tally)
    return one_row_a_day(rows.drop(columns="file"), locate, tally), ends


def refuse_split_days(sheet: Sheet, key: pd.DataFrame, titles: Collection[str]) -> None:
    """Name the column that gives a country several rows a day, if it is among `titles`."""
    if not key.duplicated().any():
        return
    for title in titles:
        if not key.assign(part=sheet[title].codes).duplicated().any():
            part = "time of day" if title == sheet.find("date") else title
            raise HeldOutError(
                f"{sheet.path}: its days are split by {part}. Give one row for each country and "
                "day: add the parts up, or give each its own column."
            )
