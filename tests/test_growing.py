"""Our trees against LightGBM's own."""

import lightgbm
import numpy as np
import pytest

from heldout.evaluation import splits
from heldout.evaluation.classify import cross_predict
from heldout.methods.boosting import Booster
from heldout.methods.growing import _edges, grow_trees


def days(seed, rows=3000, features=5, values=40):
    """Few enough distinct values that each has a bin. LightGBM always gives zero one too."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, values, (rows, features)).astype(np.float32)
    signal = np.sin(x[:, 0] / 4) + x[:, -1] * x[:, 0] / values**2 + rng.normal(0, 0.7, rows)
    x[rng.random(rows) < 0.1 + 0.2 * (signal > 1), 0] = np.nan
    x[rng.random(rows) < 0.1, features // 2] = np.nan
    return x, (signal > 1.2).astype(int)


@pytest.mark.parametrize(("depth", "features"), [(4, 5), (1, 1), (6, 11), (3, 8)])
def test_the_trees_are_lightgbms(depth, features):
    x, y = days(depth, features=features)
    # Unequal weights leave no two splits tied, which rounding would decide.
    weights = (1 + 3 * y) * np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    ours = lightgbm.Booster(model_str=grow_trees(x, y, weights, depth, 30, 0.2))
    settings = {"max_depth": depth, "num_leaves": 2**depth, "learning_rate": 0.2}
    settings |= {"objective": "binary", "num_threads": 1, "verbose": -1}
    theirs = lightgbm.train(settings, lightgbm.Dataset(x, y, weight=weights), 30)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-6)


def test_bins_hold_equal_shares_of_what_a_common_value_leaves():
    values = np.concatenate([np.zeros(9000), np.arange(1, 621), [np.nan] * 50]).astype(np.float32)
    assert np.bincount(np.searchsorted(_edges(values), values[:-50])).tolist() == [9000] + [10] * 62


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
