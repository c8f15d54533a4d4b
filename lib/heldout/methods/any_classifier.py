"""A user's scikit-learn classifier, made to score and flag as the baseline does."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from heldout.errors import HeldOutError
from heldout.methods.thresholds import DEFAULT

Array = NDArray[Any]
_PROBE_ROWS = 1000


@dataclass(frozen=True)
class AnyClassifier:
    estimator: Any
    imputes: bool = False
    seeded: bool = True
    seed: int = 0

    @classmethod
    def probing(cls, estimator: Any, x: Array, y: Array) -> Self:
        """Finds out, on a few rows, whether it takes missing values and whether a seed moves it."""
        if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
            raise HeldOutError("The model must be a scikit-learn classifier, as in LinearSVC().")
        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            raise HeldOutError("The model has neither predict_proba nor decision_function.")
        classes = [np.flatnonzero(y == label) for label in (0, 1)]
        rows = np.concatenate([each[:: len(each) // _PROBE_ROWS + 1] for each in classes])
        gappy, model = x[rows], cls(estimator)
        gappy[0, 0] = np.nan
        try:
            model.fit(gappy, y[rows]).predict_proba(gappy)
        except ValueError:
            # If a gap was not the cause, the same error comes again below.
            model = replace(model, imputes=True)
        # Some models draw lots only on large data, so this is tried on every row.
        seeds = (0, 1) if _seed_names(estimator) else (0,)
        with threadpool_limits(1):  # as in a fold; more threads only slow a fit this small
            scores = [replace(model, seed=s).fit(x, y).predict_proba(gappy) for s in seeds]
        return replace(model, seeded=not np.allclose(scores[0], scores[-1], rtol=0, atol=1e-9))

    def fit(self, x: Array, y: Array) -> "_Fitted":
        model = clone(self.estimator)
        model.set_params(**dict.fromkeys(_seed_names(model), self.seed))
        if self.imputes:
            model = make_pipeline(SimpleImputer(keep_empty_features=True), model)
        return _Fitted(model.fit(x, y))


def _seed_names(estimator: Any) -> list[str]:
    return [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]


@dataclass(frozen=True)
class _Fitted:
    model: Any

    def predict_proba(self, x: Array) -> Array:
        if hasattr(self.model, "predict_proba"):
            score = self.model.predict_proba(x)[:, 1].astype(float)
        else:
            score = expit(self.model.decision_function(x).astype(float))
        # The model's own `predict` decides the flag, as it may hold a tuned threshold. A score on
        # the wrong side of ours moves just across, and keeps its rank.
        flag = self.model.predict(x) == 1
        score = np.where(flag == (score >= DEFAULT), score, DEFAULT + 1e-9 * (score + 2 * flag - 2))
        return np.column_stack([1 - score, score])
