"""Changing a held-out country's labels changes none of its predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from heldout.evaluation.budget import LabelBudget
from heldout.evaluation.challenger import Challenger
from heldout.evaluation.pooling import pooling_folds
from heldout.evaluation.ssl import run_networks
from heldout.methods.network import Network
from heldout.methods.pooling import Pooling
from heldout.methods.rivals import SingleCut
from sklearn.svm import LinearSVC

from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict, predict_yesterday
from heldout.evaluation.own_features import predict_with
from heldout.methods.any_classifier import AnyClassifier
from heldout.methods.boosting import Booster
from heldout.study import Rule

COUNTRY = "JO"  # it has neighbours in the small study, whose features count its labels
MODEL, NETWORK = Booster(trees=15), Network(pretrain_epochs=2, epochs=3, pretrain_groups=5)
loco = splits.leave_one_country_out


def pooled(method):
    return lambda panel, _: pooling_folds(panel, MODEL, loco(panel), 3, [0]).nested(
        method, [0, 4, 20, 60]
    )[0]


def network(recipe):
    return lambda panel, _: (
        run_networks(panel, [(recipe, splits.hide_labels(panel, loco(panel), 2.3, 0))])[
            0
        ].predictions
    )


def challenger(design):
    return lambda panel, inputs: design.predict(
        panel, inputs, Rule(), MODEL, loco(panel), splits.cut_date(panel, 0.5)
    )


def with_budget(use):
    def predict(panel, _):
        budget = LabelBudget(
            panel, MODEL, splits.country_groups(panel, 3, 0), splits.cut_date(panel, 0.5)
        )
        return budget.spend(budget.choose("uncertain", 5, 0), use)

    return predict


def made_of_labels(days):
    """Each way of leaking at once: its own label, the day's mean, and a column made from them."""
    return pd.DataFrame(
        {
            "own": days.groupby("country")["label"].transform(lambda y: y.rolling(3, 1).mean()),
            "world": days.groupby("date")["label"].transform("mean"),
            "near": days.groupby("date")["neighbour_positive_days_7d"].transform("mean"),
        }
    )


BLIND = {
    "baseline": lambda panel, _: cross_predict(panel, MODEL, loco(panel)),
    "exact baseline": lambda panel, _: cross_predict(
        panel, Booster("exact", trees=5), splits.country_groups(panel, 3, 0)
    ),
    "rate alone": lambda panel, _: cross_predict(panel, SingleCut(), loco(panel), ["block_rate"]),
    "a user's model": lambda panel, _: cross_predict(
        panel, AnyClassifier(LinearSVC(), imputes=True), loco(panel)
    ),
    "a user's features": lambda panel, _: predict_with(panel, made_of_labels, MODEL, loco(panel)),
    "pooling": pooled(Pooling()),
    "leak-free V1": pooled(Pooling("expected_positives")),
    "leak-free V2": pooled(Pooling("expected_positives", lift_only=True)),
    "leak-free V3": pooled(Pooling("expected_positives", threshold="learned")),
    "pretrained": network(NETWORK),
    "pretrained for each fold": network(replace(NETWORK, pretrain_groups=1000)),
    "unfrozen": network(replace(NETWORK, freeze=False)),
    "from scratch": network(NETWORK.from_scratch()),
    "challenger": challenger(Challenger(history=True, categories=True, expected_f1=True)),
}
WITH_EARLIER_LABELS = {
    "predict yesterday": lambda panel, _: predict_yesterday(panel),
    "challenger": challenger(Challenger(history=True, categories=True, own_labels=True)),
    "challenger, expected F1": challenger(Challenger(expected_f1=True, own_labels=True)),
    "retraining on a budget": with_budget("retrain"),
    "a threshold on a budget": with_budget("threshold"),
}


def before_and_after(method, panel, inputs, flipped):
    other = panel.relabelled(np.where(flipped, 1 - panel.labels, panel.labels))
    return [
        method(version, inputs).drop(columns=["label", "positives"], errors="ignore")
        for version in (panel, other)
    ]


@pytest.mark.parametrize("method", BLIND.values(), ids=BLIND)
def test_a_countrys_labels_reach_the_others_but_not_itself(panel, inputs, method):
    before, after = before_and_after(method, panel, inputs, panel.rows["country"] == COUNTRY)
    own = before["country"] == COUNTRY
    assert own.any()
    pd.testing.assert_frame_equal(before[own], after[own], check_exact=True)
    assert not before[~own].equals(after[~own])


@pytest.mark.parametrize(
    "method", [Pooling("positives"), Pooling("positives", lift_only=True), Pooling(threshold="own")]
)
def test_oracles_are_marked_and_do_break_it(panel, inputs, method):
    def at_60(version, _):
        return pooling_folds(version, MODEL, loco(version), 3, [0]).at(method, 60)[0]

    before, after = before_and_after(at_60, panel, inputs, panel.rows["country"] == COUNTRY)
    own = before["country"] == COUNTRY
    assert method.is_oracle
    assert not before[own].equals(after[own])


@pytest.mark.parametrize("method", WITH_EARLIER_LABELS.values(), ids=WITH_EARLIER_LABELS)
def test_methods_with_earlier_labels_are_blind_to_the_same_and_later_days(panel, inputs, method):
    labelled = panel.rows[panel.labelled].query(f"country == '{COUNTRY}'")
    day = labelled["date"].iloc[-3]
    assert day > splits.cut_date(panel, 0.5)
    before, after = before_and_after(method, panel, inputs, panel.rows["date"] >= day)
    known = before["date"] <= day
    pd.testing.assert_frame_equal(before[known], after[known], check_exact=True)


def test_forward_in_time_is_blind_to_every_later_label(panel, inputs):
    def forward(version, _):
        return cross_predict(version, MODEL, splits.forward_in_time(version, 0.7))

    later = panel.rows["date"] >= splits.cut_date(panel, 0.7)
    pd.testing.assert_frame_equal(
        *before_and_after(forward, panel, inputs, later), check_exact=True
    )


def test_pretraining_never_sees_the_held_out_countrys_rows(panel):
    own = np.flatnonzero((panel.rows["country"] == COUNTRY) & panel.labelled)
    features = panel.features.copy()
    features.loc[own[1:], "block_rate"] = 1000.0
    before, after = (
        BLIND["pretrained"](version, None) for version in (panel, replace(panel, features=features))
    )
    assert before["score"][own[0]] == after["score"][own[0]]
