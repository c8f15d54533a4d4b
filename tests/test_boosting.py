"""The baseline's trees against LightGBM as its own users call it."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.methods.boosting import Booster, binned
from heldout.panel.table import Panel


def days(seed, rows=3000, features=5, values=40):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, values, (rows, features)).astype(np.float32)
    signal = np.sin(x[:, 0] / 4) + x[:, -1] * x[:, 0] / values**2 + rng.normal(0, 0.7, rows)
    x[rng.random(rows) < 0.1 + 0.2 * (signal > 1), 0] = np.nan
    x[rng.random(rows) < 0.1, features // 2] = np.nan
    return x, (signal > 1.2).astype(int)


def lightgbms(depth=4, trees=100, rate=0.1):
    shape = {"max_depth": depth, "num_leaves": 2**depth, "n_estimators": trees}
    return lightgbm.LGBMClassifier(
        **shape, learning_rate=rate, class_weight="balanced", n_jobs=1, verbose=-1
    )


@pytest.mark.parametrize(("depth", "features"), [(4, 5), (1, 1), (6, 11), (3, 8)])
def test_the_trees_are_lightgbms(depth, features):
    x, y = days(depth, features=features)
    expected = lightgbms(depth, 30, 0.2).fit(x, y).predict_proba(x)
    for bins in (None, binned(x)):
        ours = Booster(depth=depth, trees=30, rate=0.2).fit(x, y, bins)
        np.testing.assert_allclose(ours.predict_proba(x), expected, atol=1e-6)


def test_a_narrow_band_beside_one_common_value_is_found_as_lightgbm_finds_it():
    rng, rows = np.random.default_rng(0), 40_000
    x = np.column_stack([np.where(rng.random(rows) < 0.9, 1, rng.random(rows)), rng.random(rows)])
    y, last = ((x[:, 0] > 0.3) & (x[:, 0] < 0.35)).astype(int), np.arange(rows) >= 30_000
    expected = f1_score(y[last], lightgbms().fit(x[~last], y[~last]).predict(x[last]))
    assert expected > 0.9
    alone = Booster().fit(x[~last], y[~last]).predict_proba(x[last])[:, 1] > 0.5
    assert f1_score(y[last], alone) == pytest.approx(expected)
    panel = Panel(pd.DataFrame({"country": "IR", "label": y * 1.0}), pd.DataFrame(x))
    in_a_fold = cross_predict(panel, Booster(), splits.Split.of(panel, last - 1))
    assert f1_score(y[last], in_a_fold["flag"]) == pytest.approx(expected, abs=0.05)


def test_folds_that_share_bins_score_as_lightgbm_does_with_its_own(panel):
    split = splits.country_groups(panel, 3, 0)
    ours, theirs = (cross_predict(panel, m, split) for m in (Booster(), lightgbms()))
    assert ours["score"].corr(theirs["score"]) > 0.95
    assert roc_auc_score(ours["label"], ours["score"]) == pytest.approx(
        roc_auc_score(theirs["label"], theirs["score"]), abs=0.02
    )


@pytest.mark.parametrize("value", [1.0, np.nan, np.inf])
def test_with_nothing_to_split_on_the_score_is_the_base_rate(value):
    x, y = np.full((200, 2), value), (np.arange(200) < 50).astype(int)
    assert Booster(balanced=False).fit(x, y).predict_proba(x)[:, 1] == pytest.approx(0.25)
    assert Booster().fit(x, y).predict_proba(x)[:, 1] == pytest.approx(0.5)


def test_extreme_values_and_steps_give_the_right_classes():
    x = np.repeat([-np.inf, -3e38, 0, 3e38, np.inf], 100)[:, None]
    y = np.repeat([1, 0, 1, 0, 0], 100)
    scores = Booster(trees=500, rate=1).fit(x, y).predict_proba(x)[:, 1]
    np.testing.assert_allclose(scores, y, atol=1e-3)


def test_the_default_booster_ignores_the_seed_and_is_fitted_once(panel, own_cache):
    x, y = days(0, rows=30_000, values=10_000)
    for thin in (False, True):
        one, other = (Booster(trees=3, thin=thin, seed=seed) for seed in (1, 2))
        same = np.array_equal(*(model.fit(x, y).predict_proba(x) for model in (one, other)))
        assert same == (not thin) == (not one.seeded)
    split = splits.country_groups(panel, 3, 0)
    for seed in (1, 2):
        cross_predict(panel, Booster(trees=3, seed=seed), split)
    assert len(list(own_cache.rglob("*.npz"))) == 3


@pytest.mark.parametrize("rows", [30, 3000], ids=["lone leaves", "full trees"])
def test_a_model_survives_being_written_and_read(rows):
    x, y = days(0, rows)
    model = Booster(trees=5).fit(x, y).model
    again = lightgbm.Booster(model_str=model.model_to_string())
    np.testing.assert_array_equal(again.predict(x), model.predict(x))
