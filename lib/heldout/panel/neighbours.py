"""The contagion features: what a country's neighbours showed in the week before."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from heldout.countries import countries
from heldout.panel.grid import Floats, Grid, max_before, mean_before, ratio, sum_before

POSITIVE_DAYS = "neighbour_positive_days_7d"
WEEK = 7
CORRELATION_DAYS = 180
MIN_COMMON_DAYS = 10


@dataclass(frozen=True)
class Neighbours:
    """One link for each row and each neighbour that had a positive weight on that day."""

    shape: tuple[int, int]
    cells: NDArray[np.intp]  # (rows,) each row's place in the grid
    first_link: NDArray[np.int32]  # (rows + 1,) where each row's links start
    link_cell: NDArray[np.int32]  # (links,) the neighbour's place in the grid, on the same day
    link_weight: Floats  # (links,)

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of a (countries, days) array over each row's neighbours."""
        known = ~np.isnan(values)
        return self._ratio_of_sums(np.where(known, values, 0), known)

    def highest(self, values: Floats) -> Floats:
        highest = np.full(len(self.cells), np.nan)
        link_row = np.repeat(np.arange(len(self.cells)), np.diff(self.first_link))
        np.fmax.at(highest, link_row, values.ravel()[self.link_cell])
        return highest

    def of_rows(self, rows: NDArray[np.intp]) -> Neighbours:
        links = self._weights()[rows]
        return Neighbours(self.shape, self.cells[rows], links.indptr, links.indices, links.data)

    def _weights(self) -> csr_array:
        links = self.link_weight, self.link_cell, self.first_link
        return csr_array(links, shape=(len(self.cells), self.shape[0] * self.shape[1]))

    def _ratio_of_sums(self, top: NDArray, bottom: NDArray) -> Floats:
        weights = self._weights()
        return ratio(weights @ top.ravel(), weights @ bottom.ravel())

    def positive_days(self, labels: Floats) -> Floats:
        """Neighbours' positive days in the week before. A fold passes NaN for a hidden label."""
        # Every fold calls this, so the week is summed in bytes: known days, and positives above.
        days, week = np.zeros((2, *self.shape), np.uint8)
        days.ravel()[self.cells] = ~np.isnan(labels) + np.uint8(WEEK + 1) * (labels == 1)
        for lag in range(1, WEEK + 1):
            week[:, lag:] += days[:, :-lag]
        return self._ratio_of_sums(week // (WEEK + 1), week > 0)


def _are_neighbours(one: str, other: str) -> bool:
    a, b = countries()[one], countries()[other]
    return one != other and (a.subregion == b.subregion or other in a.borders or one in b.borders)


def _trailing_correlation(own: Floats, others: Floats) -> Floats:
    """Pearson r of (days,) with each of (neighbours, days), over the days before each day."""
    common = ~np.isnan(own) & ~np.isnan(others)
    x, y = np.where(common, own, 0), np.where(common, others, 0)
    n, sx, sy, sxx, syy, sxy = (
        sum_before(term, CORRELATION_DAYS) for term in (common, x, y, x * x, y * y, x * y)
    )
    spread_x, spread_y = n * sxx - sx**2, n * syy - sy**2
    # Running sums leave a rounding residue where a rate never moves.
    usable = (n >= MIN_COMMON_DAYS) & (spread_x > 1e-9) & (spread_y > 1e-9)
    return ratio(n * sxy - sx * sy, np.sqrt(np.where(usable, spread_x * spread_y, 0)))


def find_neighbours(grid: Grid, rate: Floats) -> Neighbours:
    """`rate` is (countries, days), and NaN on days that are not rows."""
    is_row = ~np.isnan(rate)
    row_number = np.cumsum(is_row).reshape(grid.shape) - 1
    codes = list(grid.countries)
    links = []
    for place, code in enumerate(codes):
        near = np.flatnonzero([_are_neighbours(code, other) for other in codes])
        r = _trailing_correlation(rate[place], rate[near])
        day, which = np.nonzero(((r > 1e-9) & is_row[place]).T)
        links.append((row_number[place, day], near[which] * grid.days + day, r[which, day]))
    rows, cells, weights = (np.concatenate(part) for part in zip(*links, strict=True))
    first = np.searchsorted(rows, np.arange(is_row.sum() + 1)).astype(np.int32)
    return Neighbours(grid.shape, np.flatnonzero(is_row), first, cells.astype(np.int32), weights)


def contagion_features(neighbours: Neighbours, rate: Floats, labels: Floats) -> dict[str, Floats]:
    return {
        "neighbour_rate_7d": neighbours.mean(mean_before(rate, WEEK)),
        POSITIVE_DAYS: neighbours.positive_days(labels),
        "neighbour_highest_rate_7d": neighbours.highest(max_before(rate, WEEK)),
    }
