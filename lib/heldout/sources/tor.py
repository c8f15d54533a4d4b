"""Tor Metrics' daily estimates of bridge or relay users by country, as downloaded."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.coverage import coarse_grain, latest_downloads, refuse_split_days
from heldout.sources.dates import read_days
from heldout.sources.numbers import read_counts
from heldout.sources.screening import drop, read_country, screen
from heldout.sources.sheets import Sheet, locate_row


def read_users(
    sheets: Sequence[Sheet], exclude: Collection[str] = ()
) -> tuple[pd.DataFrame, str, Counter[str], dict[str, str]]:
    """`country`, `date` and `users`; "bridge" or "relay"; what was dropped; the early ends."""
    dropped = sum((sheet.dropped for sheet in sheets), Counter[str]())
    dropped.update("empty file" for sheet in sheets if not len(sheet))
    filled = [sheet for sheet in sheets if len(sheet)]
    if not filled:
        raise HeldOutError(f"No data: {sheets[0].path} has no rows.")
    kinds = {_kind(sheet): sheet.path for sheet in filled}
    if len(kinds) > 1:
        raise HeldOutError(
            f"{kinds['bridge']} counts bridge users and {kinds['relay']} counts relay users. "
            "They are different signals: give one kind."
        )
    rows = pd.concat(
        [_read_rows(s).assign(file=n) for n, s in enumerate(filled)], ignore_index=True
    )
    rows = drop(rows, rows["country"] == "", "Tor's total for the world", dropped)
    rows = screen(rows, exclude, dropped)
    if rows.empty:
        raise HeldOutError(f"No data: every row of Tor's was dropped ({', '.join(dropped)}).")
    locate = partial(locate_row, [(sheet.path, len(sheet), sheet.place) for sheet in filled])
    rows, ends = latest_downloads(rows, locate, dropped)
    return rows, next(iter(kinds)), dropped, ends


def _kind(sheet: Sheet) -> str:
    # Only the relay file has the bounds of Tor's own detector.
    is_relay = sheet.find("lower", "upper") or "userstats-relay" in sheet.path.name.lower()
    return "relay" if is_relay else "bridge"


def _read_rows(sheet: Sheet) -> pd.DataFrame:
    rows = pd.DataFrame(
        {
            "country": sheet.parse(sheet.require("country"), lambda c: c and read_country(c)),
            "date": read_days(sheet, sheet.require("date")),
            "users": read_counts(sheet, sheet.require("users")).astype("int64"),
        }
    )
    if grain := coarse_grain(rows["date"]):
        raise HeldOutError(f"{sheet.path}: its rows are {grain}, not days. Give daily counts.")
    if split := sheet.find("transport", "version", "node"):
        refuse_split_days(sheet, rows[["country", "date"]], [split])
    return rows
