"""Incident lists: a country, a start and an end. Access Now's STOP and IODA's are such lists."""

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
from heldout.sources.dates import date_order, read_days_and_times
from heldout.sources.formats import read_sheet
from heldout.sources.numbers import MISSING, read_count
from heldout.sources.screening import drop, read_country
from heldout.sources.sheets import Sheet

START = ("start", "start_date", "begin", "begin_date", "start_time", "begin_time")
END = ("end", "end_date", "end_time")
_NAMES = ("country", "country_name")
_CODES = ("probe_cc", "country_code", "cc", "iso", "iso2", "iso3", "iso_code", "country_iso3")
COUNTRY = (*_NAMES, *_CODES)
_IODA_NAMES = {
    "Bonaire/Sint Eustatius/Saba": "BQ",
    "Democratic Republic of (DRC)": "CD",
    "European Union": "EU",
    "Ivory Coast (Cote d'Ivoire)": "CI",
    "Kyrgyz Republic (Kyrgyzstan)": "KG",
    "Palestinian Territories": "PS",
    "United States of America (USA)": "US",
}
_ROWS_NAMED = 20
_SAME = ["country", "start", "national", "extent"]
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
    r"|^(all|nearly every) (regions?|provinces|states)\W*($|except)|^country$",
    re.I,
)
# A cell that is one of these and no more marks its column as a scope.
_WHOLE = r"national(ly)?|(nation|country)[- ]?wide|((entire|whole) )?country"
_PART = r"(region(al)?|local|sub-?national|provinc(e|ial)|district|city)( ?[(:].*)?|as \(.*"


def read_incidents(
    paths: Sequence[Path], period: Sequence[str] = (), with_times: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame, Counter[str]]:
    """The events, the periods that the lists cover, and a count of what was dropped.

    An event has `country`, `start`, an inclusive `end`, `national`, and an `extent` of "full",
    "service", "throttling" or "unknown". A period has `start` and `end`. A stated `period`, as its
    first and last day, takes the place of the lists' own years. `with_times` adds `began` and
    `ended`, which are missing where a list gives no time of day, or an odd one.
    """
    types = _TYPES | dict.fromkeys(("began", "ended") if with_times else (), "datetime64[s]")
    dropped: Counter[str] = Counter()
    lists, years = list[pd.DataFrame](), set[int]()
    for sheet in map(read_sheet, paths):
        if len(sheet):
            events, covered = _read_list(sheet, dropped)
            lists.append(events.assign(list=len(lists)))
            years.update(covered)
        else:
            dropped["empty incident list"] += 1
        dropped += sheet.dropped
    spans = [period] if period else _spans(sorted(years))
    periods = pd.DataFrame(spans, columns=["start", "end"]).astype("datetime64[s]")
    if not years:
        return pd.DataFrame(columns=list(types)).astype(types), periods, dropped

    events = pd.concat(lists, ignore_index=True)
    events = drop(events, _ends_elsewhere(events), "incident listed again", dropped)
    # Two towns cut off on one day are two events, though they look alike here.
    events = events.assign(twin=events.groupby([*_SAME, "list", "year"]).cumcount())
    # An event that goes on is listed again the next year, so "ongoing" stops with its own year.
    year_end = pd.to_datetime(events["year"].astype(str) + "-12-31")
    year_end = year_end.mask(events["year"] == max(years), periods["end"].max())
    events["end"] = events["end"].fillna(year_end.clip(lower=events["start"]))
    events = events.sort_values("end", ascending=False, kind="stable")
    repeated = events.duplicated([*_SAME, "twin"])
    events = drop(events, repeated, "incident listed again", dropped)
    events = events[list(types)].astype(types)
    return events.sort_values(list(types), ignore_index=True), periods, dropped


