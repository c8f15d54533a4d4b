"""Intervals from resampling countries. Estimates from one Bootstrap subtract as pairs."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.panel.grid import Floats, ratio


@dataclass(frozen=True)
class Estimate:
    """`samples[0]` is the value on the data as it is; the rest are on resampled countries."""

    samples: Floats

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @property
    def interval(self) -> tuple[float, float]:
        """The central 95% of the samples in which the value exists."""
        defined = self.samples[1:][~np.isnan(self.samples[1:])]
        low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
        return float(low), float(high)

    @property
    def sign(self) -> int:
        """1 or -1 when the interval lies wholly on that side of zero; 0 when inconclusive."""
        low, high = self.interval
        # An interval of no width comes from a single country, and shows nothing.
        return (low > 0) - (high < 0) if high - low > 1e-12 else 0

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return Estimate(self.samples - (other.samples if isinstance(other, Estimate) else other))

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return Estimate(ratio(self.samples, other.samples))


def average(estimates: Iterable[Estimate]) -> Estimate:
    return Estimate(np.mean([estimate.samples for estimate in estimates], axis=0))


class Bootstrap:
    def __init__(self, countries: Iterable[str], seed: int, draws: int = 1000) -> None:
        self.countries = pd.Index(sorted(countries))
        count = len(self.countries)
        resampled = np.random.default_rng(seed).integers(max(count, 1), size=(draws, count))
        self.picks = np.vstack([np.arange(count), resampled])

    @cached_property
    def weights(self) -> Floats:
        """(samples, countries): how often each country was picked."""
        return np.array([np.bincount(row, minlength=len(row)) for row in self.picks], float)

    def apply(self, statistic: Callable[..., NDArray[Any]], *values: pd.Series) -> Estimate:
        """`statistic` gets (samples, countries) arrays, with NaN where a country has no value."""
        picked = [
            series.astype(float).reindex(self.countries).to_numpy()[self.picks] for series in values
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a sample may hold no value at all
            return Estimate(np.asarray(statistic(*picked), float))

    def mean(self, values: pd.Series) -> Estimate:
        return self.apply(lambda picked: np.nanmean(picked, axis=1), values)

    def median(self, values: pd.Series) -> Estimate:
        return self.apply(lambda picked: np.nanmedian(picked, axis=1), values)

    def total(self, values: pd.Series) -> Estimate:
        return self.apply(lambda picked: np.nansum(picked, axis=1), values)

    def r2(self, observed: pd.Series, predicted: pd.Series) -> Estimate:
        def explained(y: Floats, guess: Floats) -> Floats:
            return 1 - ratio(np.nanmean((y - guess) ** 2, axis=1), np.nanvar(y, axis=1))

        return self.apply(explained, observed, predicted)

    def rank_correlation(self, one: pd.Series, other: pd.Series) -> Estimate:
        def spearman(*sides: Floats) -> Floats:
            ranks = [pd.DataFrame(side).rank(axis=1).to_numpy() for side in sides]
            a, b = (rank - np.nanmean(rank, axis=1, keepdims=True) for rank in ranks)
            spread = np.sqrt(np.nansum(a * a, axis=1) * np.nansum(b * b, axis=1))
            return ratio(np.nansum(a * b, axis=1), spread)

        both = pd.concat([one, other], axis=1).dropna()
        return self.apply(spearman, both.iloc[:, 0], both.iloc[:, 1])
