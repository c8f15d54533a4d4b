"""The contagion features: what a country's neighbours showed in the week before."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
    link_row: NDArray[np.intp]  # (links,) sorted
    link_cell: NDArray[np.intp]  # (links,) the neighbour's place in the grid, on the same day
    link_weight: Floats  # (links,)

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of a (countries, days) array over each row's neighbours."""
        known = ~np.isnan(values)
        return ratio(self._sum(np.nan_to_num(values)), self._sum(known))

    def highest(self, values: Floats) -> Floats:
        highest = np.full(len(self.cells), np.nan)
        np.fmax.at(highest, self.link_row, values.ravel()[self.link_cell])
        return highest

    def _sum(self, values: NDArray) -> NDArray:
        weighted = values.ravel()[self.link_cell] * self.link_weight
        return np.bincount(self.link_row, weighted, len(self.cells))

    def positive_days(self, labels: Floats) -> Floats:
        """Neighbours' positive days in the week before. A fold passes NaN for a hidden label."""
        grid = np.full(self.shape, np.nan)
        grid.flat[self.cells] = labels
        seen = sum_before(~np.isnan(grid), WEEK) > 0
        return self.mean(np.where(seen, sum_before(grid, WEEK), np.nan))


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
    return Neighbours(grid.shape, np.flatnonzero(is_row), rows, cells, weights)


def contagion_features(neighbours: Neighbours, rate: Floats, labels: Floats) -> dict[str, Floats]:
    return {
        "neighbour_rate_7d": neighbours.mean(mean_before(rate, WEEK)),
        POSITIVE_DAYS: neighbours.positive_days(labels),
        "neighbour_highest_rate_7d": neighbours.highest(max_before(rate, WEEK)),
    }
