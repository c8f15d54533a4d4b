"""`heldout.compare` beside the few lines of scikit-learn that a researcher would write."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import heldout
from benchmarks.measure import Row, cold_cache, main_study, quality, timed
from heldout.panel.table import Panel


def _logistic(**options: Any) -> Pipeline:
    regression = LogisticRegression(class_weight="balanced", **options)
    return make_pipeline(SimpleImputer(), StandardScaler(), regression)


def _ours(study: Any, model: Pipeline) -> pd.DataFrame:
    result = heldout.compare(study, model)
    repr(result)  # the intervals and the verdict are worked out when shown
    return result.predictions


def _theirs(panel: Panel, model: Pipeline) -> pd.DataFrame:
    # One fixed matrix, so the rival is spared the label-made feature that ours redoes in each fold.
    rows, x = panel.rows[panel.labelled], panel.features.to_numpy(np.float32)[panel.labelled]
    folds = {"groups": rows["country"], "cv": LeaveOneGroupOut()}
    scores = cross_val_predict(
        model, x, rows["label"].astype(int), **folds, n_jobs=-1, method="predict_proba"
    )
    return rows.assign(score=scores[:, 1])


def rows(slow: bool) -> Iterator[Row]:
    with cold_cache():
        study = heldout.load(main_study())
        # A rougher model caches the baseline and starts each side's workers, off the clock.
        _ours(study, _logistic(tol=1))
        ours, our_rows = timed(_ours, study, _logistic())
        _theirs(study.panel, _logistic(tol=1))
        theirs, their_rows = timed(_theirs, study.panel, _logistic())
    assert len(our_rows) == len(their_rows)
    yield Row(
        "`heldout.compare` with a logistic regression, intervals included",
        "`cross_val_predict` on all cores",
        ours,
        theirs,
        target=1,
        check=f"F1 / AUC {quality([our_rows])} against {quality([their_rows])}",
    )
