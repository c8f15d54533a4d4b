"""`heldout.load` and `heldout.compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from heldout.evaluation.gates import gain_gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.own_features import MakeFeatures, extended, predict_with
from heldout.evaluation.seeds import evaluate, reseeded
from heldout.evaluation.splits import leave_one_country_out
from heldout.methods.any_classifier import AnyClassifier
from heldout.methods.boosting import Booster
from heldout.report.comparison import Comparison
from heldout.sources.inputs import inputs_from_frame
from heldout.sources.studies import load_study, study_of_frame

Source: TypeAlias = str | Path | pd.DataFrame


def load(source: Source, changes: Mapping[str, Any] | None = None) -> LoadedStudy:
    """Read a study from its name or file, from a data file or folder, or from a DataFrame.

    `changes` replaces settings by their dotted names, as in {"rule.threshold": 0.2}.
    """
    if not isinstance(source, pd.DataFrame):
        return LoadedStudy.read(load_study(source, dict(changes or {})))
    settings = study_of_frame(source, dict(changes or {}))
    return LoadedStudy(settings, inputs_from_frame(source, settings))


def compare(
    study: LoadedStudy | Source,
    model: Any = None,
    features: MakeFeatures | None = None,
    margin: float = 0.039,
) -> Comparison:
    """Score a classifier, extra features or both against the baseline, in held-out countries.

    `model` is any scikit-learn classifier; by default, the baseline's. `features` takes the panel
    as a DataFrame, without the labels that a fold holds out, and returns new columns. To be
    promoted, mean F1 must gain `margin`, with no extra false alarms in countries without positives.
    """
    data = study if isinstance(study, LoadedStudy) else load(study)
    panel, plain = data.panel.require_verdict(), Booster.of(data.settings)
    split = leave_one_country_out(panel)
    if model is None:
        model = plain
    elif not isinstance(model, Booster):
        tried = extended(panel, features, panel.labelled) if features else panel
        x = tried.features.to_numpy(np.float32)[panel.labelled]
        model = AnyClassifier.probing(model, x, panel.labels[panel.labelled].astype(int))
    if features:
        runs = (predict_with(panel, features, each, split) for each in reseeded(model, data.seeds))
        scores = data.score(runs)
    else:
        scores = evaluate(data, model, split)
    baseline = evaluate(data, plain, split)
    return Comparison(data, scores, baseline, gain_gate(scores, baseline, margin))
