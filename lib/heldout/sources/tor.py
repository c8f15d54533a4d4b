"""Tor Metrics' daily estimates of bridge or relay users by country, as downloaded."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.dates import read_days
from heldout.sources.numbers import read_count
from heldout.sources.screening import drop, read_country, screen
from heldout.sources.sheets import Sheet, read_sheet

_WORLD = "world"


def read_users(
    paths: Sequence[Path], exclude: Collection[str] = ()
) -> tuple[pd.DataFrame, str, Counter[str]]:
    """`country`, `date` and `users`; "bridge" or "relay"; and a count of what was dropped."""
    dropped: Counter[str] = Counter()
    kinds: dict[str, Path] = {}
    parts = []
    for path in paths:
        sheet = read_sheet(path)
        dropped += sheet.dropped
        if not len(sheet):
            dropped["empty file"] += 1
            continue
        kinds[_kind(sheet)] = path
        if len(kinds) > 1:
            raise HeldOutError(
                f"{kinds['bridge']} counts bridge users and {kinds['relay']} counts relay users. "
                "They are different signals: give one kind."
            )
        columns = {
            "country": sheet.parse(sheet.require("country"), _read_place),
            "date": read_days(sheet, sheet.require("date")),
            "users": sheet.parse(sheet.require("users"), read_count, "int64"),
        }
        parts.append(pd.DataFrame(columns))
    if not parts:
        raise HeldOutError(f"No data: {', '.join(map(str, paths))} holds no Tor users.")
    rows = pd.concat(parts, keys=range(len(parts)))
    rows = drop(rows, rows["country"] == _WORLD, "Tor's total for the world", dropped)
    rows = screen(rows, exclude, dropped)
    rows = drop(rows, rows.duplicated(), "repeated row", dropped)
    if rows.empty:
        raise HeldOutError(f"No data: every Tor row was dropped ({', '.join(dropped)}).")
    clashes = rows[rows.duplicated(["country", "date"])]
    if len(clashes):
        raise HeldOutError(f"Tor files disagree about {clashes.iloc[0]['country']}.")
    return rows.sort_values(["country", "date"], ignore_index=True), next(iter(kinds)), dropped


def _kind(sheet: Sheet) -> str:
    # Only the relay file has the bounds of Tor's own detector.
    return "relay" if sheet.find("lower", "upper") else "bridge"


def _read_place(cell: str) -> str:
    return read_country(cell) if cell else _WORLD
