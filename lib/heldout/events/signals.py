"""Daily series in which an event can show: Tor's users, OONI's tests, or any daily count."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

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
from heldout.sources.exports import UNCATEGORISED
from heldout.sources.inputs import Inputs

__all__ = ["KNOWN_DAYS", "USUAL_DAYS", "WORLD", "Flags", "Signal", "signals"]

# The last day of each country whose own file ends before the others.
Ends = Mapping[str, pd.Timestamp]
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
        return str(self._reasons(country).get(day, "outside the days of the data"))

    def unmonitored_spans(self, country: str) -> pd.DataFrame:
        """The `start`, `end` and `reason` of each run of days that were not monitored."""
        days = self._reasons(country).rename_axis("date").reset_index(name="reason")
        spans = days.groupby((days["reason"] != days["reason"].shift()).cumsum()).agg(
            start=("date", "first"), end=("date", "last"), reason=("reason", "first")
        )
        return spans[spans["reason"] != ""].reset_index(drop=True)

    def _reasons(self, country: str) -> pd.Series:
        if country not in self.grid.countries:
            return pd.Series("not in the data", self.dates)
        row = self.grid.countries.get_loc(country)
        unknown = np.isnan(self.count)
        reasons = {
            "": self.monitored[row],
            ENDED: self.dates > self.ends.get(country, self.dates[-1]),
            f"under {self.least} {self.unit} a day": self.usual[row] < self.least,
            GAP: unknown[row] & self.gaps,
            "no value for that day": unknown[row],
        }
        too_new = f"fewer than {KNOWN_DAYS} earlier days"
        return pd.Series(np.select(list(reasons.values()), list(reasons), too_new), self.dates)

    @cached_property
    def gaps(self) -> Flags:
        """The days on which most countries that would be monitored have no data."""
        expected = (self.usual >= self.least) & ~_after(self.ends, self.grid)
        unknown = np.isnan(self.count)
        return ((unknown & expected).sum(axis=0) > expected.sum(axis=0) / 2) | unknown.all(axis=0)


def signals(inputs: Inputs) -> dict[str, Signal]:
    """Every signal that the inputs hold, by name."""
    found: list[Signal | None] = []
    if inputs.users is not None and len(inputs.users):
        found.append(tor_signal(inputs.users, inputs.users_kind, inputs.ends.get("users")))
    if inputs.counts is not None and len(inputs.counts):
        found.append(ooni_signal(inputs.counts, inputs.ends.get("counts")))
    if inputs.table is not None and len(inputs.table):
        found.append(table_signal(inputs.table))
    return {signal.name: signal for signal in found if signal}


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


def table_signal(table: pd.DataFrame) -> Signal | None:
    """A ready-made table has a signal if it counts its tests, under our name or Voidly's."""
    tests = next((name for name in ("tested", "measurement_count") if name in table), None)
    rate = next((name for name in ("block_rate", "anomaly_rate") if name in table), None)
    if tests is None or table[tests].min() < 0:
        return None
    grid = Grid.spanning(table)
    count = _daily(grid, table, tests)
    shares = {}
    if rate and table[rate].dropna().between(0, 1).all():
        shares["all sites"] = grid.spread(table, table[rate]) * count, count
    signal = Signal("table", "Measurement counts", "tests", grid, count, least=100, shares=shares)
    return _without_gaps(signal)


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
    ends = {code: day for code, day in (ends or {}).items() if day < signal.dates[-1]}
    count = np.where(_after(ends, signal.grid), np.nan, signal.count)
    signal = replace(signal, count=count, ends=ends)
    if signal.watch.vanished.any():
        return replace(signal, count=np.where(signal.watch.vanished, np.nan, count))
    return signal
