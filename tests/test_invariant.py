"""Changing a held-out country's labels changes none of its predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

from benchmarks.methods import method_of
from heldout.evaluation import splits
from heldout.evaluation.checks import is_blind
from heldout.evaluation.classify import cross_predict, predict_yesterday
from heldout.evaluation.own_features import predict_with
from heldout.methods.any_classifier import AnyClassifier
from heldout.methods.boosting import Booster

COUNTRY = "JO"  # it has neighbours in the small study, whose features count its labels
MODEL, loco = Booster(trees=15), splits.leave_one_country_out
pooling = method_of("pooling", k_grid=[4, 20, 60], inner_groups=3)
ssl = method_of("ssl", pretrain_epochs=2, loco_epochs=3, pretrain_groups=5)
ssl_for_each_fold = method_of("ssl", pretrain_epochs=2, loco_epochs=3, pretrain_groups=1000)
tail = method_of("tail", groups=3)
pytestmark = pytest.mark.usefixtures("one_worker")


def pooled(variant):
    return lambda panel, world: variant(
        pooling.held_out(world, panel, 0), pooling.inner_trials(world, panel, 0)
    )


def network(method, **options):
    def predict(panel, _):
        trials = list(method.trials([panel], [0], method.by_country))
        return method.predictions({0: (method.recipe(**options), trials)})[0][0]

    return predict


def design(**parts):
    return lambda panel, world: tail.Design(**parts).predict(
        world, panel, MODEL, splits.cut_date(panel, 0.5)
    )


def with_budget(use):
    def predict(panel, _):
        budget = tail.Budget(panel, MODEL, splits.cut_date(panel, 0.5), seed=0)
        return use(budget, budget.choose(tail.choices["Least sure days"], 5))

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
    "rate alone": lambda panel, _: cross_predict(
        panel, method_of("baseline").SingleCut(), loco(panel), ["block_rate"]
    ),
    "a user's model": lambda panel, _: cross_predict(
        panel, AnyClassifier(LinearSVC(), imputes=True), loco(panel)
    ),
    "a user's features": lambda panel, _: predict_with(panel, made_of_labels, MODEL, loco(panel)),
    "pooling": lambda panel, world: pooling.pooled_days(world, panel, 0)[1],
    **{name: pooled(each) for name, each in pooling.variants.items() if "oracle" not in name},
    "pretrained": network(ssl),
    "pretrained for each fold": network(ssl_for_each_fold),
    "unfrozen": network(ssl, freeze=False),
    "from scratch": network(ssl, pretraining=0, freeze=False),
    "our design": design(history=True, categories=True, expected_f1=True),
}
ORACLES = {name: pooled(each) for name, each in pooling.variants.items() if "oracle" in name}
WITH_EARLIER_LABELS = {
    "predict yesterday": lambda panel, _: predict_yesterday(panel),
    "our design": design(history=True, categories=True, own_labels=True),
    "our design, expected F1": design(expected_f1=True, own_labels=True),
    "retraining on a budget": with_budget(tail.Budget.retrain),
    "a threshold on a budget": with_budget(tail.Budget.set_thresholds),
}


def before_and_after(method, panel, quick_world, flipped):
    other = panel.relabelled(np.where(flipped, 1 - panel.labels, panel.labels))
    return [
        method(version, quick_world).drop(columns=["label", "positives"], errors="ignore")
        for version in (panel, other)
    ]


@pytest.mark.parametrize("method", BLIND.values(), ids=BLIND)
def test_a_countrys_labels_reach_the_others_but_not_itself(panel, quick_world, method):
    before, after = before_and_after(method, panel, quick_world, panel.rows["country"] == COUNTRY)
    own = before["country"] == COUNTRY
    assert own.any()
    pd.testing.assert_frame_equal(before[own], after[own], check_exact=True)
    assert not before[~own].equals(after[~own])


@pytest.mark.parametrize("name", [*ORACLES, "pooling", "V3, leak-free"])
def test_a_chapters_own_check_tells_the_oracles_from_the_others(panel, quick_world, name):
    method = (ORACLES | BLIND)[name]
    assert is_blind(panel, lambda version: method(version, quick_world)) == (name in BLIND)


@pytest.mark.parametrize("method", WITH_EARLIER_LABELS.values(), ids=WITH_EARLIER_LABELS)
def test_methods_with_earlier_labels_are_blind_to_the_same_and_later_days(
    panel, quick_world, method
):
    labelled = panel.rows[panel.labelled].query(f"country == '{COUNTRY}'")
    day = labelled["date"].iloc[-3]
    assert day > splits.cut_date(panel, 0.5)
    before, after = before_and_after(method, panel, quick_world, panel.rows["date"] >= day)
    known = before["date"] <= day
    pd.testing.assert_frame_equal(before[known], after[known], check_exact=True)


def test_forward_in_time_is_blind_to_every_later_label(panel, quick_world):
    def forward(version, _):
        return cross_predict(version, MODEL, splits.forward_in_time(version, 0.7))

    later = panel.rows["date"] >= splits.cut_date(panel, 0.7)
    pd.testing.assert_frame_equal(
        *before_and_after(forward, panel, quick_world, later), check_exact=True
    )


def test_pretraining_never_sees_the_held_out_countrys_rows(panel):
    own = np.flatnonzero((panel.rows["country"] == COUNTRY) & panel.labelled)
    features = panel.features.copy()
    features.loc[own[1:], "block_rate"] = 1000.0
    before, after = (
        BLIND["pretrained"](version, None) for version in (panel, replace(panel, features=features))
    )
    assert before["score"][own[0]] == after["score"][own[0]]
