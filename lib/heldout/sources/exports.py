"""One OONI aggregation export as arrays of numbers. counts.py puts many together.

A series is a site category in capitals (NEWS), or a test in lower case (tor).
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import UNKNOWN, countries
from heldout.errors import HeldOutError
from heldout.sources.dates import read_moments
from heldout.sources.numbers import MISSING, read_counts
from heldout.sources.screening import EARLIEST, country_faults, date_faults, mark, read_country
from heldout.sources.sheets import Sheet
from heldout.sources.storage import plain_name

UNCATEGORISED = "ALL"
# Axes that split a day further. Their rows are summed.
_FINER_AXES = ("probe_asn", "domain", "input", "blocking_type")


@dataclass
class Export:
    path: Path
    place: Callable[[int], str]
    # Each of the three has its distinct values, and each row's place among them.
    keys: dict[str, tuple[NDArray[Any], NDArray[Any]]]  # country, day (since 2000), series
    counts: dict[str, NDArray[Any]]  # measurements, tested, blocked
    wanted: NDArray[np.bool_]
    # What splits its days, and a hash of each row's hour, network and so on.
    grain: tuple[str, ...]
    slices: NDArray[np.uint64] | None
    # Its days, unless it states its grain or has hours. They may stand for weeks or months.
    doubtful_days: NDArray[np.datetime64] | None
    named_country: str | None
    dropped: Counter[str]


def country_in_name(path: Path) -> str | None:
    """The code that ends a file name, as in wc_IR.csv or a browser's "wc_IR (1).csv"."""
    stem = plain_name(path).stem
    match = re.search(r"(?:^|[\W_\d])([a-z]{2})(?:[ _-]*(?:\(\d+\)|copy))*$", stem, re.I)
    code = match[1].upper() if match else None
    return code if code == UNKNOWN or code in countries() else None


def read_export(sheet: Sheet, exclude: Collection[str]) -> Export:
    day = sheet.require("measurement_start_day")
    moments = read_moments(sheet, day)
    days = moments.astype("datetime64[D]")
    counts = _read_counts(sheet)

    named = None
    if title := sheet.find("probe_cc", "country"):
        country = sheet.read(title, lambda cell: cell and read_country(cell)), sheet[title].codes
    elif named := country_in_name(sheet.path):
        country = np.array([named], object), np.zeros(len(sheet), "u1")
    else:
        raise HeldOutError(
            f"{sheet.path}: no country. Add a probe_cc column, or end the file name with the "
            "country's code, as in export_IR.csv."
        )
    series = _read_series(sheet)

    wanted = np.ones(len(sheet), bool)
    mark(wanted, country_faults(country[0], exclude), country[1], sheet.dropped)
    mark(wanted, date_faults(days), sheet[day].codes, sheet.dropped)
    mark(wanted, np.where(series[0] == "", "no category or test", ""), series[1], sheet.dropped)

    finer = {axis: title for axis in _FINER_AXES if (title := sheet.find(axis))}
    parts = {axis: sheet.parse(title, hash, "i8") for axis, title in finer.items()}
    if (moments != days).any():
        parts["hour"] = moments[sheet[day].codes]
    slices = pd.util.hash_pandas_object(pd.DataFrame(parts), index=False) if parts else None
    return Export(
        sheet.path,
        sheet.place,
        {
            "country": country,
            "day": ((days - EARLIEST).astype(int), sheet[day].codes),
            "series": series,
        },
        counts,
        wanted,
        tuple(parts),
        None if slices is None else slices.to_numpy(),
        None if _states_days(sheet) or "hour" in parts else np.unique(days),
        named,
        sheet.dropped,
    )


def _read_counts(sheet: Sheet) -> dict[str, NDArray[Any]]:
    """OONI's five counts as the three that the study uses."""
    titles = [f"{name}_count" for name in ("anomaly", "confirmed", "failure", "measurement")]
    anomaly, confirmed, failure, total = map(sheet.require, titles)
    measurements = read_counts(sheet, total)
    tested = measurements - read_counts(sheet, failure)
    blocked = read_counts(sheet, anomaly) + read_counts(sheet, confirmed)
    faulty = blocked > tested
    if ok := sheet.find("ok_count"):
        # Older replies lack ok_count, or count failures inside it.
        made = read_counts(sheet, ok) + blocked
        faulty |= (made != tested) & (made != measurements)
    if faulty.any():
        row = int(faulty.argmax())
        together = (made if ok else blocked)[row] + measurements[row] - tested[row]
        reason = (
            f"the counts do not add up: anomaly, confirmed, failure and ok make {together}, but "
            f"measurement_count is {measurements[row]}"
        )
        if together - measurements[row] == read_counts(sheet, confirmed)[row] > 0:
            reason += ". Old exports count confirmed inside anomaly; download this one again"
        sheet.refuse(row, reason)
    return {"measurements": measurements, "tested": tested, "blocked": blocked}


def _read_series(sheet: Sheet) -> tuple[NDArray[np.object_], NDArray[Any]]:
    """A test other than Web Connectivity has no category. A blank stands for no series."""
    names, codes = np.array([UNCATEGORISED], object), np.zeros(len(sheet), "u1")
    if title := sheet.find("category_code"):
        names, codes = sheet.read(title, _category), sheet[title].codes
        _refuse_cut_name(sheet, title)
    if title := sheet.find("test_name"):
        tests, test_codes = sheet.read(title, _test), sheet[title].codes
        _refuse_cut_name(sheet, title)
        is_web = (tests == "web_connectivity")[test_codes]
        codes = np.where(is_web, codes, test_codes.astype("u4") + len(names))
        names = np.concatenate([names, tests])
    return names, codes


def _category(cell: str) -> str:
    if cell.casefold() in MISSING:
        return ""
    if not re.fullmatch("[A-Z]{2,12}", cell.upper()):
        raise ValueError(f"{cell!r} is not a category code")
    return cell.upper()


def _test(cell: str) -> str:
    name = re.sub("[ -]", "_", cell.lower())
    if not re.fullmatch("([a-z][a-z0-9_]*)?", name):
        raise ValueError(f"{cell!r} is not a test name")
    return name


def _refuse_cut_name(sheet: Sheet, title: str) -> None:
    """A cut inside the last cell leaves a row of the right width, with "psi" for "psiphon"."""
    if sheet.ends_in_mid_line and title == sheet.titles[-1]:
        names, codes = sheet[title].cells.to_pylist(), sheet[title].codes
        last = names.pop(codes[-1])
        if codes[-1] not in codes[:-1] and last != "tor" and any(n.startswith(last) for n in names):
            sheet.refuse(len(sheet) - 1, f"{last!r} is only the start of a {title}")


def _states_days(sheet: Sheet) -> bool:
    def is_fine(cell: str) -> bool:
        if cell.lower() not in ("day", "hour"):
            raise ValueError(f"{cell!r} is not day or hour. Export it again with time_grain=day")
        return True

    title = sheet.find("time_grain")
    return bool(title and sheet.read(title, is_fine).all())
