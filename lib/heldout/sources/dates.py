"""Dates as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from heldout.errors import HeldOutError
from heldout.sources.sheets import Sheet

_NUMERIC = re.compile(r"(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})\.?(?:[ T,]+(.+))?")
_CLOCK = re.compile(r"[ T,]+\d{1,2}:\d.*")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ORDERS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}


@lru_cache(maxsize=200_000)
def _read(cell: str, order: str) -> datetime:
    text = unicodedata.normalize("NFKC", cell)
    try:
        if numeric := _NUMERIC.fullmatch(text):
            *parts, clock = numeric.groups()
            named = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
            year = int(named["y"]) + {2: 2000, 4: 0}[len(named["y"])]
            day = date(year, int(named["m"]), int(named["d"]))
            return datetime.combine(day, parser.parse(clock).timetz() if clock else time())
        if re.fullmatch(r"\d{8}", text):
            return datetime.fromisoformat(text)
        if re.search("[a-z]{3}", text, re.I):
            # dateutil fills in what is missing, so two defaults expose "March 2022".
            first, second = (parser.parse(text, default=datetime(n, n, n)) for n in (1, 3))
            if first == second:
                return first
    except ValueError, KeyError, OverflowError:
        pass
    # Day 1 of a spreadsheet is in 1900 or in 1904, and the file does not say which.
    cause = ", but a spreadsheet's day number" if re.fullmatch(r"\d{5}(\.\d+)?", text) else ""
    raise ValueError(f"{cell!r} is not a date{cause}. Write dates as YYYY-MM-DD")


@lru_cache(maxsize=200_000)
def _read_day(cell: str, order: str) -> datetime:
    """A clock that cannot be, such as "17:00 AM", leaves the day as plain as it was."""
    try:
        return _read(cell, order)
    except ValueError:
        with suppress(ValueError):
            return _read(_CLOCK.sub("", cell), order)
        raise


def _readings(cells: Sequence[str], order: str) -> list[datetime]:
    readings = []
    for cell in cells:
        try:
            readings.append(_read_day(cell, order))
        except ValueError:
            continue
    return readings


def date_order(sheet: Sheet, *titles: str) -> str:
    """The one order of day and month under which the most cells of these columns are dates."""
    columns = [sheet[title] for title in titles]
    cells = [
        cell
        for c in columns
        for cell in c.cells.filter(c.matches(r"^\d{1,2}[-/.] ?\d")).to_pylist()
    ]
    readings = {order: _readings(cells, order) for order in _ORDERS}
    if any(moment.year > date.today().year for moment in readings["ymd"]):
        del readings["ymd"]
    best, runner_up = sorted(readings, key=lambda order: -len(readings[order]))[:2]
    if len(readings[runner_up]) == len(cells) and readings[best] != readings[runner_up]:
        example = next(c for c in cells if _read_day(c, best) != _read_day(c, runner_up))
        raise HeldOutError(
            f"{sheet.path}: {titles[0]} is ambiguous: dates such as {example!r} read equally well "
            f"{_ORDERS[best]} and {_ORDERS[runner_up]}. Write dates as YYYY-MM-DD."
        )
    return best


@lru_cache(maxsize=200_000)
def _moment(cell: str, order: str, in_utc: bool) -> np.datetime64:
    moment = _read(cell, order)
    if in_utc and moment.tzinfo:
        moment = moment.astimezone(UTC)
    return np.datetime64(moment.replace(tzinfo=None), "s")


def read_moments(sheet: Sheet, title: str) -> NDArray[np.datetime64]:
    """The distinct cells as times in UTC, in which OONI counts its days."""
    if (moments := sheet.cast(title, "timestamp[s]")) is not None:
        return moments
    order = date_order(sheet, title)
    return sheet.read(title, lambda cell: _moment(cell, order, True), "datetime64[s]")


def read_days(sheet: Sheet, title: str) -> NDArray[np.datetime64]:
    """Calendar days as written, whatever time or zone follows them."""
    order = date_order(sheet, title)
    days = sheet.parse(title, lambda cell: _moment(cell, order, False), "datetime64[D]")
    return days.astype("datetime64[s]")


def read_days_and_times(
    sheet: Sheet, title: str, order: str, blanks: Sequence[str] = ()
) -> tuple[NDArray[np.datetime64], NDArray[np.datetime64], NDArray[np.bool_]]:
    """Days as written, times in UTC where given, and whether a clock or weekday is odd."""

    def read(cell: str) -> tuple[date | None, np.datetime64 | None, bool]:
        if cell.casefold() in blanks:
            return None, None, False
        day, weekday = _read_day(cell, order).date(), cell[:3].casefold()
        is_odd = weekday in _WEEKDAYS and weekday != _WEEKDAYS[day.weekday()]
        try:
            return day, _moment(cell, order, True) if _CLOCK.search(cell) else None, is_odd
        except ValueError:
            return day, None, True

    cells = sheet.parse(title, read, [("day", "M8[s]"), ("time", "M8[s]"), ("is_odd", "?")])
    return cells["day"], cells["time"], cells["is_odd"]
