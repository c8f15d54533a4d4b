"""Gradient boosting with balanced classes: the baseline."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
lazy import lightgbm
lazy from sklearn.ensemble import GradientBoostingClassifier
lazy from sklearn.impute import SimpleImputer
lazy from sklearn.pipeline import Pipeline

from heldout.study import Study

THIN_ABOVE = 10_000
# One thread and one order of summing, so that no tree depends on the machine.
_LIGHTGBM = {
    "objective": "binary",
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "enable_bundle": False,
    "feature_pre_filter": False,
    "metric": "none",
    "verbose": -1,
}


class Fitted(Protocol):
    def predict_proba(self, x: NDArray[Any]) -> NDArray[Any]: ...


class Classifier(Protocol):
    """Any scikit-learn classifier is one."""

    def fit(self, x: NDArray[Any], y: NDArray[Any]) -> Fitted: ...


@dataclass(frozen=True)
class Trees:
    """A fitted LightGBM model. Its text form holds numbers only, and runs no code when read."""

    model: Any

    def predict_proba(self, x: NDArray[Any]) -> NDArray[Any]:
        positive = self.model.predict(x, num_threads=1) if len(x) else np.empty(0)
        return np.column_stack([1 - positive, positive])


@dataclass(frozen=True)
class Booster:
    """`kind` is "histogram" (LightGBM), or "exact" (the original's scikit-learn)."""

    kind: str = "histogram"
    depth: int = 4
    trees: int = 100
    rate: float = 0.1
    thin: bool = False
    balanced: bool = True
    seed: int = 42

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(**study.booster.model_dump(), seed=study.seed)

    @property
    def seeded(self) -> bool:
        """Whether the seed changes the fit."""
        return self.thin or self.kind == "exact"

    def for_cache(self) -> Self:
        """Without a seed that changes nothing, so that equal fits share one cache entry."""
        return self if self.seeded else replace(self, seed=0)

    def fit(self, x: NDArray[Any], y: NDArray[Any], bins: Any = None) -> Fitted:
        """Folds that share `bins`, from `binned`, are spared finding their own."""
        x, y = np.asarray(x), np.asarray(y)
        weights = balanced_weights(y) if self.balanced else np.ones(len(y))
        if self.kind == "exact":
            return self._fit_exact(x, y, weights)
        if self.thin:
            kept, stands_for = thin_negatives(y, self.seed)
            x, y, weights = x[kept], y[kept], weights[kept] * stands_for
        shape = {"max_depth": self.depth, "num_leaves": 2**self.depth, "learning_rate": self.rate}
        data = lightgbm.Dataset(x, y, reference=bins, weight=weights, params=_LIGHTGBM)
        return Trees(
            lightgbm.train(_LIGHTGBM | shape, data, self.trees, keep_training_booster=True)
        )

    def _fit_exact(self, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> Fitted:
        trees = GradientBoostingClassifier(
            max_depth=self.depth,
            n_estimators=self.trees,
            learning_rate=self.rate,
            random_state=self.seed,
        )
        impute = SimpleImputer(strategy="median", keep_empty_features=True)
        return Pipeline([("impute", impute), ("trees", trees)]).fit(
            x, y, trees__sample_weight=weights
        )


def binned(x: NDArray[Any]) -> Any:
    """LightGBM's bins for these features. No label has a say in them."""
    return lightgbm.Dataset(x, params=_LIGHTGBM).construct()


def balanced_weights(y: NDArray[Any]) -> NDArray[np.float64]:
    """Weights under which each class counts for half."""
    return 0.5 / np.where(y == 1, y.mean(), 1 - y.mean())


def thin_negatives(y: NDArray[Any], seed: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The rows to train on, and how many rows each stands for.

    Beyond two for each positive, negatives add time but little skill. Evenly spaced ones are
    kept, so every country and season keeps its share.
    """
    negatives, positives = np.flatnonzero(y == 0), np.flatnonzero(y == 1)
    step = max(1, len(negatives) / max(THIN_ABOVE, 2 * len(positives)))
    places = np.arange(np.random.default_rng(seed).random() * step, len(negatives), step)
    kept = np.sort(np.concatenate([negatives[places.astype(int)], positives]))
    return kept, np.where(y[kept] == 1, 1.0, step)
