"""Held-out predictions of any classifier, under any split."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.splits import Fold, Split
from heldout.methods.boosting import Booster, Classifier
from heldout.methods.rivals import SingleCut
from heldout.methods.thresholds import DEFAULT
from heldout.panel.extra_features import earlier_labels
from heldout.panel.table import Design, Panel


def fit_and_score(
    design: Design, model: Classifier, split: Split, fold: Fold, rows: NDArray[np.intp]
) -> NDArray[Any]:
    """Train on the fold's training rows, and score `rows`."""
    x, train = design.features_given(split.visible(fold)), split.train(fold)
    y = design.y[train].astype(int)
    if not len(rows) or y.all() or not y.any():
        return np.full(len(rows), float(y.any()))
    return deepcopy(model).fit(x[train], y).predict_proba(x[rows])[:, 1]


def _predict_fold(design: Design, model: Classifier, split: Split, fold: Fold) -> Arrays:
    rows = np.flatnonzero(split.test(fold))
    return {"rows": rows, "score": fit_and_score(design, model, split, fold, rows)}


def cross_predict(
    panel: Panel, model: Classifier, split: Split, features: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each scored row with its `score` and `flag`, from a model that did not see its label."""
    design = panel.design(features)
    if isinstance(model, Booster):
        model = model.for_cache()
    jobs = [(design, model, split, fold) for fold in split.folds]
    # Other models may hold the interpreter lock, or draw from one global random state.
    threads = isinstance(model, Booster | SingleCut)
    return gather(panel, run(_predict_fold, jobs, "Fitting folds", threads))


def gather(panel: Panel, results: Sequence[Arrays]) -> pd.DataFrame:
    columns = {name: np.concatenate([result[name] for result in results]) for name in results[0]}
    rows = panel.rows.iloc[columns.pop("rows")]
    return with_scores(rows.assign(**columns), columns["score"]).sort_index()


def with_scores(rows: pd.DataFrame, score: Any, threshold: Any = DEFAULT) -> pd.DataFrame:
    scored = rows.assign(score=np.asarray(score, float))
    return scored.assign(flag=scored["score"] >= threshold)


def always_positive(panel: Panel) -> pd.DataFrame:
    return with_scores(panel.rows, 1.0)[panel.labelled]


def predict_yesterday(panel: Panel) -> pd.DataFrame:
    """The country's latest earlier label, or negative on its first labelled day."""
    return with_scores(panel.rows, np.nan_to_num(earlier_labels(panel)["last label"]))[
        panel.labelled
    ]


def weekly_scores(predictions: pd.DataFrame) -> dict[str, Any]:
    """Each country's mean score in every week from the first day; NaN without a scored day."""
    first = predictions["date"].min()
    week = (predictions["date"] - first).dt.days // 7
    means = predictions.groupby(["country", week])["score"].mean().unstack()
    weeks = means.reindex(columns=range(week.max() + 1)).round(2)
    return {"first_day": first, "step_days": 7, "scores": weeks.T.to_dict("list")}
