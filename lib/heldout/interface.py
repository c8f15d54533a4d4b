"""`heldout.load`, `heldout.compare` and `heldout.compare_detector`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from heldout.errors import HeldOutError, Unsupported
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.gates import gain_gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.own_features import MakeFeatures, check_features, extended, predict_with
from heldout.evaluation.seeds import evaluate, reseeded
from heldout.evaluation.splits import leave_one_country_out
from heldout.events.detector import Detector
from heldout.events.own_detector import MakeScores, checked_scores, frame_of
from heldout.events.rivals import tor_rule
from heldout.events.trial import study_trials
from heldout.methods.any_classifier import AnyClassifier
from heldout.methods.boosting import Booster
from heldout.report.comparison import Comparison
from heldout.report.detector_comparison import CHANCE, OURS, TOR, YOURS, DetectorComparison
from heldout.sources.download import has_our_events
from heldout.sources.inputs import inputs_from_frame
from heldout.sources.studies import load_study, study_of_frame

type Source = str | Path | pd.DataFrame
# Our detector was designed on this year of our bridge file and our list of events.
_DESIGN_YEAR = 2018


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


def compare_detector(
    study: LoadedStudy | Source,
    detector: MakeScores | None = None,
    signal: str | None = None,
    per_year: float = 1,
    *,
    series: str | None = None,
    rivals: Mapping[str, MakeScores] | None = None,
    design_year: int | None = None,
    alarm_share: float = 0.5,
) -> DetectorComparison:
    """Score a detector against recorded events, beside ours, Tor's rule and chance.

    `detector` takes a DataFrame of counts, days by countries, and returns scores of that shape,
    where larger is more unusual. By default it is ours. Each may raise `per_year` alarms a country
    a year. With `series`, it and the `rivals` get that blocked share instead of the counts. To be
    promoted, it must find as many events as Tor's rule, with `alarm_share` of that rule's alarms.
    """
    if not (isinstance(per_year, Real) and 0 <= per_year < float("inf")):
        raise HeldOutError(f"per_year is a number of alarms a country a year, not {per_year!r}.")
    if not (isinstance(alarm_share, Real) and 0 < alarm_share <= 1):
        raise HeldOutError(f"alarm_share is above 0 and at most 1, not {alarm_share!r}.")
    if taken := {YOURS, OURS, TOR, CHANCE}.intersection(rivals or {}):
        raise HeldOutError(f"A rival cannot be called {min(taken)!r}: the result has such a row.")
    data = study if isinstance(study, LoadedStudy) else load(study)
    whole = trial = next(iter(study_trials(data, signal).values()))
    bundled = has_our_events(data.settings)
    if design_year is None and bundled and whole.signal.name == "tor":
        design_year = _DESIGN_YEAR
    if design_year is not None:
        trial = whole.during(set(whole.dates.year) - {design_year})
        if trial.events.empty:
            raise Unsupported(f"Every event is from {design_year}, the year of the design.")

    given = frame_of(trial.signal, series)
    own = ({} if detector is None else {YOURS: detector}) | dict(rivals or {})
    scores = {title: checked_scores(make, given, trial, title) for title, make in own.items()}
    reading = Detector().read(trial.signal)
    first = {YOURS: scores.pop(YOURS)} if YOURS in scores else {}
    scores = first | {OURS: reading.scores, TOR: tor_rule(trial.signal)} | scores
    return DetectorComparison(data, whole, trial, reading, scores, per_year, alarm_share)
