"""Daily series in which an event can show: Tor's users, OONI's tests, or any daily count."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.events.levels import (
    KNOWN_DAYS,
    USUAL_DAYS,
    WORLD,
    Course,
    Flags,
    Watch,
    follow_course,
    keep_watch,
)
from heldout.panel.features import web_counts
from heldout.panel.grid import Floats, Grid, last_before, ratio
from heldout.sources.coverage import coarse_grain
from heldout.sources.exports import UNCATEGORISED
from heldout.sources.inputs import Inputs

__all__ = ["KNOWN_DAYS", "USUAL_DAYS", "WORLD", "Flags", "Signal", "signals"]

# The last day of each country whose own file ends before the others.
Ends = Mapping[str, str | pd.Timestamp]
# Blocked and tested counts, by what was tested.
Shares = dict[str, tuple[Floats, Floats]]
WATCHED = {
    "GRP": "social networks",
    "COMT": "messaging sites",
    "NEWS": "news sites",
    "facebook_messenger": "Facebook Messenger tests",
    "signal": "Signal tests",
    "telegram": "Telegram tests",
    "whatsapp": "WhatsApp tests",
    UNCATEGORISED: "tested sites",
}
ENDED, GAP = "its file has ended", "no data for most countries"


@dataclass(frozen=True)
class Signal:
    """Arrays are (countries, days). `count` is NaN on a day that is unknown."""

    name: str
    title: str
    unit: str
    grid: Grid
    count: Floats
    least: int
    # People turn to Tor when a service is blocked, so there a rise is a sign as well as a fall.
    rises: bool = False
    shares: Shares = field(default_factory=dict)
    # The blocked share of the sites that are not in `shares`.
    other_sites: Floats | None = None
    # Every other category and test, and all sites together. They are many, so each counts less.
    minor_shares: Shares = field(default_factory=dict)
    ends: Ends = field(default_factory=dict)

    @property
    def has_lulls(self) -> bool:
        """Tests stop whenever volunteers do, so a day without any need not be a blackout."""
        return not self.rises

    @cached_property
    def watch(self) -> Watch:
        return keep_watch(self.count, self.least, self.has_lulls)

    @property
    def usual(self) -> Floats:
        return self.watch.usual

    @property
    def dark(self) -> Flags:
        return self.watch.dark

    @cached_property
    def monitored(self) -> Flags:
        """Decided by earlier days alone, so that a blackout stays in view."""
        return (self.usual >= self.least) & ~np.isnan(self.count)

    @cached_property
    def goes_dark(self) -> Flags:
        """The first day of each blackout, and the day when what was left of the count goes too."""
        dark, none = (
            flags & (last_before(np.where(np.isnan(self.count), np.nan, flags)) == 0)
            for flags in (self.dark, self.count == 0)
        )
        return dark | (none & self.dark)

    @cached_property
    def level(self) -> Floats:
        """The count on a log scale, in units in which a country is monitored from 10."""
        return np.log(self.count * 10 / self.least + 3)

    @cached_property
    def course(self) -> Course:
        usual = self.usual * 10 / self.least
        return follow_course(self.level, usual, self.dark, self.monitored & ~self.dark)

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return pd.date_range(self.grid.first_day, periods=self.grid.days)

    def why_unmonitored(self, country: str, day: pd.Timestamp) -> str:
        """A phrase, or "" if the country was monitored on that day."""
        if country not in self.grid.countries:
            return "not in the data"
        if day not in self.dates:
            return "outside the days of the data"
        return str(self._reasons(country)[self.dates.get_loc(day)])

    def unmonitored_spans(self, country: str) -> pd.DataFrame:
        """The `start`, `end` and `reason` of each run of days that were not monitored."""
        reasons = self._reasons(country)
        starts = np.flatnonzero(np.append(True, reasons[1:] != reasons[:-1]))
        ends, wanted = np.append(starts[1:], len(reasons)) - 1, reasons[starts] != ""
        starts, ends = starts[wanted], ends[wanted]
        spans = {"start": self.dates[starts], "end": self.dates[ends], "reason": reasons[starts]}
        return pd.DataFrame(spans)

    def _reasons(self, country: str) -> NDArray[np.str_]:
        if country not in self.grid.countries:
            return np.full(self.grid.days, "not in the data")
        row = self.grid.countries.get_loc(country)
        unknown = np.isnan(self.count[row])
        reasons = {
            "": self.monitored[row],
            ENDED: self.dates > self.ends.get(country, self.dates[-1]),
            f"under {self.least} {self.unit} a day": self.usual[row] < self.least,
            GAP: unknown & self.gaps,
            "no value for that day": unknown,
        }
        too_new = f"fewer than {KNOWN_DAYS} earlier days"
        return np.select(list(reasons.values()), list(reasons), too_new)

    @cached_property
    def gaps(self) -> Flags:
        """The days on which most countries that would be monitored have no data."""
        expected = (self.usual >= self.least) & ~_after(self.ends, self.grid)
        unknown = np.isnan(self.count)
        return ((unknown & expected).sum(axis=0) > expected.sum(axis=0) / 2) | unknown.all(axis=0)


def signals(inputs: Inputs) -> dict[str, Signal]:
    """Every signal that the inputs hold, by name."""
    found = []
    if inputs.users is not None and len(inputs.users):
        found.append(tor_signal(inputs.users, inputs.users_kind, inputs.ends.get("users")))
    if inputs.counts is not None and len(inputs.counts):
        found.append(ooni_signal(inputs.counts, inputs.ends.get("counts")))
    for file, table in {"": inputs.table, **inputs.tables}.items():
        if table is not None and len(table):
            found += table_signals(table, inputs.ends.get(file))
    named: dict[str, Signal] = {}
    for signal in found:
        name = signal.name if signal.name not in named else f"{signal.name} {len(named) + 1}"
        named[name] = signal if name == signal.name else replace(signal, name=name)
    return named


def tor_signal(
    users: pd.DataFrame, kind: str | None = "bridge", ends: Ends | None = None
) -> Signal:
    grid = Grid.spanning(users)
    count = _daily(grid, users, "users")
    title = f"Tor {kind} users"
    return _without_gaps(Signal("tor", title, "Tor users", grid, count, 10, rises=True), ends)


def ooni_signal(counts: pd.DataFrame, ends: Ends | None = None) -> Signal:
    grid = Grid.spanning(counts)
    web = web_counts(counts)
    by_series = {
        str(series): _blocked_and_tested(grid, rows)
        for series, rows in counts.groupby("series", observed=True)
    }
    shares = {name: by_series[series] for series, name in WATCHED.items() if series in by_series}
    minor = {"all sites": _blocked_and_tested(grid, web)} | {
        f"{series} sites" if series.isupper() else f"{series} tests": pair
        for series, pair in by_series.items()
        if series not in WATCHED
    }
    others = ratio(*_blocked_and_tested(grid, web[~web["series"].isin(WATCHED)]))
    count = _daily(grid, web if len(web) else counts, "tested")
    signal = Signal("ooni", "OONI tests", "tests", grid, count, 100, False, shares, others, minor)
    return _without_gaps(signal, ends)


def table_signals(table: pd.DataFrame, ends: Ends | None = None) -> list[Signal]:
    """Its tests if it counts them, or else each column of counts, watched as Tor's users are."""
    names = [name for name, fault in unwatched_columns(table).items() if not fault]
    if names and (tests := table_signal(table, ends)):
        return [tests]
    grid = Grid.spanning(table)
    return [
        _without_gaps(Signal(name, name, name, grid, _daily(grid, table, name), 10, True), ends)
        for name in names
    ]


