"""A user's classifier, made to score and flag as the baseline does, or refused with the reason."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from heldout.errors import HeldOutError
from heldout.methods.thresholds import DEFAULT
from heldout.panel.table import Panel

Array = NDArray[Any]
_PROBE_ROWS = 1000
_FITTED_BEFORE = "was fitted beforehand, and may have seen every country, so nothing was held out"
_DOES_NOT_LEARN = "does not learn from its folds, so nothing was held out from it"


@dataclass(frozen=True)
class AnyClassifier:
    estimator: Any
    imputes: bool = False
    # For a model that chooses its columns by name.
    names: tuple[str, ...] | None = None
    # Whether its own `predict` decides the flag, as it may hold a tuned threshold.
    flags: bool = True
    seeded: bool = False
    seed: int | None = None
    # Why its scores are not held-out scores, if they are not.
    leak: str = ""

    def __str__(self) -> str:
        return f"The model {type(self.estimator).__name__}"

    @classmethod
    def probing(
        cls, estimator: Any, panel: Panel, features: Sequence[str] | None = None, flags: bool = True
    ) -> Self:
        """Finds out, on a few rows, what input it takes, and whether it learns at all."""
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise HeldOutError("The model must be a scikit-learn classifier, as in LinearSVC().")
        names = tuple(panel.all_features if features is None else features)
        x, y = _examples(panel, names, _PROBE_ROWS)
        x[0, 0] = np.nan if flags else x[0, 0]
        failures = []
        with threadpool_limits(1):  # as in a fold; more threads only slow a fit this small
            for named, imputes in product((None, names), (False, True)):
                model = cls(estimator, imputes, named, flags, seed=0 if flags else None)
                try:
                    straight, turned = (model.fit(x, own).predict_proba(x) for own in (y, 1 - y))
                except HeldOutError:
                    raise
                except Exception as error:
                    failures.append(error)
                    continue
                is_deaf = np.isfinite(straight).all() and np.array_equal(straight, turned)
                leak = _DOES_NOT_LEARN * bool(is_deaf) or _FITTED_BEFORE * model.has_fitted_part()
                return replace(model, leak=leak and f"{model} {leak}.")
        # With its gaps filled, a model fails for its own reasons.
        causes = dict.fromkeys(f"{type(e).__name__}: {e}" for e in failures[1::2])
        cause = "\nWith a DataFrame: ".join(causes)
        raise HeldOutError(f"{model} could not be fitted. {cause}") from failures[-1]

    def with_seeds_tried(self, panel: Panel) -> Self:
        """Some models draw lots only on large data, so this is tried on every row."""
        if not _seed_names(self.estimator):
            return self
        x, y = _examples(panel, panel.all_features, len(panel.rows))
        with threadpool_limits(1):
            one, other = (replace(self, seed=s).fit(x, y).predict_proba(x[::10]) for s in (0, 1))
        return replace(self, seeded=not np.allclose(one, other, rtol=0, atol=1e-9))

    def has_fitted_part(self) -> bool:
        for part in _parts(self._unfitted()):
            with suppress(NotFittedError, TypeError, AttributeError):
                check_is_fitted(part)
                # A step that learns nothing, such as a function, counts as fitted from the start.
                if any(name.endswith("_") and name[0] != "_" for name in vars(part)):
                    return True
        return False

    def _unfitted(self) -> Any:
        return (clone if hasattr(self.estimator, "get_params") else deepcopy)(self.estimator)

    def fit(self, x: Array, y: Array) -> _Fitted:
        model = self._unfitted()
        if self.seed is not None and (names := _seed_names(model)):
            model.set_params(**dict.fromkeys(names, self.seed))
        imputer = SimpleImputer(keep_empty_features=True).fit(x) if self.imputes else None
        return _Fitted(self, model, imputer, x, y)


def checked(model: Any, panel: Panel, features: Sequence[str] | None) -> AnyClassifier:
    """For a split and a gate of the user's own, which cannot be told of a leak."""
    if isinstance(model, AnyClassifier):
        return model
    model = AnyClassifier.probing(model, panel, features, flags=False)
    if model.has_fitted_part():
        raise HeldOutError(f"{model} {_FITTED_BEFORE}. Give an unfitted one.")
    if model.leak:
        warnings.warn(model.leak, stacklevel=3)
    return model


