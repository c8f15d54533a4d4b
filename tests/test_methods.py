from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.methods import method_of
from heldout.countries import countries
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict, gather, predict_yesterday
from heldout.methods.boosting import Booster, binned, thin_negatives
from heldout.methods.thresholds import best_threshold
from heldout.panel.table import Panel

pooling, tail = method_of("pooling"), method_of("tail", groups=3)


def test_the_blend_by_hand():
    days = pd.DataFrame({"score": [0.9, 0.1], "prior": 0.2, "labelled": 12, "positives": 0})
    assert list(pooling.pool(days, 4)) == pytest.approx([0.725, 0.125])
    assert list(pooling.never_lower(days, 4, "labelled")) == pytest.approx([0.9, 0.125])
    assert list(pooling.pool(days, 4, "positives")) == pytest.approx([0.2, 0.2])
    assert list(pooling.pool(days, 0, "positives")) == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("groups", [None, 3])
def test_the_prior_is_the_fold_models_mean_in_the_rest_of_the_region(quick_world, panel, groups):
    model, features = Booster.of(quick_world.settings), panel.own_features
    split = splits.country_groups(panel, 3, 0) if groups else splits.leave_one_country_out(panel)
    days = pooling.held_out(quick_world, panel, 0, groups, features)
    assert list(pooling.pool(days, 0)) == list(
        cross_predict(panel, model, split, features)["score"]
    )
    region = panel.rows["country"].map(lambda code: countries()[code].subregion)
    x, has_peers = panel.design(features).x, set()
    for code, rows in days.groupby("country"):
        train = panel.labelled & (split.part != split.part[rows.index[0]])
        near = train & (region == countries()[code].subregion).to_numpy()
        fitted = model.fit(x[train], panel.labels[train].astype(int), binned(x[panel.labelled]))
        expected = fitted.predict_proba(x[near if near.any() else train])[:, 1].mean()
        assert list(rows["prior"]) == pytest.approx([expected] * len(rows))
        has_peers.add(near.any())
    assert has_peers == {True, False}


@pytest.mark.parametrize("seed", [5, 6])
def test_k_is_the_one_with_the_best_mean_f1_in_the_other_groups(quick_world, panel, seed):
    features, grid = panel.own_features, [0, 4, 20, 60, 240]
    method = method_of("pooling", k_grid=grid, inner_groups=3)
    _, chosen = method.pooled_days(quick_world, panel, seed, features=features)
    groups = splits.country_groups(panel, 3, seed)
    for (group,) in groups.folds:
        # The other two groups score each other, with this one's labels gone altogether.
        blind = panel.relabelled(np.where(groups.part == group, np.nan, panel.labels))
        pairs = tuple((other, group) for (other,) in groups.folds if other != group)
        split = replace(groups, folds=pairs).scoring(blind.labelled)
        others = gather(blind, method.fit(quick_world, blind, seed, split, features))

        def mean_f1(k, others=others):
            f1 = []
            for _, days in others.groupby("country"):
                blend = (len(days) * days["score"] + k * days["prior"]) / (len(days) + k)
                f1 += [f1_score(days["label"], blend >= 0.5)] if days["label"].any() else []
            return np.mean(f1)

        assert set(chosen["k"][groups.part[chosen.index] == group]) == {max(grid, key=mean_f1)}


def test_time_is_cut_by_labelled_days_however_far_apart_they_lie():
    days = pd.DatetimeIndex([*pd.date_range("2019-01-01", periods=6), "2022-01-01", "2022-01-02"])
    rows = pd.DataFrame({"country": list("AB") * 4, "date": days, "label": [0.0, 1] * 4})
    cuts = [splits.cut_date(Panel(rows, rows[["label"]]), share) for share in (0.5, 0.75)]
    assert cuts == [days[4], days[6]]