def unwatched_columns(table: pd.DataFrame) -> dict[str, str]:
    """Why each column of numbers is not watched; "" where it is."""
    names = [name for name in table if name not in ("country", "date", "label")]
    if grain := coarse_grain(table["date"]):
        return dict.fromkeys(names, f"its rows are {grain}, not days")
    watched = _tests_and_rate(table)
    if any(watched) or ("label" in table and table["label"].notna().any()):
        reason = "in a table of tests or labels, only the tests and their blocked share are watched"
        return {name: "" if name in watched else reason for name in names}
    return {name: "a count cannot be negative" if table[name].min() < 0 else "" for name in names}


def table_signal(table: pd.DataFrame, ends: Ends | None = None) -> Signal | None:
    """A ready-made table has a signal if it counts its tests, under our name or Voidly's."""
    tests, rate = _tests_and_rate(table)
    if tests is None:
        return None
    grid = Grid.spanning(table)
    count = _daily(grid, table, tests)
    shares = {}
    if rate:
        shares["all sites"] = grid.spread(table, table[rate]) * count, count
    signal = Signal("table", "Measurement counts", "tests", grid, count, least=100, shares=shares)
    return _without_gaps(signal, ends)


def _tests_and_rate(table: pd.DataFrame) -> tuple[str | None, str | None]:
    tests = next((name for name in ("tested", "measurement_count") if name in table), None)
    rate = next((name for name in ("block_rate", "anomaly_rate") if name in table), None)
    if tests is None or table[tests].min() < 0:
        return None, None
    return tests, rate if rate and table[rate].dropna().between(0, 1).all() else None


def _blocked_and_tested(grid: Grid, rows: pd.DataFrame) -> tuple[Floats, Floats]:
    blocked, tested = grid.sums(rows, "blocked", "tested")
    return blocked, tested


def _daily(grid: Grid, rows: pd.DataFrame, column: str) -> Floats:
    """A blank cell is unknown, where a missing row is a day with nothing to count."""
    count, seen = grid.sums(rows, column, np.ones(len(rows)))
    # Among a few countries, a day without any row may well be a blackout.
    many = (seen.cumsum(axis=1) > 0).sum(axis=0) >= WORLD
    count[:, many & ~seen.any(axis=0)] = np.nan
    return count


def _after(ends: Ends, grid: Grid) -> Flags:
    last = (pd.to_datetime(grid.countries.astype(str).map(ends.get)) - grid.first_day).days
    return np.arange(grid.days) > last.to_numpy(float)[:, None]


def _without_gaps(signal: Signal, ends: Ends | None = None) -> Signal:
    """Days after a country's own file, and days when most countries vanish, become unknown."""
    ends = {code: day for code, day in (ends or {}).items() if pd.Timestamp(day) < signal.dates[-1]}
    count = np.where(_after(ends, signal.grid), np.nan, signal.count)
    signal = replace(signal, count=count, ends=ends)
    if signal.watch.vanished.any():
        return replace(signal, count=np.where(signal.watch.vanished, np.nan, count))
    return signal
