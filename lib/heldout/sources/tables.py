"""Ready-made tables: `country`, `date`, `label` and numeric features."""

import math
import re
from collections import Counter
from collections.abc import Collection

import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.coverage import refuse_split_days
from heldout.sources.dates import read_days
from heldout.sources.numbers import MISSING, is_numeric, read_numbers
from heldout.sources.screening import one_row_a_day, read_country, screen
from heldout.sources.sheets import Sheet

_TRUTHS = (
    dict.fromkeys(("true", "t", "yes", "y"), 1.0)
    | dict.fromkeys(("false", "f", "no", "n"), 0.0)
    | dict.fromkeys(MISSING, math.nan)
)


def _read_label(cell: str) -> float:
    if re.fullmatch(r"[01]([.,]0*)?(e[-+]?0+)?", cell, re.I):
        return float(cell[0])
    if cell.casefold() not in _TRUTHS:
        raise ValueError(f"{cell!r} is not a label: use 1, 0 or an empty cell")
    return _TRUTHS[cell.casefold()]


def _is_flag(sheet: Sheet, title: str) -> bool:
    cells = sheet[title].cells
    return all(c.casefold() in _TRUTHS or c in ("0", "1") for c in cells[:200].to_pylist())


def read_table(sheet: Sheet, exclude: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """One row a country-day, in order, and the columns that are blank throughout.

    What is dropped is counted in `sheet.dropped`.
    """
    if not len(sheet):
        raise HeldOutError(f"No data: {sheet.path} has no rows.")
    country, date = sheet.require("country", "probe_cc"), sheet.require("date")
    label = sheet.find("label")
    # A column without a title is a row number that a spreadsheet or pandas left behind.
    others = [
        title
        for title in sheet.titles
        if title and not title.startswith("Unnamed: ") and title not in (country, date, label)
    ]
    if repeated := [title for title, count in Counter(others).items() if count > 1]:
        raise HeldOutError(f"{sheet.path}: more than one column is named {repeated[0]}.")
    flags = {t: sheet.parse(t, _read_label, float) for t in others if _is_flag(sheet, t)}
    numeric = [title for title in others if title not in flags and is_numeric(sheet, title)]
    columns = read_numbers(sheet, numeric) | flags
    features = {name: columns[name] for name in sorted(columns) if pd.notna(columns[name]).any()}
    if not features:
        raise HeldOutError(f"{sheet.path}: no numeric feature beside country, date and label.")

    sheet.dropped.update(f"column without numbers: {t}" for t in others if t not in features)
    key = {"country": sheet.parse(country, read_country), "date": read_days(sheet, date)}
    refuse_split_days(sheet, pd.DataFrame(key), [date, *(t for t in others if t not in columns)])
    labels = sheet.parse(label, _read_label, float) if label else math.nan
    rows = pd.DataFrame(key | {"label": labels} | features, copy=False)
    rows = screen(rows, exclude, sheet.dropped)
    if rows.empty:
        raise HeldOutError(
            f"No data: every row of {sheet.path} was dropped ({', '.join(sheet.dropped)})."
        )
    rows = one_row_a_day(rows, lambda row: f"{sheet.path}, {sheet.place(row)}", sheet.dropped)
    return rows, sorted(set(columns) - set(features))
