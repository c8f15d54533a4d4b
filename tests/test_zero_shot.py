"""Zero-shot transfer against plain computations, its invariant and its gate."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks.methods import method_of
from heldout.errors import Unsupported
from heldout.evaluation.bootstrap import Bootstrap

method = method_of("zero_shot", inner_folds=4, choice_groups=4)
method.candidates = {"ridge": method.ridge(10), "trees": method.boosting(depth=2, trees=10)}
halves, predict_nested = method.halves, method.predict_nested
pytestmark = pytest.mark.usefixtures("one_worker")


def made_up(seed, rows):
    """Features with gaps, a constant one and an empty one; and rates that follow them."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((rows, 3)), np.full(rows, 0.1), np.full(rows, np.nan)])
    y = (0.4 * x[:, 0] + 0.3 * (x[:, 1] > 0.5) + rng.normal(0, 0.1, rows)).clip(0, 1)
    x[rng.random(rows) < 0.1, 2] = np.nan
    return x, y


@pytest.mark.parametrize(("seed", "rows"), list(enumerate([13, 19, 29, 40, 69])))
def test_the_choice_and_its_intervals_are_those_of_a_plain_loop(seed, rows):
    x, y = made_up(seed, rows + 3)
    models = [method.boosting(3, 40), method.ridge(1), method.ridge(30), method.boosting(1, 60)]
    train, new, fold = np.arange(rows + 3) < rows, np.arange(rows, rows + 3), np.arange(rows) % 4

    def guesses(model):
        """For each known row: what the model that did not see it predicts for every row."""
        fits = [clone(model).fit(x[:rows][fold != n], y[:rows][fold != n]) for n in range(4)]
        return np.array([fitted.predict(x) for fitted in fits])[fold]

    each = list(map(guesses, models))
    errors = [y[train] - own.diagonal().clip(0, 1) for own in each]
    best = np.argmin(np.square(errors).sum(axis=1))
    # CV+, as Barber, Candes, Ramdas and Tibshirani define it.
    centres, reach = each[best][:, new], abs(y[train] - each[best].diagonal())[:, None]
    rank = int(np.ceil(0.9 * (rows + 1)))
    low, high = np.sort(centres - reach, 0)[rows - rank], np.sort(centres + reach, 0)[rank - 1]

    found = method.choose(models, x, y, train, new, np.arange(rows + 3))["values"].T
    assert list(found[0]) == [best] * 3
    assert found[1] == pytest.approx(1.6449 * errors[best].std(), 1e-3)
    np.testing.assert_allclose(found[2:], [low, high])


def test_too_few_countries_get_an_interval_that_promises_nothing():
    row = np.arange(9)
    found = method.choose([method.ridge(1)], *made_up(0, 9), row < 8, row[8:], row)
    assert found["values"][:, 2:].tolist() == [[0, 1]]


@pytest.fixture(scope="module")
def web(inputs):
    return method.web_tests(inputs)


@pytest.fixture(scope="module")
def table_of(web, world):
    return lambda rows: method.country_table(rows, world.traits, *halves(web), 100)


def test_overlapping_windows_are_refused(web, world):
    (start, middle), second = halves(web)
    with pytest.raises(ValueError, match="overlaps"):
        method.country_table(web, world.traits, (start, middle + pd.Timedelta(days=1)), second, 10)


def test_the_chapters_own_check_notices_a_leak(web, world):
    assert method.is_blind(web, world.traits, 100)
    leaky = method_of("zero_shot")
    leaky.candidates, honest = method.candidates, leaky.country_table
    leaky.country_table = lambda *given: honest(*given).eval("earlier_rate = target")
    assert not leaky.is_blind(web, world.traits, 100)


def one_country(nested, code):
    return pd.DataFrame({name: values.loc[code] for name, values in nested.items()})


@pytest.mark.parametrize("history", [True, False])
def test_a_prediction_is_blind_to_the_countrys_second_half(web, table_of, history):
    code = table_of(web)["target"].idxmax()
    hidden = (web["country"] == code) & (web["date"] >= halves(web)[1][0])
    versions = [web, web.assign(blocked=web["blocked"].mask(hidden, web["tested"])), web[~hidden]]
    original, altered = (predict_nested(table_of(rows), [0, 1], history) for rows in versions[:2])
    pd.testing.assert_frame_equal(
        one_country(original, code), one_country(altered, code), check_exact=True
    )
    each = [method.predict_each(table_of(rows), method.candidates, history) for rows in versions]
    pd.testing.assert_series_equal(each[0].loc[code], each[2].loc[code], atol=1e-12)
    assert not original["estimate"].equals(altered["estimate"])
    assert (original["conformal_low"] <= original["estimate"]).all(axis=None)
    assert (original["estimate"] <= original["conformal_high"]).all(axis=None)


def test_each_seed_gives_what_it_gives_alone(web, table_of):
    table = table_of(web)
    both, second = (predict_nested(table, seeds) for seeds in ([0, 1], [1]))
    assert all(both[name][1].equals(second[name][1]) for name in both)
    assert not both["normal_high"][0].equals(both["normal_high"][1])
    each = method.predict_each(table, method.candidates)
    assert all(
        each.loc[code, name] == both["estimate"].loc[code, 1]
        for code, name in both["chosen"][1].items()
    )


def test_a_country_without_history_is_predicted_without_any(web, table_of):
    code, other = table_of(web)["target"].nlargest(2).index
    table = table_of(web[(web["country"] != code) | (web["date"] >= halves(web)[1][0])])
    own, none = (predict_nested(table, [0], history) for history in (True, False))
    pd.testing.assert_frame_equal(one_country(own, code), one_country(none, code))
    assert own["estimate"].loc[other, 0] != none["estimate"].loc[other, 0]


@pytest.mark.parametrize("rate", [0, 0.1])
def test_equal_rates_leave_nothing_to_predict(web, table_of, rate):
    with pytest.raises(Unsupported, match="same block rate"):
        table_of(web.assign(blocked=rate * web["tested"]))


OBSERVED = pd.Series(np.linspace(0.05, 0.95, 10), list("ABCDEFGHIJ"))
TAIL = list("ABCDE")


def gate_of(*losers, tail=TAIL, bars=(0.3, 0, 0.6)):
    """Each seed is exact, but for some countries. There it errs a point more than the prior."""
    worse = 0.5 + 0.01 * np.sign(0.5 - OBSERVED)
    guesses = pd.concat(
        [OBSERVED.mask(OBSERVED.index.isin(list(c)), worse) for c in losers], axis=1
    )
    bootstrap = Bootstrap(OBSERVED.index, 0, 200)
    model, flat = (method.Guess(g, OBSERVED, bootstrap) for g in (guesses, OBSERVED * 0 + 0.5))
    bars = dict(zip(("r2_bar", "median_gain_bar", "tail_share"), bars, strict=True))
    tails = {"named": tail, "positive-poor": ["J"]}
    return method_of("zero_shot", **bars).zero_shot_gate(model, flat, tails)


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
