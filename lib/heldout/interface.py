"""`heldout.load` and `heldout.compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from heldout.evaluation.classify import cross_predict
from heldout.evaluation.gates import gain_gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.own_features import MakeFeatures, check_features, extended, predict_with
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
    features: MakeFeatures | Sequence[str] | None = None,
    margin: float = 0.039,
) -> Comparison:
    """Score a classifier, other features or both against the baseline, in held-out countries.

    `model` is any scikit-learn classifier; by default, the baseline's. `features` names the columns
    to use, or is a function that takes the panel as a DataFrame, without the labels that a fold
    holds out, and returns new columns. To be promoted, mean F1 must gain `margin`, with no extra
    false positives in countries without positives.
    """
    data = study if isinstance(study, LoadedStudy) else load(study)
    panel, plain = data.panel.require_verdict(), Booster.of(data.settings)
    split = leave_one_country_out(panel)
    if callable(features):
        check_features(panel, features)
        tried = extended(panel, features, panel.labelled)
    else:
        tried = panel if features is None else panel.only(features)
    model, leak = plain if model is None else model, ""
    if not isinstance(model, Booster):
        model = AnyClassifier.probing(model, tried).with_seeds_tried(tried)
        leak = model.leak
    scores = data.score(
        predict_with(panel, features, each, split)
        if callable(features)
        else cross_predict(tried, each, split)
        for each in reseeded(model, data.seeds)
    )
    baseline = evaluate(data, plain, split)
    gate = replace(gain_gate(scores, baseline, margin), oracle=bool(leak))
    return Comparison(data, scores, baseline, gate, leak)
