"""Incident lists: a country, a start and an end. Access Now's STOP sheets are such lists."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import countries, country_code
from heldout.sources.dates import date_order, read_days
from heldout.sources.formats import read_sheet
from heldout.sources.numbers import MISSING, read_count
from heldout.sources.screening import drop, read_country
from heldout.sources.sheets import Sheet

START, END = ("start", "start_date"), ("end", "end_date")
_TYPES = {
    "country": "str",
    "start": "datetime64[s]",
    "end": "datetime64[s]",
    "national": "bool",
    "extent": "str",
}
_NATIONAL = re.compile(
    # The "National Capital Territory" is Delhi, and "40 regions across the country" are not all.
    r"\b(nation|country)[- ]?wi?de\b|\b(entire|whole|most of the) (country|nation)\b"
    r"|^national(ly)?\W*($|except|but|excl|shutdown|level)|^(across|throughout) the country"
    r"|^(all|nearly every) (regions?|provinces|states)\W*($|except)",
    re.I,
)


def read_incidents(
    paths: Sequence[Path], period: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame, Counter[str]]:
    """The events, the periods that the lists cover, and a count of what was dropped.

    An event has `country`, `start`, an inclusive `end`, `national`, and an `extent` of "full",
    "service", "throttling" or "unknown". A period has `start` and `end`. A stated `period`, as its
    first and last day, takes the place of the lists' own years.
    """
    dropped: Counter[str] = Counter()
    lists, years = [], set[int]()
    for sheet in map(read_sheet, paths):
        if len(sheet):
            events, covered = _read_list(sheet, dropped)
            lists.append(events)
            years.update(covered)
        else:
            dropped["empty incident list"] += 1
        dropped += sheet.dropped
    spans = [period] if period else _spans(sorted(years))
    periods = pd.DataFrame(spans, columns=["start", "end"]).astype("datetime64[s]")
    if not years:
        return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES), periods, dropped

    events = pd.concat(lists, ignore_index=True)
    # An event that goes on is listed again the next year, so "ongoing" stops with its own year.
    year_end = pd.to_datetime(events["year"].astype(str) + "-12-31")
    year_end = year_end.mask(events["year"] == max(years), periods["end"].max())
    events["end"] = events["end"].fillna(year_end.clip(lower=events["start"]))
    events = events.sort_values("end", ascending=False, kind="stable")
    repeated = events.duplicated(["country", "start", "national", "extent", "twin"])
    events = drop(events, repeated, "incident listed again", dropped)
    events = events[list(_TYPES)].astype(_TYPES)
    return events.sort_values(list(_TYPES), ignore_index=True), periods, dropped


def _spans(years: list[int]) -> list[Sequence[str]]:
    firsts = [year for year in years if year - 1 not in years]
    lasts = [year for year in years if year + 1 not in years]
    return [(f"{a}-01-01", f"{b}-12-31") for a, b in zip(firsts, lasts, strict=True)]


def _read_list(sheet: Sheet, dropped: Counter[str]) -> tuple[pd.DataFrame, set[int]]:
    """One list's events, each with the last `year` that the list speaks for, and its years."""
    start, end = sheet.require(*START), sheet.require(*END)
    order = date_order(sheet, start, end)
    status = _words(sheet, "shutdown_status")
    said_ongoing = _words(sheet, end).eq("ongoing") | status.str.startswith("ongoing")
    events = pd.DataFrame(
        {
            "country": sheet.parse(sheet.require("country", "probe_cc"), _read_countries),
            "start": read_days(sheet, start, order),
            "end": read_days(sheet, end, order, blanks=[*MISSING, "ongoing"]),
            "national": _national(sheet),
            "extent": _extent(sheet),
        }
    )
    # With no end, and a status other than "ongoing", only the first day is known.
    is_over = ~said_ongoing & status.ne("")
    if year := sheet.find("count_year"):
        events["year"] = sheet.parse(year, _read_year, int)
        years = set(events["year"])
        # The combined sheet's early years state no status, but would list again what went on.
        last_listed = events.groupby(["country", "start"])["year"].transform("max")
        is_over |= (
            ~said_ongoing & events["year"].eq(last_listed) & events["year"].add(1).isin(years)
        )
    else:
        years = _years(events, carries_over=bool(sheet.find("shutdown_status", "geo_scope")))
        events["year"] = max(years, default=0)
    events["end"] = events["end"].fillna(events["start"].where(is_over))

    events = events.assign(country=events["country"].str.split()).explode("country")
    events = events.reset_index(drop=True)
    unknown = ~events["country"].isin(list(countries()))
    events = drop(events, unknown, "incident in no known country", dropped)
    backwards = events["end"] < events["start"]
    events = drop(events, backwards, "incident ends before it starts", dropped)
    future = events["start"].dt.year > date.today().year
    events = drop(events, future, "incident dated in the future", dropped)
    # Two towns cut off on one day are two events, though they look alike here.
    twin = events.groupby(["country", "start", "national", "extent", "year"]).cumcount()
    return events.assign(twin=twin), years


def _years(events: pd.DataFrame, carries_over: bool) -> set[int]:
    """From the first event's year to the last's. What STOP carries over from before adds none."""
    events = events[events["start"].dt.year <= date.today().year]
    if events.empty:
        return set()
    first, last = events["start"].dt.year.agg(["min", "max"])
    if carries_over:
        first = events["end"].dt.year.fillna(last).clip(events["start"].dt.year, last).min()
    return set(range(int(first), int(last) + 1))


def _read_year(cell: str) -> int:
    year = read_count(cell)
    if not 1900 <= year <= 9999:
        raise ValueError(f"{cell!r} is not a year")
    return year


def _read_countries(cell: str) -> str:
    """Codes, apart by spaces."""
    return " ".join(read_country(name.strip()) for name in cell.strip(";").split(";"))


def _words(sheet: Sheet, *names: str) -> pd.Series:
    """A column in lower case, blank where it has no value or the sheet has no such column."""
    title = sheet.find(*names)
    cells = pd.Series(sheet.parse(title, str.casefold) if title else [""] * len(sheet), dtype="str")
    return cells.mask(cells.isin(MISSING), "").replace(r"\s+", " ", regex=True)


def _national(sheet: Sheet) -> pd.Series:
    area, scope = _words(sheet, "area_name", "scope"), _words(sheet, "geo_scope")
    if area.eq("").all() and scope.eq("").all():
        return pd.Series(True, area.index)
    own = sheet.parse(sheet.require("country", "probe_cc"), _read_countries)
    said = [_says_national(*pair) for pair in zip(area.mask(area.eq(""), scope), own, strict=True)]
    return (area.eq("") & scope.str.contains("more than one state")) | np.array(said)


def _says_national(area: str, country: str) -> bool:
    with suppress(ValueError):
        return country_code(re.sub("^(entire|whole of|all of) |/.*", "", area)) == country
    return bool(_NATIONAL.search(area))


def _extent(sheet: Sheet) -> NDArray[np.str_]:
    extent, method = _words(sheet, "shutdown_extent"), _words(sheet, "shutdown_type")
    full = extent.str.contains("full")
    kinds = {
        "service": extent.str.contains("service") & ~full,
        "throttling": extent.str.startswith("throttl") | method.str.fullmatch(r"throttl\w*"),
        "full": full,
    }
    return np.select(list(kinds.values()), list(kinds), "unknown")
