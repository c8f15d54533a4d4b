"""OONI aggregation exports in; one row a country, day and series out.

A series is a site category in capitals (NEWS), or a test in lower case (tor).
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import UNKNOWN, countries
from heldout.errors import HeldOutError
from heldout.sources.dates import read_moments
from heldout.sources.numbers import read_count
from heldout.sources.screening import drop, read_country, screen
from heldout.sources.sheets import Sheet, check_size, read_sheet

OUTCOMES = ["anomaly_count", "confirmed_count", "failure_count", "ok_count"]
COUNTS = [*OUTCOMES, "measurement_count"]
UNCATEGORISED = "ALL"
_KEY = ["country", "date", "series"]
# Axes that split a day further. Their rows are summed.
_FINER_AXES = ("probe_asn", "domain", "input", "blocking_type")


def country_in_name(path: Path) -> str | None:
    """The code that ends a file name, as in wc_IR.csv or a browser's "wc_IR (1).csv"."""
    match = re.search(r"(?:^|[\W_\d])([a-z]{2})(?:[ _-]*(?:\(\d+\)|copy))*$", path.stem, re.I)
    code = match[1].upper() if match else None
    return code if code == UNKNOWN or code in countries() else None


def read_exports(
    paths: Sequence[Path], exclude: Collection[str] = ()
) -> tuple[pd.DataFrame, Counter[str]]:
    """Counts by country, date and series, and how many rows were dropped for each reason."""
    check_size(paths)
    dropped: Counter[str] = Counter()
    parts = []
    # Text becomes numbers at once: ten years of rows would not fit as Python strings.
    numbering: dict[str, dict[str, int]] = {"country": {}, "series": {}, "grain": {}, "slice": {}}
    for number, path in enumerate(paths):
        if country_in_name(path) in exclude and not read_sheet(path, True).find("probe_cc"):
            dropped["file of an excluded country"] += 1
            continue
        sheet = read_sheet(path)
        dropped += sheet.dropped
        if not len(sheet):
            dropped["empty file"] += 1
            continue
        parts.append(_read_export(sheet, numbering) | {"file": np.full(len(sheet), number, "i4")})
    if not parts:
        raise HeldOutError(
            f"No data: {paths[0] if len(paths) == 1 else 'every export'} is empty or excluded. "
            "A day without measurements is unknown, not clean."
        )
    names = list(parts[0])
    rows = pd.DataFrame(
        {name: np.concatenate([part.pop(name) for part in parts]) for name in names}, copy=False
    )
    for name in ("country", "series"):
        labels = list(numbering[name])
        rows[name] = pd.Categorical.from_codes(rows[name], labels).set_categories(sorted(labels))
    rows = screen(rows, exclude, dropped)
    if rows.empty:
        raise HeldOutError(f"No data: every row was dropped ({', '.join(dropped)}).")
    return tidy(_whole_days(rows, paths, dropped)), dropped


def tidy(raw: pd.DataFrame) -> pd.DataFrame:
    """OONI's five counts as the three that the study uses."""
    counts = raw[_KEY].assign(
        measurements=raw["measurement_count"],
        tested=raw["measurement_count"] - raw["failure_count"],
        blocked=raw["anomaly_count"] + raw["confirmed_count"],
    )
    for name in ("country", "series"):
        counts[name] = counts[name].astype("category").cat.remove_unused_categories()
    return counts.sort_values(_KEY, ignore_index=True)


def _read_export(sheet: Sheet, numbering: dict[str, dict[str, int]]) -> dict[str, NDArray[Any]]:
    def number(kind: str, text: str) -> int:
        return numbering[kind].setdefault(text, len(numbering[kind]))

    moments = read_moments(sheet, sheet.require("measurement_start_day"))
    counts = _read_counts(sheet)
    days = moments.astype("datetime64[D]")
    _refuse_coarse_grain(sheet, np.unique(days))

    if title := sheet.find("probe_cc", "country"):
        country = sheet.parse(title, lambda cell: number("country", read_country(cell)), "i2")
    elif code := country_in_name(sheet.path):
        country = np.full(len(sheet), number("country", code), "i2")
    else:
        raise HeldOutError(
            f"{sheet.path}: no country. Add a probe_cc column, or end the file name with the "
            "country's code, as in export_IR.csv."
        )

    series = np.full(len(sheet), number("series", UNCATEGORISED), "i4")
    for column, spell in (("category_code", _category), ("test_name", _test)):
        if title := sheet.find(column):
            named = sheet.parse(title, lambda cell, f=spell: number("series", f(cell)), "i4")  # type: ignore[misc]
            series = np.where(named == number("series", UNCATEGORISED), series, named)
            _refuse_cut_name(sheet, title)

    axes = [axis for axis in _FINER_AXES if sheet.find(axis)]
    slices = np.zeros(len(sheet), "i8")
    for axis in axes:
        codes = sheet.parse(sheet.require(axis), lambda cell: number("slice", cell), "i8")
        slices = slices * 2**31 + codes
    grain = number("grain", f"{axes}, hourly: {(moments != days).any()}")
    return counts | {
        "country": country,
        "date": moments,
        "series": series,
        "slice": slices,
        "grain": np.full(len(sheet), grain, "i1"),
        "line": np.asarray(sheet.positions, "i4"),
    }