@pytest.mark.parametrize("seed", range(5))
def test_the_best_threshold_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    scores, labels = np.round(rng.random(40), 1), rng.random(40) < 0.3
    best = max(f1_score(labels, scores >= cut) for cut in np.unique(scores))
    assert f1_score(labels, scores >= best_threshold(scores, labels)) == pytest.approx(best)


def test_expected_f1_lowers_the_bar_where_positives_are_rare_and_never_looks_ahead():
    rare, common = np.tile([0.001] * 9 + [0.2], 5), np.tile([0.95] * 9 + [0.2], 5)
    assert tail.expected_f1_cuts(rare, 30)[-1] <= 0.2 < tail.expected_f1_cuts(common, 30)[-1]
    np.testing.assert_array_equal(
        tail.expected_f1_cuts(np.append(rare, common), 30)[:50], tail.expected_f1_cuts(rare, 30)
    )


def test_thinning_keeps_every_positive_and_the_negatives_weight():
    y = np.random.default_rng(0).random(60_000) < 0.1
    kept, stands_for = thin_negatives(y, 0)
    assert y[kept].sum() == y.sum()
    assert len(kept) == pytest.approx(3 * y.sum(), abs=1)
    assert stands_for.sum() == pytest.approx(len(y), abs=5)
    assert len(thin_negatives(y[:5000], 0)[0]) == 5000


def test_the_histogram_booster_ranks_like_the_originals(panel):
    split = splits.country_groups(panel, 3, 0)
    fast, exact = (cross_predict(panel, Booster(kind), split) for kind in ("histogram", "exact"))
    assert fast["score"].corr(exact["score"]) > 0.9
    ours, theirs = (roc_auc_score(rows["label"], rows["score"]) for rows in (fast, exact))
    assert ours > theirs - 0.02


def test_predict_yesterday_by_hand():
    rows = pd.DataFrame(
        {
            "country": list("AAAAB"),
            "date": pd.date_range("2022-01-01", periods=5),
            "label": [1, np.nan, 0, 1, 1],
        }
    )
    assert list(predict_yesterday(Panel(rows, pd.DataFrame()))["flag"]) == [
        False,
        True,
        False,
        False,
    ]


def test_splits_score_each_labelled_row_once_and_never_train_on_it(panel):
    for split in (
        splits.leave_one_country_out(panel),
        splits.stratified(panel, 5, 0),
        splits.country_groups(panel, 4, 0),
    ):
        np.testing.assert_array_equal(sum(split.test(fold) for fold in split.folds), panel.labelled)
        assert not any((split.train(fold) & split.test(fold)).any() for fold in split.folds)
    dealt = splits.stratified(panel, 5, 0)
    assert np.ptp([panel.labels[dealt.test(fold)].sum() for fold in dealt.folds]) <= 1
    forward, dates = splits.forward_in_time(panel, 0.7), panel.rows["date"]
    assert (
        dates[forward.train((0,))].max()
        < dates[forward.test((0,))].min()
        == dates.min() + pd.Timedelta(days=42)
    )


def test_pretraining_and_its_rival_get_one_training_label_for_so_many_rows(panel):
    ssl = method_of("ssl")
    ((_, _, split),) = ssl.trials([panel], [0], ssl.by_country, ratio=2.4)
    assert split.trainable.sum() == (split.trainable & panel.labelled).sum() == 1200 / 2.4
    np.testing.assert_array_equal(split.scored, panel.labelled)


@pytest.mark.parametrize("order", tail.choices.values(), ids=tail.choices)
def test_a_budget_reveals_only_earlier_days_and_grows(panel, order):
    budget = tail.Budget(panel, Booster(trees=10), splits.cut_date(panel, 0.5), seed=0)
    few, more = (budget.choose(order, days) for days in (2, 5))
    assert set(few.index) < set(more.index)
    assert more.groupby("country").size().max() == 5
    assert more["date"].max() < budget.later["date"].min()
    assert budget.retrain(more).index.equals(budget.later.index)
    assert not budget.retrain(more)["score"].equals(budget.later["score"])