def _examples(panel: Panel, names: Sequence[str], most: int) -> tuple[Array, Array]:
    classes = [np.flatnonzero(panel.labels == label) for label in (0, 1)]
    rows = np.sort(np.concatenate([each[:: len(each) // most + 1] for each in classes]))
    return panel.features[list(names)].to_numpy(np.float32)[rows], panel.labels[rows].astype(int)


def _parts(model: Any) -> Iterator[Any]:
    held = model.get_params() if hasattr(model, "get_params") else vars(model)
    return (part for part in held.values() if isinstance(part, BaseEstimator))


def _seed_names(estimator: Any) -> list[str]:
    names = estimator.get_params() if hasattr(estimator, "get_params") else ()
    return [name for name in names if name.split("__")[-1] == "random_state"]


def _says_positive(labels: Any) -> Array | None:
    """For labels that are numbers, or numbers as text. None for other words."""
    numbers = pd.to_numeric(pd.Series(np.ravel(labels)), errors="coerce")
    return (numbers == 1).to_numpy() if numbers.isin([-1, 0, 1]).all() else None


class _Fitted:
    def __init__(self, of: AnyClassifier, model: Any, imputer: Any, x: Array, y: Array) -> None:
        self._of, self._imputer, self._x, self._y = of, imputer, x, y
        fitted = model.fit(self._input(x), y)
        self._model = model if fitted is None else fitted
        if not any(hasattr(self._model, name) for name in ("predict_proba", "decision_function")):
            raise HeldOutError(f"{of} has neither predict_proba nor decision_function.")

    def _input(self, x: Array) -> Any:
        x = self._imputer.transform(x) if self._imputer else x
        return pd.DataFrame(x, columns=list(self._of.names)) if self._of.names else x

    def _second_class(self, x: Array) -> Array:
        """The score of the second of the model's `classes_`."""
        is_share = hasattr(self._model, "predict_proba")
        method = self._model.predict_proba if is_share else self._model.decision_function
        scores = np.asarray(method(self._input(x)), float)
        if scores.shape not in ((len(x),), (len(x), 1), (len(x), 2)):
            raise HeldOutError(f"{self._of} gave scores of shape {scores.shape} for {len(x)} rows.")
        scores = scores.reshape(len(x), -1)
        if not is_share:
            return expit(scores @ ([-1, 1] if scores.shape[1] == 2 else [1]))
        if (scores < -1e-6).any() or (scores > 1 + 1e-6).any():
            raise HeldOutError(f"{self._of}: predict_proba must give numbers from 0 to 1.")
        return scores[:, -1]

    def _score(self, x: Array) -> Array:
        score, positive = self._second_class(x), _says_positive(getattr(self._model, "classes_", 1))
        if positive is None:
            # Words do not say which class is the positive one, but the training rows do.
            known = self._second_class(self._x)
            positive = np.array([known[self._y == 1].mean() >= known[self._y == 0].mean()])
        return score if positive[-1] else 1 - score

    def _flag(self, x: Array) -> Array:
        labels = np.asarray(self._model.predict(self._input(x)))
        if labels.size == len(x) and (flag := _says_positive(labels)) is not None:
            return flag
        if labels.size != len(x) or labels.dtype.kind not in "OSU":
            raise HeldOutError(f"{self._of}: predict must give one label, 0 or 1, for each row.")
        known = (
            pd.Series(self._score(self._x))
            .groupby(np.ravel(self._model.predict(self._input(self._x))))
            .mean()
        )
        # With one word for every training row, its score says whether that is the positive one.
        is_positive = known == known.max() if len(known) > 1 else known >= DEFAULT
        return is_positive.reindex(labels.ravel(), fill_value=not is_positive.any()).to_numpy()

    def predict_proba(self, x: Array) -> Array:
        score = self._score(x)
        if self._of.flags and hasattr(self._model, "predict") and np.isfinite(score).all():
            # A score on the wrong side of our threshold moves just across, and keeps its rank.
            flag = self._flag(x)
            moved = DEFAULT + 1e-9 * (score + 2 * flag - 2)
            score = np.where(flag == (score >= DEFAULT), score, moved)
        return np.column_stack([1 - score, score])