def _read_counts(sheet: Sheet) -> dict[str, NDArray[np.int64]]:
    counts = {name: sheet.parse(sheet.require(name), read_count, np.int64) for name in COUNTS}
    total = np.sum([counts[name] for name in OUTCOMES], axis=0)
    excess = total - counts.pop("measurement_count")
    if excess.any():
        row = int(np.flatnonzero(excess)[0])
        reason = (
            f"the counts do not add up: anomaly, confirmed, failure and ok make {total[row]}, but "
            f"measurement_count is {total[row] - excess[row]}"
        )
        if excess[row] == counts["confirmed_count"][row]:
            reason += ". Old exports count confirmed inside anomaly; download this one again"
        sheet.refuse(row, reason)
    return counts | {"measurement_count": total}


def _category(cell: str) -> str:
    if not re.fullmatch("[A-Z]{2,12}", cell.upper()):
        raise ValueError(f"{cell!r} is not a category code")
    return cell.upper()


def _test(cell: str) -> str:
    name = re.sub("[ -]", "_", cell.lower())
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise ValueError(f"{cell!r} is not a test name")
    return UNCATEGORISED if name == "web_connectivity" else name


def _refuse_cut_name(sheet: Sheet, title: str) -> None:
    """A cut inside the last cell leaves a row of the right width, with "psi" for "psiphon"."""
    if sheet.ends_in_mid_line and title == sheet.titles[-1]:
        *earlier, last = sheet.cells(title).to_pylist()
        if last not in earlier and last != "tor" and any(n.startswith(last) for n in set(earlier)):
            sheet.refuse(len(sheet) - 1, f"{last!r} is only the start of a {title}")


def _refuse_coarse_grain(sheet: Sheet, days: NDArray[np.datetime64]) -> None:
    # OONI's weeks start on Sunday. Six scattered days all do so once in 100,000 files.
    weekly = len(days) >= 6 and np.is_busday(days, weekmask="Sun").all()
    monthly = len(days) >= 4 and (days == days.astype("datetime64[M]")).all()
    if weekly or monthly:
        raise HeldOutError(
            f"{sheet.path}: its rows are {'weeks' if weekly else 'months'}, not days. "
            "Export it again with time_grain=day."
        )


def _once(
    rows: pd.DataFrame, key: list[str], paths: Sequence[Path], dropped: Counter[str]
) -> pd.DataFrame:
    """One row for each key, provided that its copies agree."""
    repeated = rows.duplicated(key)
    if repeated.any():
        versions = rows[rows.duplicated(key, keep=False)].drop_duplicates(key + COUNTS)
        clashes = versions[versions.duplicated(key, keep=False)].sort_values(key, kind="stable")
        if len(clashes):
            one, other = clashes.iloc[0], clashes.iloc[1]
            advice = (
                "Is the column that tells them apart missing, such as category_code or test_name?"
                if one["file"] == other["file"]
                else "OONI rescores old measurements: keep one export."
            )
            raise HeldOutError(
                f"{paths[one['file']]}, line {one['line']} and {paths[other['file']]}, line "
                f"{other['line']} disagree about {one['country']}, {one['series']}, on "
                f"{one['date']:%Y-%m-%d}. {advice}"
            )
    return drop(rows, repeated, "repeated row", dropped)


def _whole_days(rows: pd.DataFrame, paths: Sequence[Path], dropped: Counter[str]) -> pd.DataFrame:
    rows = _once(rows, [*_KEY, "grain", "slice"], paths, dropped)
    days = rows["date"].dt.floor("D")
    if rows["slice"].any() or rows["grain"].any() or (days != rows["date"]).any():
        how = dict.fromkeys(COUNTS, "sum") | {"file": "first", "line": "first"}
        rows = rows.assign(date=days).groupby([*_KEY, "grain"], as_index=False).agg(how)
        rows = _once(rows, _KEY, paths, dropped)
    totals = rows["series"] == UNCATEGORISED
    if totals.any():
        by_category = ~totals & rows["series"].str.isupper()
        covered = by_category.groupby([rows["country"], rows["date"]]).transform("any")
        rows = drop(
            rows, totals & covered, "total of a day that is also given by category", dropped
        )
    return rows
