"""Predicting a country's block rate from what is known about it."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from heldout.methods.boosting import grow

LEVEL = 0.9
_Z = 1.6449  # the normal quantile of a two-sided 90% interval
Array = NDArray[Any]


def ridge(alpha: float) -> Pipeline:
    impute = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(impute, StandardScaler(), Ridge(alpha))


class BoostedRate(RegressorMixin, BaseEstimator):
    """Boosted trees that may split off a single country, as scikit-learn's do."""

    def __init__(self, depth: int = 2, trees: int = 100, rate: float = 0.05) -> None:
        self.depth, self.trees, self.rate = depth, trees, rate

    def fit(self, x: Array, y: Array) -> Self:
        settings = {"objective": "regression", "min_data_in_leaf": 1, "min_data_in_bin": 1}
        self.model_ = grow(x, y, self.depth, self.trees, self.rate, 0, settings)
        return self

    def predict(self, x: Array) -> Array:
        return np.asarray(self.model_.predict(x, num_threads=1))


def predict_each(candidates: Mapping[str, Any], x: Array, y: Array, new: Array) -> Array:
    """(new countries, candidates) rates."""
    rates = [clone(candidate).fit(x, y).predict(new) for candidate in candidates.values()]
    return np.clip(np.column_stack(rates), 0, 1)


def predict_nested(
    candidates: Mapping[str, Any], x: Array, y: Array, inner_fold: Array, new: Array
) -> dict[str, Array]:
    """Choose a candidate and size two intervals on the training countries alone."""
    from mapie.regression import CrossConformalRegressor

    folds = PredefinedSplit(inner_fold)
    residuals = [
        y - np.clip(cross_val_predict(candidate, x, y, cv=folds), 0, 1)
        for candidate in candidates.values()
    ]
    chosen = int(np.argmin([np.mean(errors**2) for errors in residuals]))
    each = predict_each(candidates, x, y, new)
    estimate = each[:, chosen]
    normal = estimate[:, None] + np.array([-_Z, _Z]) * residuals[chosen].std()

    # With too few countries no order statistic reaches the level: only [0, 1] is honest.
    conformal = np.tile([0.0, 1.0], (len(new), 1))
    if len(y) > 1 / (1 - LEVEL):
        model = list(candidates.values())[chosen]
        cv_plus = CrossConformalRegressor(model, LEVEL, method="plus", cv=folds)
        conformal = cv_plus.fit_conformalize(x, y).predict_interval(new)[1][:, :, 0]
    return {
        "each": each,
        "chosen": np.full(len(new), chosen),
        "estimate": estimate,
        "normal": np.clip(normal, 0, 1),
        # CV+ centres on the inner models, and may just miss the full model's estimate.
        "conformal": np.clip(np.sort(np.column_stack([conformal, estimate]))[:, ::2], 0, 1),
    }
