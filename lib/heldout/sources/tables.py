"""Ready-made tables: `country`, `date`, `label` and numeric features."""

import math
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.dates import read_days
from heldout.sources.numbers import MISSING, is_numeric, read_numbers
from heldout.sources.screening import drop, read_country, screen
from heldout.sources.sheets import read_sheet

_LABELS = (
    dict.fromkeys(("1", "1.0", "1,0", "1.00", "true", "yes"), 1.0)
    | dict.fromkeys(("0", "0.0", "0,0", "0.00", "false", "no"), 0.0)
    | dict.fromkeys(MISSING, math.nan)
)


def _read_label(cell: str) -> float:
    if cell.casefold() not in _LABELS:
        raise ValueError(f"{cell!r} is not a label: use 1, 0 or an empty cell")
    return _LABELS[cell.casefold()]


def read_table(path: Path, exclude: Collection[str] = ()) -> tuple[pd.DataFrame, Counter[str]]:
    """One row a country-day, in order, and how many rows were dropped for each reason."""
    sheet = read_sheet(path)
    if not len(sheet):
        raise HeldOutError(f"No data: {path} has no rows.")
    country, date = sheet.require("country", "probe_cc"), sheet.require("date")
    label = sheet.find("label")
    # A column without a title is a row number that a spreadsheet or pandas left behind.
    others = [
        title
        for title in sheet.titles
        if title and not title.startswith("Unnamed: ") and title not in (country, date, label)
    ]
    if repeated := [title for title, count in Counter(others).items() if count > 1]:
        raise HeldOutError(f"{path}: more than one column is named {repeated[0]}.")
    flags = [t for t in others if {c.lower() for c in sheet.distinct(t)} - MISSING <= set(_LABELS)]
    numeric = [title for title in others if title not in flags and is_numeric(sheet, title)]
    features = read_numbers(sheet, numeric) | {t: sheet.parse(t, _read_label, float) for t in flags}
    features = {name: features[name] for name in sorted(features) if pd.notna(features[name]).any()}
    if not features:
        raise HeldOutError(f"{path}: no numeric feature beside country, date and label.")

    dropped = sheet.dropped
    dropped.update(f"column without numbers: {t}" for t in others if t not in features)
    key = {"country": sheet.parse(country, read_country), "date": read_days(sheet, date)}
    labels = sheet.parse(label, _read_label, float) if label else math.nan
    rows = screen(pd.DataFrame(key | {"label": labels} | features), exclude, dropped)
    rows = drop(rows, rows.duplicated(), "repeated row", dropped)
    if rows.empty:
        raise HeldOutError(f"No data: every row of {path} was dropped ({', '.join(dropped)}).")
    clashes = rows[rows.duplicated(list(key), keep=False)].sort_values(list(key), kind="stable")
    if len(clashes):
        sheet.refuse(
            clashes.index[1],
            f"disagrees with {sheet.unit} {sheet.positions[clashes.index[0]]} about "
            f"{clashes['country'].iloc[0]} on {clashes['date'].iloc[0]:%Y-%m-%d}",
        )
    return rows.sort_values(list(key), ignore_index=True), dropped
