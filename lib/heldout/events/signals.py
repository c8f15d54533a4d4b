"""Daily series in which an event can show: Tor's users, or OONI's tests and what they found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.panel.features import web_counts
from heldout.panel.grid import Floats, Grid, median_before, ratio
from heldout.sources.inputs import Inputs

Flags = NDArray[np.bool_]

USUAL_DAYS, KNOWN_DAYS = 28, 3
# With fewer countries than this, nothing can be said of the world as a whole.
WORLD = 3
WATCHED = {
    "GRP": "social networks",
    "COMT": "messaging sites",
    "NEWS": "news sites",
    "facebook_messenger": "Facebook Messenger tests",
    "signal": "Signal tests",
    "telegram": "Telegram tests",
    "whatsapp": "WhatsApp tests",
}


@dataclass(frozen=True)
class Signal:
    """Arrays are (countries, days). `count` is NaN on a day that is missing everywhere."""

    name: str
    title: str
    unit: str
    grid: Grid
    count: Floats
    least: int
    # People turn to Tor when a service is blocked, so there a rise is a sign as well as a fall.
    rises: bool = False
    # Blocked and tested counts, by what was tested.
    shares: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    # The blocked share of the sites that are not watched.
    other_sites: Floats | None = None

    @cached_property
    def usual(self) -> Floats:
        return median_before(self.count, USUAL_DAYS, KNOWN_DAYS)

    @cached_property
    def monitored(self) -> Flags:
        """Decided by earlier days alone, so that a blackout stays in view."""
        return (self.usual >= self.least) & ~np.isnan(self.count)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.date_range(self.grid.first_day, periods=self.grid.days)


def signals(inputs: Inputs) -> dict[str, Signal]:
    """Every signal that the inputs hold, by name."""
    makers: list[tuple[Callable[[pd.DataFrame], Signal | None], pd.DataFrame | None]] = [
        (partial(tor_signal, kind=inputs.users_kind), inputs.users),
        (ooni_signal, inputs.counts),
        (table_signal, inputs.table),
    ]
    found = [make(rows) for make, rows in makers if rows is not None and len(rows)]
    return {signal.name: signal for signal in found if signal}


def tor_signal(users: pd.DataFrame, kind: str | None = "bridge") -> Signal:
    grid = Grid.spanning(users)
    count = _daily(grid, users, "users")
    return Signal("tor", f"Tor {kind} users", "Tor users", grid, count, least=10, rises=True)


def ooni_signal(counts: pd.DataFrame) -> Signal:
    grid = Grid.spanning(counts)
    web = web_counts(counts)
    shares = {}
    for series, name in WATCHED.items():
        if len(rows := counts[counts["series"] == series]):
            blocked, tested = grid.sums(rows, "blocked", "tested")
            shares[name] = blocked, tested
    count = _daily(grid, web if len(web) else counts, "tested")
    others = ratio(*grid.sums(web[~web["series"].isin(WATCHED)], "blocked", "tested"))
    return Signal(
        "ooni", "OONI tests", "tests", grid, count, least=100, shares=shares, other_sites=others
    )


def table_signal(table: pd.DataFrame) -> Signal | None:
    """A ready-made table has a signal if it counts its tests, under our name or Voidly's."""
    tests = next((name for name in ("tested", "measurement_count") if name in table), None)
    rate = next((name for name in ("block_rate", "anomaly_rate") if name in table), None)
    if tests is None or table[tests].min() < 0:
        return None
    grid = Grid.spanning(table)
    count = grid.spread(table, table[tests])
    # A blank cell is unknown, where a missing row is a day without tests.
    count = np.where(np.isnan(count), _daily(grid, table, table[tests] * 0), count)
    shares = {}
    if rate and table[rate].dropna().between(0, 1).all():
        shares["all sites"] = grid.spread(table, table[rate]) * count, count
    return Signal("table", "Measurement counts", "tests", grid, count, least=100, shares=shares)


def _daily(grid: Grid, rows: pd.DataFrame, column: str | pd.Series) -> Floats:
    count, seen = grid.sums(rows, column, np.ones(len(rows)))
    # Among a few countries, a day without any row may well be a blackout.
    many = (seen.cumsum(axis=1) > 0).sum(axis=0) >= WORLD
    count[:, many & ~seen.any(axis=0)] = np.nan
    return count
