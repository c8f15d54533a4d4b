"""Predicting a country's block rate from what is known about it.

Choosing among five candidates for each country and seed asks for 40,000 fits to about 130 rows.
So the candidates skip scikit-learn's input checks, and `Fits` never repeats work.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.9
Array = NDArray[Any]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RidgeRate:
    """Ridge regression on standardised features. A missing value takes the feature's median."""

    alpha: float = 1.0

    def predict(self, x: Array, y: Array, new: Array) -> Array:
        fill = np.zeros(x.shape[1])
        for column in np.flatnonzero(np.isnan(x).any(axis=0) | np.isnan(new).any(axis=0)):
            known = x[~np.isnan(x[:, column]), column]
            fill[column] = np.median(known) if len(known) else 0
        x, new = (np.where(np.isnan(rows), fill, rows) for rows in (x, new))
        centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        x, new = (x - centre) / spread, (new - centre) / spread
        slopes = np.linalg.solve(x.T @ x + self.alpha * np.eye(x.shape[1]), x.T @ (y - y.mean()))
        return np.asarray(y.mean() + new @ slopes)


@dataclass(frozen=True)
class BoostedRate:
    """Boosted trees that may split off a single country, as scikit-learn's do."""

    depth: int = 2
    trees: int = 100
    rate: float = 0.05


class Forests:
    """Boosted trees on one training set. Candidates share its bins, and their first trees."""

    SETTINGS = (
        ("objective", "regression"),
        ("min_data_in_leaf", 1),
        ("min_data_in_bin", 1),
        ("seed", 0),
        ("num_threads", 1),
        ("deterministic", True),
        ("force_row_wise", True),
        ("metric", "none"),
        ("verbose", -1),
    )

    def __init__(self, x: Array, y: Array) -> None:
        import lightgbm

        self.data = lightgbm.Dataset(x, y, params=dict(self.SETTINGS))
        self.grown: dict[tuple[int, float], Any] = {}

    def predict(self, recipe: BoostedRate, new: Array) -> Array:
        import lightgbm

        kind = recipe.depth, recipe.rate
        if kind not in self.grown:
            shape = {"max_depth": recipe.depth, "num_leaves": 2**recipe.depth, "eta": recipe.rate}
            self.grown[kind] = lightgbm.Booster(dict(self.SETTINGS) | shape, self.data)
        booster = self.grown[kind]
        for _ in range(recipe.trees - booster.current_iteration()):
            booster.update()
        return np.asarray(booster.predict(new, num_iteration=recipe.trees, num_threads=1))


class Fits:
    """Candidates fitted on subsets of one table. A candidate may be any scikit-learn regressor."""

    def __init__(self, x: Array, y: Array) -> None:
        self.x, self.y = x, y
        self.forests: dict[bytes, Forests] = {}

    def predict(self, candidate: Any, train: Mask, rows: Array) -> Array:
        x, y, new = self.x[train], self.y[train], self.x[rows]
        if isinstance(candidate, RidgeRate):
            return candidate.predict(x, y, new)
        if isinstance(candidate, BoostedRate):
            if train.tobytes() not in self.forests:
                self.forests[train.tobytes()] = Forests(x, y)
            return self.forests[train.tobytes()].predict(candidate, new)
        from sklearn.base import clone

        return np.asarray(clone(candidate).fit(x, y).predict(new))


@dataclass(frozen=True)
class Choice:
    """The candidate that cross-validation picked. Arrays have one row for each training country."""

    place: int
    observed: Array
    predicted: Array  # by the inner model that left this country out
    elsewhere: Array  # (training countries, new countries): by that same model

    @classmethod
    def among(cls, candidates: Sequence[Any], fits: Fits, inner_fold: Array, new: Array) -> Self:
        """The least squared error wins. `inner_fold` is -1 outside the training countries."""
        train = inner_fold >= 0
        folds = [inner_fold == fold for fold in np.unique(inner_fold[train])]
        least, best = np.inf, None
        for place, candidate in enumerate(candidates):
            predicted, elsewhere = np.empty(len(train)), np.empty((len(train), len(new)))
            errors: list[float] = []
            for test in folds:
                guess = fits.predict(candidate, train & ~test, np.r_[new, np.flatnonzero(test)])
                elsewhere[test], predicted[test] = guess[: len(new)], guess[len(new) :]
                errors.append(np.sum((fits.y[test] - predicted[test].clip(0, 1)) ** 2))
                if sum(errors) >= least:
                    break  # it has lost already
            else:
                least = sum(errors)
                best = cls(place, fits.y[train], predicted[train], elsewhere[train])
                # The hardest folds first: they rule the next candidate out soonest.
                folds = [folds[fold] for fold in np.argsort(errors)[::-1]]
        assert best is not None
        return best

    def normal_margin(self) -> float:
        """Half the width of an interval that takes errors to follow a bell curve."""
        errors = self.observed - self.predicted.clip(0, 1)
        return float(NormalDist().inv_cdf((1 + LEVEL) / 2) * errors.std())

    def conformal_interval(self) -> Array:
        """(new countries, 2): the CV+ interval, from the fits that made the choice."""
        rank = math.ceil(round(LEVEL * (len(self.observed) + 1), 9))
        if rank > len(self.observed):  # too few countries to reach the level
            return np.tile([0.0, 1.0], (self.elsewhere.shape[1], 1))
        errors = np.abs(self.observed - self.predicted)[:, None]
        low = np.sort(self.elsewhere - errors, axis=0)[-rank]
        high = np.sort(self.elsewhere + errors, axis=0)[rank - 1]
        return np.column_stack([low, high])
