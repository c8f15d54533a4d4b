"""Our own attempt on the tail, trained on earlier days and scored on later ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heldout.evaluation.classify import cross_predict, predict_yesterday, with_scores
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Scores
from heldout.evaluation.seeds import reseeded
from heldout.evaluation.splits import Split, before
from heldout.methods.boosting import Booster
from heldout.methods.thresholds import expected_f1_thresholds
from heldout.panel.extra_features import (
    by_category,
    earlier_labels,
    longer_history,
)
from heldout.panel.neighbours import POSITIVE_DAYS
from heldout.panel.table import Panel
from heldout.sources.inputs import Inputs
from heldout.study import Rule

_THRESHOLD_WINDOW = 90


@dataclass(frozen=True)
class Challenger:
    """The baseline, with some of these added."""

    history: bool = False  # each feature's mean over 7 and 28 days
    categories: bool = False  # a Wilson bound and a 28-day rate for each feature category
    expected_f1: bool = False  # unweighted classes, and a threshold from the country's own scores
    own_labels: bool = False  # the country's earlier labels, which gives up the invariant

    def predict(
        self,
        panel: Panel,
        inputs: Inputs,
        rule: Rule,
        model: Booster,
        split: Split,
        start: pd.Timestamp,
    ) -> pd.DataFrame:
        """Predictions for every row from `start` on, by models trained on the days before it."""
        extra = {
            **(longer_history(panel) if self.history else {}),
            **(by_category(panel, inputs, rule) if self.categories else {}),
            **(earlier_labels(panel) if self.own_labels else {}),
        }
        extended, earlier = panel.with_features(extra), before(panel, start)
        features = extended.all_features
        if self.own_labels:
            # One model for all countries. Its fold hides every later label, neighbours' too.
            split = Split.of(panel, np.zeros(len(earlier))).revealing(earlier)
            features = [name for name in features if name != POSITIVE_DAYS]
        split = split.training_only_on(earlier).scoring(np.ones(len(earlier), bool))
        rows = cross_predict(
            extended, replace(model, balanced=not self.expected_f1), split, features
        )
        if self.expected_f1:
            cuts = rows.groupby("country")["score"].transform(
                lambda scores: expected_f1_thresholds(scores.to_numpy(), _THRESHOLD_WINDOW)
            )
            rows = with_scores(rows, rows["score"], cuts)
        return rows[rows["date"] >= start]


def contest(
    data: LoadedStudy, designs: Mapping[str, Challenger], split: Split, start: pd.Timestamp
) -> dict[str, Scores]:
    """The baseline, each design and predict-yesterday: trained before `start`, scored from it."""
    panel, rule = data.panel, data.settings.rule
    models = reseeded(Booster.of(data.settings), data.seeds)
    scores = {
        name: data.score(design.predict(panel, data.inputs, rule, m, split, start) for m in models)
        for name, design in {"Baseline": Challenger(), **designs}.items()
    }
    yesterday = predict_yesterday(panel)
    return scores | {"Predict yesterday": data.score(yesterday[yesterday["date"] >= start])}
