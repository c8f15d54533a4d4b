"""The baseline, country by country, against ready-made boosters: for speed and for quality."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

import heldout
from benchmarks.measure import Row, cold, main_study, quality, some_folds
from benchmarks.rivals import ready_made
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.splits import Split
from heldout.methods.boosting import Booster
from heldout.panel.table import Panel

WORK = "The baseline, each country held out"


def _ready_made(panel: Panel, model: Any, split: Split) -> pd.DataFrame:
    # cross_val_predict takes one fixed matrix, so these rivals are spared each fold's features.
    rows = panel.rows[panel.labelled]
    x, y = panel.features.to_numpy(np.float32)[panel.labelled], rows["label"].to_numpy(int)
    tests = [split.test(fold)[panel.labelled] for fold in split.folds]
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    scores = cross_val_predict(model, x, y, cv=cv, n_jobs=-1, method="predict_proba")
    return rows.assign(score=scores[:, 1])


def _in_turn(panel: Panel, model: Booster, split: Split) -> pd.DataFrame:
    return pd.concat(cross_predict(panel, model, replace(split, folds=(f,))) for f in split.folds)


def rows(slow: bool) -> Iterator[Row]:
    study = heldout.load(main_study())
    panel, fast, exact = study.panel, Booster(), Booster("exact")
    loco = splits.leave_one_country_out(panel)
    grouped = splits.country_groups(panel, 10 if slow else 2, study.settings.seed)
    # The runs on groups also import and start workers off the clock, for both sides.
    by_fast, by_exact = (cold(cross_predict, panel, model, grouped)[1] for model in (fast, exact))
    ours, our_rows = cold(cross_predict, panel, fast, loco)
    for name in ("LightGBM", "HistGradientBoosting", "XGBoost"):
        model = ready_made(name, panel.labels[panel.labelled])
        _ready_made(panel, model, grouped)
        theirs, their_rows = cold(_ready_made, panel, model, loco)
        check = f"F1 / AUC {quality([our_rows])} against {quality([their_rows])}"
        target = 2 if name == "LightGBM" else None
        yield Row(WORK, f"{name} in `cross_val_predict`, all cores", ours, theirs, target, check)

    some = some_folds(loco, 4 if slow else 1)
    theirs = cold(_in_turn, panel, exact, some)[0] * len(loco.folds) / len(some.folds)
    check = (
        f"F1 / AUC {quality([by_fast])} against {quality([by_exact])} on {len(grouped.folds)} "
        f"groups of countries; rival timed on {len(some.folds)} of {len(loco.folds)} folds"
    )
    yield Row(WORK, "`GradientBoostingClassifier`, fold after fold", ours, theirs, None, check)
