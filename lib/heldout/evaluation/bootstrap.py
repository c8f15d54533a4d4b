"""Intervals from resampling countries and seeds. Estimates of one Bootstrap subtract as pairs."""

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.panel.grid import Floats, ratio


class Estimate:
    """`samples[0]` is the value on the data as it is; the rest are on resamples of it.

    `by_seed` has the value under each seed, and one entry where no seed decides anything.
    """

    def __init__(self, samples: Floats, by_seed: Floats | None = None) -> None:
        self.samples = samples
        self.by_seed = samples[:1] if by_seed is None else by_seed

    def __repr__(self) -> str:
        return "{:.4g} ({:.4g} to {:.4g})".format(self.value, *self.interval)

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @cached_property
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

    def _with(self, other: Estimate | float, operation: Callable[..., Floats]) -> Estimate:
        other = other if isinstance(other, Estimate) else Estimate(np.array([other], float))
        return Estimate(
            operation(self.samples, other.samples), operation(self.by_seed, other.by_seed)
        )

    def __sub__(self, other: Estimate | float) -> Estimate:
        return self._with(other, np.subtract)

    def __mul__(self, other: Estimate | float) -> Estimate:
        return self._with(other, np.multiply)

    def __truediv__(self, other: Estimate | float) -> Estimate:
        return self._with(other, ratio)


def change(after: Estimate, before: Estimate) -> dict[str, Estimate]:
    """In points, and as a share of where it started, which compares across data sets."""
    return {"points": after - before, "share": (after - before) / before}


class Bootstrap:
    def __init__(self, countries: Iterable[str], seed: int, draws: int = 1000) -> None:
        self.countries = pd.Index(sorted(countries))
        self.seed = seed
        count = len(self.countries)
        resampled = np.random.default_rng(seed).integers(max(count, 1), size=(draws, count))
        self.picks = np.vstack([np.arange(count), resampled])

    @cached_property
    def weights(self) -> Floats:
        """(samples, countries): how often each country was picked."""
        return np.array([np.bincount(row, minlength=len(row)) for row in self.picks], float)

    def over_seeds(self, estimates: Iterable[Estimate]) -> Estimate:
        """The mean of one estimate a seed. Each resample also draws the seeds again."""
        first, *others = estimates
        if not others:
            return first
        samples = np.array([estimate.samples for estimate in (first, *others)])
        seeds, draws = samples.shape
        picks = np.random.default_rng([self.seed, seeds]).integers(seeds, size=(seeds, draws))
        picks[:, 0] = np.arange(seeds)
        return Estimate(np.take_along_axis(samples, picks, axis=0).mean(axis=0), samples[:, 0])

    def apply(self, statistic: Callable[..., NDArray[Any]], *values: pd.Series) -> Estimate:
        """`statistic` gets (samples, countries) arrays, with NaN where a country has no value."""
        picked = [
            series.astype(float).reindex(self.countries).to_numpy()[self.picks] for series in values
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a sample may hold no value at all
            return Estimate(np.asarray(statistic(*picked), float))

    def mean(self, values: pd.Series) -> Estimate:
        return self.total(values) / self.total(values.notna())

    def median(self, values: pd.Series) -> Estimate:
        def middle(picked: Floats) -> Floats:
            ranked, known = np.sort(picked), (~np.isnan(picked)).sum(axis=1, keepdims=True)
            return np.take_along_axis(ranked, (known - [1, 0]) // 2, axis=1).mean(axis=1)

        return self.apply(middle, values)

    def total(self, values: pd.Series) -> Estimate:
        known = values.astype(float).reindex(self.countries).fillna(0).to_numpy()
        return Estimate(self.weights @ known)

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
