import numpy as np
import pandas as pd
import pytest
from heldout.evaluation.budget import LabelBudget
from heldout.evaluation.pooling import pooling_folds
from heldout.methods.pooling import Pooling
from sklearn.metrics import f1_score, roc_auc_score

from heldout.countries import countries
from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict, predict_yesterday
from heldout.methods.boosting import Booster, thin_negatives
from heldout.methods.thresholds import best_threshold, expected_f1_thresholds
from heldout.panel.table import Panel


def test_the_blend_by_hand():
    score, prior, n = np.array([0.9, 0.1]), np.array([0.2, 0.2]), np.array([12, 12])
    assert Pooling().blend(score, prior, n, 4) == pytest.approx([0.725, 0.125])
    assert Pooling(lift_only=True).blend(score, prior, n, 4) == pytest.approx([0.9, 0.125])
    assert Pooling().blend(score, prior, 0 * n, 0) == pytest.approx(score)


def test_the_prior_is_the_fold_models_mean_in_the_rest_of_the_region(panel):
    model, features = Booster(trees=10), panel.own_features
    split = splits.leave_one_country_out(panel)
    folds = pooling_folds(panel, model, split, 3, [0], features)
    pd.testing.assert_series_equal(
        folds.at(Pooling(), 0)[0]["score"], cross_predict(panel, model, split, features)["score"]
    )
    region, x = (
        panel.rows["country"].map(lambda code: countries()[code].subregion),
        panel.design(features).x,
    )
    for code, rows in folds.baseline[0].groupby("country"):
        train = panel.labelled & (panel.rows["country"] != code).to_numpy()
        near = train & (region == countries()[code].subregion).to_numpy()
        fitted = model.fit(x[train], panel.labels[train].astype(int))
        assert rows["prior"].iloc[0] == pytest.approx(
            fitted.predict_proba(x[near if near.any() else train])[:, 1].mean()
        )


def test_k_is_the_one_with_the_best_mean_f1_in_the_other_groups(panel):
    model, features, grid = Booster(trees=10), panel.own_features, [0, 4, 20, 60, 240]
    folds = pooling_folds(panel, model, splits.leave_one_country_out(panel), 3, [5, 6], features)
    for seed, chosen in zip([5, 6], folds.nested(Pooling(), grid), strict=True):
        groups = splits.country_groups(panel, 3, seed)
        for (group,) in groups.folds:
            # The other two groups score each other, with this one's labels gone altogether.
            blind = panel.relabelled(np.where(groups.part == group, np.nan, panel.labels))
            others = pooling_folds(
                blind, model, splits.Split.of(blind, groups.part), 3, [0], features
            )
            mean_f1 = [
                np.mean(
                    [
                        f1_score(days["label"], days["flag"])
                        for _, days in others.at(Pooling(), k)[0].groupby("country")
                        if days["label"].any()
                    ]
                )
                for k in grid
            ]
            assert set(chosen["k"][groups.part[chosen.index] == group]) == {
                grid[np.argmax(mean_f1)]
            }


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
    assert expected_f1_thresholds(rare, 30)[-1] <= 0.2 < expected_f1_thresholds(common, 30)[-1]
    np.testing.assert_array_equal(
        expected_f1_thresholds(np.append(rare, common), 30)[:50], expected_f1_thresholds(rare, 30)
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
    assert roc_auc_score(fast["label"], fast["score"]) == pytest.approx(
        roc_auc_score(exact["label"], exact["score"]), abs=0.02
    )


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
    assert splits.hide_labels(panel, dealt, 2.4, 0).trainable.sum() == len(panel.rows) / 2.4
    forward, dates = splits.forward_in_time(panel, 0.7), panel.rows["date"]
    assert (
        dates[forward.train((0,))].max()
        < dates[forward.test((0,))].min()
        == dates.min() + pd.Timedelta(days=42)
    )


@pytest.mark.parametrize("choice", ["random", "uncertain", "highest", "positives"])
def test_a_budget_reveals_only_earlier_days_and_grows(panel, choice):
    budget = LabelBudget(
        panel, Booster(trees=10), splits.country_groups(panel, 3, 0), splits.cut_date(panel, 0.5)
    )
    few, more = (budget.choose(choice, days, 0) for days in (2, 5))
    assert set(few.index) < set(more.index)
    assert more.groupby("country").size().max() == 5
    assert more["date"].max() < budget.without_labels["date"].min()
    assert not budget.spend(more, "retrain")["score"].equals(budget.without_labels["score"])