def _ends_elsewhere(events: pd.DataFrame) -> pd.Series:
    """Rows without an end whose event has one in another row. A later "ongoing" stands."""
    same = [events[name] for name in (*_SAME, "area")]
    stated_in = events["year"].where(events["has_end"]).groupby(same).transform("max")
    goes_on = events["said_ongoing"] & (events["year"] > stated_in)
    return events["end"].isna() & stated_in.notna() & ~goes_on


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
    country = _countries(sheet)
    area, national = _scope(sheet, country)
    first_day, began, odd_start = read_days_and_times(sheet, start, order)
    last_day, ended, odd_end = read_days_and_times(sheet, end, order, [*MISSING, "ongoing"])
    events = pd.DataFrame(
        {
            "country": country,
            "start": first_day,
            "end": last_day,
            "national": national,
            "extent": _extent(sheet),
            "began": began,
            "ended": ended,
            "area": area.mask(national, ""),
            "has_end": ~np.isnat(last_day),
            "said_ongoing": said_ongoing,
        }
    )
    backwards = last_day < first_day
    odd = (odd_start | odd_end | (ended < began)) & ~backwards
    events.loc[odd, ["began", "ended"]] = pd.NaT
    _name_rows(sheet, backwards, "incident ends before it starts", dropped)
    _name_rows(sheet, odd, "odd time or weekday; the incident keeps its dates", dropped)
    # With no end, and a status other than "ongoing", only the first day is known. So it is in
    # IODA's list, whose outages mostly last hours.
    is_over = ~said_ongoing & (status.ne("") | bool(sheet.find("begin_time")))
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

    events = events.assign(country=events["country"].str.split())[~backwards]
    events = events.explode("country", ignore_index=True)
    unknown = ~events["country"].isin(list(countries()))
    events = drop(events, unknown, "incident in no known country", dropped)
    future = events["start"].dt.year > date.today().year
    return drop(events, future, "incident dated in the future", dropped), years


def _name_rows(sheet: Sheet, rows: NDArray[np.bool_], reason: str, dropped: Counter[str]) -> None:
    if count := int(rows.sum()):
        places = [sheet.place(int(row)) for row in np.flatnonzero(rows)[:_ROWS_NAMED]]
        more = f" and {count - _ROWS_NAMED} more" if count > _ROWS_NAMED else ""
        dropped[f"{reason} ({sheet.path.name}, {', '.join(places)}{more})"] += count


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
    names = (name.strip() for name in cell.strip(";").split(";"))
    return " ".join(_IODA_NAMES.get(name) or read_country(name) for name in names)


def _countries(sheet: Sheet) -> list[str]:
    """A valid code settles a row's country, however its name is spelled."""
    name, code = sheet.find(*_NAMES), sheet.find(*_CODES)
    if not (name and code):
        return list(sheet.parse(sheet.require(*COUNTRY), _read_countries))
    found = []
    for row, cells in enumerate(zip(sheet.parse(code, str), sheet.parse(name, str), strict=True)):
        with suppress(ValueError):
            if ";" not in cells[1] and (known := country_code(cells[0])) in countries():
                found.append(known)
                continue
        try:
            found.append(_read_countries(cells[1] or cells[0]))
        except ValueError as error:
            sheet.refuse(row, f"in {name}, {error}")
    return found


def _words(sheet: Sheet, *names: str) -> pd.Series:
    """A column in lower case, blank where it has no value or the sheet has no such column."""
    title = sheet.find(*names)
    cells = pd.Series(sheet.parse(title, str.casefold) if title else [""] * len(sheet), dtype="str")
    return cells.mask(cells.isin(MISSING), "").replace(r"\s+", " ", regex=True)


def _scope(sheet: Sheet, country: list[str]) -> tuple[pd.Series, pd.Series]:
    """What each row says of its area, and whether that is the whole country."""
    area, scope = _words(sheet, "area_name", "scope"), _words(sheet, "geo_scope")
    if area.eq("").all() and scope.eq("").all():
        area = _scope_by_content(sheet)
    said = [
        _says_national(*pair) for pair in zip(area.mask(area.eq(""), scope), country, strict=True)
    ]
    return area, (area.eq("") & scope.str.contains("more than one state")) | np.array(said)


def _scope_by_content(sheet: Sheet) -> pd.Series:
    """The column that says "Regional" or "Nationwide" most often, whatever its heading."""
    marks = {
        title: column.matches(f"^({_WHOLE}|{_PART})$")[column.codes].sum()
        for title, column in zip(sheet.titles, sheet.columns, strict=True)
        if sheet.titles.count(title) == 1
    }
    title = max(marks, key=marks.__getitem__)
    cells = _words(sheet, title)
    # Among remarks, one "Nationwide" does not make every other row local.
    lists_areas = 2 * marks[title] >= cells.ne("").sum() or re.search(
        "region|area|scope|geo|locat|place|cover|level", title, re.I
    )
    if lists_areas and cells.str.fullmatch(_WHOLE).any():
        return cells
    is_local = cells.ne("") if lists_areas and marks[title] else cells.str.fullmatch(_PART)
    return cells.where(is_local, "national")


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
