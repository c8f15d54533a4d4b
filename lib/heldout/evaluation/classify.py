"""Held-out predictions of any classifier, under any split."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import country_name
from heldout.errors import HeldOutError
from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.splits import Fold, Split
from heldout.methods.boosting import Booster, Classifier, binned
from heldout.methods.thresholds import DEFAULT
from heldout.panel.grid import Grid, last_before
from heldout.panel.table import Design, Panel
lazy from heldout.methods.any_classifier import checked


@lru_cache(maxsize=2)
def _shared_bins(design: Design, split: Split) -> Any:
    return binned(design.without_labels()[split.trainable])


def fit_and_score(
    design: Design, model: Classifier, split: Split, fold: Fold, rows: NDArray[np.intp]
) -> NDArray[Any]:
    """Train on the fold's training rows, and score `rows`."""
    x, train = design.features_given(split.visible(fold)), split.train(fold)
    y = design.y[train].astype(int)
    if not len(rows) or y.all() or not y.any():
        return np.full(len(rows), float(y.any()))
    shared = {"bins": _shared_bins(design, split)} if isinstance(model, Booster) else {}
    return deepcopy(model).fit(x[train], y, **shared).predict_proba(x[rows])[:, 1]


def _predict_fold(design: Design, model: Classifier, split: Split, fold: Fold) -> Arrays:
    rows = np.flatnonzero(split.test(fold))
    return {"rows": rows, "score": fit_and_score(design, model, split, fold, rows)}


def by_fold(
    function: Callable[..., Arrays],
    panel: Panel,
    model: Classifier,
    split: Split,
    features: Sequence[str] | None = None,
    *more: Any,
) -> list[Arrays]:
    """`function(design, model, split, fold, *more)` for each fold."""
    is_ours = isinstance(model, Booster)
    model = model.for_cache() if isinstance(model, Booster) else model
    # A fold's cache entry does not depend on which other folds there are.
    shared = panel.design(features), model, replace(split, folds=())
    # Other models may hold the interpreter lock, or draw from one global random state.
    return run(function, [(*shared, f, *more) for f in split.folds], "Fitting folds", is_ours)


def cross_predict(
    panel: Panel, model: Classifier, split: Split, features: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each scored row with its `score` and `flag`, from a model that did not see its label."""
    if not isinstance(model, Booster):
        model = checked(model, panel, features)
    return gather(panel, by_fold(_predict_fold, panel, model, split, features), str(model))


def gather(panel: Panel, folds: Sequence[Arrays], model: str = "The model") -> pd.DataFrame:
    """The folds' `rows` of the panel, with their `score`, their other arrays and a `flag`."""
    for number, fold in enumerate(folds, 1):
        if (faulty := ~np.isfinite(fold["score"])).any():
            held_out = panel.rows["country"].iloc[fold["rows"]].unique()
            which = f", which holds out {country_name(held_out[0])}" * (len(held_out) == 1)
            raise HeldOutError(
                f"{model} gave NaN or an infinite score on {faulty.sum():,} of {len(faulty):,} "
                f"days in fold {number}{which}. Did its training diverge?"
            )
    columns = {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}
    rows = panel.rows.iloc[columns.pop("rows")]
    return with_scores(rows.assign(**columns), columns["score"]).sort_index()


def with_scores(rows: pd.DataFrame, score: Any, threshold: Any = DEFAULT) -> pd.DataFrame:
    scored = rows.assign(score=np.asarray(score, float))
    return scored.assign(flag=scored["score"] >= threshold)


def predict_yesterday(panel: Panel) -> pd.DataFrame:
    """The country's latest earlier label, or negative on its first labelled day."""
    grid = Grid.spanning(panel.rows)
    latest = grid.at(panel.rows, last_before(grid.spread(panel.rows, panel.labels)))
    return with_scores(panel.rows, np.nan_to_num(latest))[panel.labelled]
