"""Zero-shot transfer against scikit-learn, LightGBM and MAPIE, its invariant and its gate."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from heldout.evaluation.controls import control_worlds
from heldout.evaluation.rate_scores import RateScores, zero_shot_gate
from heldout.evaluation.zero_shot import predict_each, predict_nested, simple_rivals
from heldout.methods.zero_shot import BoostedRate, Choice, Fits, RidgeRate
from heldout.panel.halves import country_table, daily_web_counts, halves
from mapie.regression import CrossConformalRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from heldout.errors import Unsupported
from heldout.evaluation.bootstrap import Bootstrap

CANDIDATES = {"ridge": RidgeRate(10), "trees": BoostedRate(trees=10)}


def library_ridge(alpha):
    impute = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(impute, StandardScaler(), Ridge(alpha))


def library_trees(depth, trees):
    single = {"min_child_samples": 1, "min_data_in_bin": 1, "n_jobs": 1, "verbose": -1}
    return lightgbm.LGBMRegressor(
        max_depth=depth, n_estimators=trees, learning_rate=0.05, force_row_wise=True, **single
    )


def made_up(seed, rows):
    """Features with gaps, a constant one and an empty one; and rates that follow them."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((rows, 3)), np.full(rows, 0.1), np.full(rows, np.nan)])
    y = (0.4 * x[:, 0] + 0.3 * (x[:, 1] > 0.5) + rng.normal(0, 0.1, rows)).clip(0, 1)
    x[rng.random(rows) < 0.1, 2] = np.nan
    return x, y


@pytest.mark.parametrize(("seed", "rows"), list(enumerate([13, 19, 29, 40, 49, 60, 69])))
def test_the_shortcuts_give_what_the_libraries_give(seed, rows):
    x, y = made_up(seed, rows + 3)
    ours = [BoostedRate(3, 40), RidgeRate(1), BoostedRate(3, 20), RidgeRate(30), BoostedRate(1, 60)]
    theirs = [library_trees(3, 40), library_ridge(1), library_trees(3, 20), library_ridge(30)]
    theirs.append(library_trees(1, 60))
    inner_fold, new = np.r_[np.arange(rows) % 4, -1, -1, -1], np.arange(rows, rows + 3)
    fits, train = Fits(x, y), inner_fold >= 0
    for own, library in zip(ours, theirs, strict=True):
        expected = library.fit(x[train], y[train]).predict(x[new])
        assert fits.predict(own, train, new) == pytest.approx(expected)
        assert fits.predict(library, train, new) == pytest.approx(expected)

    folds = PredefinedSplit(inner_fold[train])
    errors = [
        y[train] - cross_val_predict(model, x[train], y[train], cv=folds).clip(0, 1)
        for model in theirs
    ]
    choice = Choice.among(ours, fits, inner_fold, new)
    assert choice.place == np.argmin(np.square(errors).sum(axis=1))
    assert choice.normal_margin() == pytest.approx(1.6449 * errors[choice.place].std(), 1e-4)
    cv_plus = CrossConformalRegressor(theirs[choice.place], 0.9, method="plus", cv=folds)
    _, interval = cv_plus.fit_conformalize(x[train], y[train]).predict_interval(x[new])
    assert choice.conformal_interval() == pytest.approx(interval[:, :, 0])


def test_too_few_countries_get_an_interval_that_promises_nothing():
    fits, inner_fold = Fits(*made_up(0, 9)), np.r_[np.arange(8) % 2, -1]
    choice = Choice.among([RidgeRate()], fits, inner_fold, np.array([8]))
    assert choice.conformal_interval().tolist() == [[0, 1]]


@pytest.fixture(scope="module")
def web(inputs):
    return daily_web_counts(inputs)


def table_of(rows, web):
    return country_table(rows, None, *halves(web), 100)


def one_country(nested, code):
    return pd.DataFrame({name: values.loc[code] for name, values in nested.items()})


@pytest.mark.parametrize("history", [True, False])
def test_a_prediction_is_blind_to_the_countrys_second_half(web, history):
    code = table_of(web, web)["target"].idxmax()
    hidden = (web["country"] == code) & (web["date"] >= halves(web)[1][0])
    versions = [web, web.assign(blocked=web["blocked"].mask(hidden, web["tested"])), web[~hidden]]
    original, altered, removed = (
        predict_nested(table_of(rows, web), CANDIDATES, [0, 1], 3, history) for rows in versions
    )
    pd.testing.assert_frame_equal(
        one_country(original, code), one_country(altered, code), check_exact=True
    )
    pd.testing.assert_frame_equal(
        one_country(original, code), one_country(removed, code), atol=1e-12
    )
    assert not original["estimate"].equals(altered["estimate"])
    assert (original["conformal_low"] <= original["estimate"]).all(axis=None)
    assert (original["estimate"] <= original["conformal_high"]).all(axis=None)


