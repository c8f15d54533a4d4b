"""A country-by-calendar-day grid, so that windows run over days and not over rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Grid:
    countries: pd.Index
    first_day: pd.Timestamp
    days: int

    @classmethod
    def spanning(cls, rows: pd.DataFrame) -> Self:
        first, last = rows["date"].min(), rows["date"].max()
        return cls(pd.Index(sorted(rows["country"].unique())), first, (last - first).days + 1)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.countries), self.days

    def cells(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """Each row's place in the flattened grid."""
        codes, names = pd.factorize(rows["country"])
        country = self.countries.get_indexer(names.astype(str))[codes]
        day = (rows["date"].to_numpy() - self.first_day.to_numpy()) // np.timedelta64(1, "D")
        return country * self.days + day

    def sums(self, rows: pd.DataFrame, *columns: Any) -> list[Floats]:
        """One (countries, days) array for each column, given by name or by its values."""
        cells, size = self.cells(rows), len(self.countries) * self.days
        values = [rows[column] if isinstance(column, str) else column for column in columns]
        return [
            np.bincount(cells, weights, size).astype(float).reshape(self.shape)
            for weights in values
        ]

    def spread(self, rows: pd.DataFrame, values: Any) -> Floats:
        """One value a row as a (countries, days) array, NaN on days without a row."""
        grid = np.full(self.shape, np.nan)
        grid.flat[self.cells(rows)] = np.asarray(values, float)
        return grid

    def at(self, rows: pd.DataFrame, values: NDArray[Any]) -> NDArray[Any]:
        """One value a row, from a (countries, days) array."""
        return np.ravel(values)[self.cells(rows)]

    def rows(self, wanted: NDArray[np.bool_]) -> pd.DataFrame:
        country, day = np.nonzero(wanted)
        dates = self.first_day.to_numpy() + day * np.timedelta64(1, "D")
        return pd.DataFrame({"country": self.countries[country], "date": dates})


def ratio(top: Any, bottom: Any) -> Floats:
    """top / bottom, and NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(bottom) > 0, np.divide(top, bottom), np.nan)


def sum_before(values: NDArray[Any], days: int) -> Floats:
    """The sum over the `days` before each day, along the last axis. NaN counts as nothing."""
    running = np.zeros(values.shape)
    np.cumsum(np.nan_to_num(values[..., :-1]), axis=-1, out=running[..., 1:])
    running[..., days:] -= running[..., :-days].copy()
    return running


def mean_before(values: Floats, days: int) -> Floats:
    return ratio(sum_before(values, days), sum_before(~np.isnan(values), days))


def median_before(values: Floats, days: int, least: int) -> Floats:
    """For (countries, days) values; NaN unless `least` of the `days` before are known."""
    return pd.DataFrame(values.T).shift().rolling(days, min_periods=least).median().to_numpy().T


def lagged(values: Floats, days: int) -> Floats:
    earlier = np.full(values.shape, np.nan)
    earlier[..., days:] = values[..., :-days]
    return earlier


def max_before(values: Floats, days: int) -> Floats:
    highest = np.full(values.shape, np.nan)
    for lag in range(1, days + 1):
        highest[..., lag:] = np.fmax(highest[..., lag:], values[..., :-lag])
    return highest


def last_before(values: Floats) -> Floats:
    """The latest value from any earlier day, for (countries, days) values."""
    return pd.DataFrame(values.T).shift().ffill().to_numpy().T
