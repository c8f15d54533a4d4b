"""The baseline, country by country, against ready-made boosters: for speed and for quality."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict, cross_validate

import heldout
from benchmarks.measure import Row, cold, main_study, quality, some_folds
from benchmarks.rivals import ready_made
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Split
from heldout.methods.boosting import Booster
from heldout.panel.table import Panel

WORK = "The baseline, each country held out"
ON_ALL_CORES = "in `cross_val_predict`, all cores"


def _ready_made(panel: Panel, model: Any, split: Split) -> pd.DataFrame:
    # cross_val_predict takes one fixed matrix, so these rivals are spared each fold's features.
    rows = panel.rows[panel.labelled]
    x, y = panel.features.to_numpy(np.float32)[panel.labelled], rows["label"].to_numpy(int)
    tests = [split.test(fold)[panel.labelled] for fold in split.folds]
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    if not np.any(tests, axis=0).all():  # cross_val_predict takes no sample of the folds
        cross_validate(model, x, y, cv=cv, n_jobs=-1, scoring="accuracy")
        return rows[:0]
    scores = cross_val_predict(model, x, y, cv=cv, n_jobs=-1, method="predict_proba")
    return rows.assign(score=scores[:, 1])


def _in_turn(panel: Panel, model: Booster, split: Split) -> pd.DataFrame:
    return pd.concat(cross_predict(panel, model, replace(split, folds=(f,))) for f in split.folds)


def _against(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    return f"F1 / AUC {quality([ours])} against {quality([theirs])}"


def rows(slow: bool) -> Iterator[Row]:
    study = heldout.load(main_study())
    panel, seed = study.panel, study.settings.seed
    loco, y = splits.leave_one_country_out(panel), panel.labels[panel.labelled]
    grouped = splits.country_groups(panel, 10 if slow else 2, seed)
    # The runs on groups also import and start workers off the clock, for both sides.
    _, our_groups = cold(cross_predict, panel, Booster(), grouped)
    ours, our_rows = cold(cross_predict, panel, Booster(), loco)
    for name, target in (("LightGBM", 2), ("XGBoost", None)):
        _ready_made(panel, ready_made(name, y), grouped)
        theirs, their_rows = cold(_ready_made, panel, ready_made(name, y), loco)
        yield Row(
            WORK, f"{name} {ON_ALL_CORES}", ours, theirs, target, _against(our_rows, their_rows)
        )

    # These two would take many minutes, so they are timed on some folds and scored on groups.
    more, histogram = 4 if slow else 1, ready_made("HistGradientBoosting", y)
    for rival, work, model, count in (
        (f"HistGradientBoosting {ON_ALL_CORES}", _ready_made, histogram, 4 * joblib.cpu_count()),
        ("`GradientBoostingClassifier`, fold after fold", _in_turn, Booster("exact"), 1),
    ):
        scored = _against(our_groups, cold(work, panel, model, grouped)[1])
        some = some_folds(loco, min(count * more, len(loco.folds)))
        theirs = cold(work, panel, model, some)[0] * len(loco.folds) / len(some.folds)
        how = f"on {len(grouped.folds)} groups of countries; rival timed on {len(some.folds)} of"
        yield Row(WORK, rival, ours, theirs, None, f"{scored} {how} {len(loco.folds)} folds")