def test_each_seed_gives_what_it_gives_alone(web):
    table = table_of(web, web)
    both, second = (predict_nested(table, CANDIDATES, seeds, 3) for seeds in ([0, 1], [1]))
    assert all(both[name][1].equals(second[name][1]) for name in both)
    assert not both["normal_high"][0].equals(both["normal_high"][1])
    each = predict_each(table, CANDIDATES)
    assert all(
        each.loc[code, name] == both["estimate"].loc[code, 1]
        for code, name in both["chosen"][1].items()
    )


def test_a_country_without_history_is_predicted_without_any(web):
    code, other = table_of(web, web)["target"].nlargest(2).index
    table = table_of(web[(web["country"] != code) | (web["date"] >= halves(web)[1][0])], web)
    own, none = (predict_nested(table, CANDIDATES, [0], 3, history) for history in (True, False))
    pd.testing.assert_frame_equal(one_country(own, code), one_country(none, code))
    assert own["estimate"].loc[other, 0] != none["estimate"].loc[other, 0]


@pytest.mark.parametrize("rate", [0, 0.1])
def test_equal_rates_leave_nothing_to_predict(web, rate):
    with pytest.raises(Unsupported, match="same block rate"):
        table_of(web.assign(blocked=rate * web["tested"]), web)


OBSERVED = pd.Series(np.linspace(0.05, 0.95, 10), list("ABCDEFGHIJ"))
TAIL = list("ABCDE")


def gate_of(*losers, tail=TAIL, bars=(0.3, 0, 0.6)):
    """Each seed is exact, but for some countries. There it errs a point more than the prior."""
    worse = 0.5 + 0.01 * np.sign(0.5 - OBSERVED)
    guesses = pd.concat(
        [OBSERVED.mask(OBSERVED.index.isin(list(c)), worse) for c in losers], axis=1
    )
    bootstrap = Bootstrap(OBSERVED.index, 0, 200)
    model, flat = (RateScores(g, OBSERVED, bootstrap) for g in (guesses, OBSERVED * 0 + 0.5))
    return zero_shot_gate(model, flat, {"named": tail, "positive-poor": ["J"]}, *bars)


def test_the_gates_values_are_as_worked_out_by_hand():
    gate = gate_of("DE")
    explained = 1 - (0.16**2 + 0.06**2) / 0.825
    assert [c.value.value for c in gate.conditions] == pytest.approx([explained, 0.25, 0.6])
    assert [c.value.value for c in gate.other_tail] == pytest.approx([0.45, 1])
    assert gate.promoted


@pytest.mark.parametrize("bars", [(0.97, 0, 0.6), (0.3, 0.26, 0.6), (0.3, 0, 0.61)])
def test_any_one_condition_fails_the_gate(bars):
    gate = gate_of("DE", bars=bars)
    assert (gate.promoted, sum(c.holds for c in gate.conditions)) == (False, 2)
    assert [condition.holds for condition in gate.as_published] == [True] * 3


def test_the_gate_averages_the_seeds_scores_and_not_their_predictions():
    # Averaged predictions would beat the prior in all but E, which is 80% of the tail.
    gate = gate_of("E", "CDE", "BCDE")
    assert gate.conditions[2].value.value == pytest.approx((4 + 2 + 1) / 15)
    assert (gate.promoted, gate.seeds, gate.close) == (False, {"tried": 3, "passed": 1}, True)


def test_a_tail_without_measured_countries_gives_no_verdict():
    assert gate_of("", tail=["Z"]).promoted is None


@pytest.mark.parametrize("seed", [42, 43])
def test_the_gate_passes_with_an_effect_planted_and_fails_with_none(seed):
    verdicts = []
    for world in control_worlds("zero_shot", seed).values():
        web = daily_web_counts(world.inputs)
        table = country_table(web, world.inputs.regimes, *halves(web), 500)
        nested = predict_nested(table, CANDIDATES, world.seeds, history=False, groups=5)
        model, flat = (
            RateScores(guesses, table["target"], world.bootstrap)
            for guesses in (nested["estimate"], simple_rivals(table)["flat"])
        )
        verdicts.append(zero_shot_gate(model, flat, world.tails, 0.3, 0, 0.6).promoted)
    assert verdicts == [True, False]
