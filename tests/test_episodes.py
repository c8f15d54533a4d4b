"""What alarms and episodes promise, on seeded worlds with planted changes."""

import numpy as np
import pandas as pd
import pytest

from heldout.countries import countries
from heldout.events.alarms import Alarms
from heldout.events.budgets import BUDGETS, threshold_for
from heldout.events.detector import Detector
from heldout.events.levels import last_week, quantile_of_known
from heldout.events.signals import ooni_signal, signals, tor_signal
from heldout.events.simulator import simulate_events
from heldout.panel.grid import median_before

FIRST = pd.Timestamp("2023-01-01")
CODES = sorted(countries())


def rows_of(counts):
    country, day = np.nonzero(counts)
    dates = FIRST + pd.to_timedelta(day, "D")
    return pd.DataFrame(
        {"country": np.array(CODES)[country], "date": dates, "users": counts[country, day]}
    )


def steady(size=12, days=130, seed=0):
    return np.random.default_rng(seed).poisson(400, (size, days)).astype(float)


def episodes(signal, budget=1):
    return Detector().read(signal).episodes(threshold_for(signal, budget))


def spans(counts):
    """The row, first day and last day of each episode."""
    found = episodes(tor_signal(rows_of(counts)))
    days = [(found[name] - FIRST).dt.days for name in ("date", "end")]
    return list(zip(found["country"].map(CODES.index), *days, strict=True))


def disturbed(rng, usual, noise):
    """Blackouts, dips and surges, again and again, in a minority of countries."""
    size, days = len(usual), 160
    factor = np.ones((size, days))
    hit = rng.choice(size, rng.integers(1, (size + 1) // 2), replace=False)
    for row in hit:
        for start in rng.integers(20, days, rng.integers(1, 8)):
            length = rng.choice([1, 2, 3, 5, 10, 20, 45])
            factor[row, start : start + length] = rng.choice([0, 0, 0.3, 0.6, 2, 8])
    last = rng.integers(30, days)
    factor[hit, last : last + 3] = 0
    level = usual[:, None] * factor * np.exp(rng.normal(0, noise, factor.shape))
    planted = np.diff(factor == 0, prepend=False) & (factor == 0)
    return rng.poisson(level).astype(float), planted


@pytest.mark.parametrize("seed", range(30))
def test_every_planted_blackout_in_a_monitored_country_is_raised(seed):
    rng = np.random.default_rng(seed)
    usual = np.exp(rng.uniform(np.log(14), 10, rng.choice([3, 4, 7, 12, 60])))
    counts, planted = disturbed(rng, usual, rng.choice([0, 0.1, 0.3]))
    signal = tor_signal(rows_of(counts))
    raised = Alarms(Detector().read(signal).scores, signal.monitored, signal)
    # A count that was nothing the day before has no blackout to start.
    due = planted & (signal.usual >= 10) & (np.roll(counts, 1, axis=1) > 0)
    assert (due | planted)[usual > 100].sum() == due[usual > 100].sum()
    assert raised.at(threshold_for(signal, 1))[due].all()


@pytest.mark.parametrize("seed", range(15))
def test_so_is_one_in_a_country_with_steady_tests(seed):
    rng = np.random.default_rng(seed)
    counts, planted = disturbed(rng, rng.uniform(600, 9000, rng.choice([3, 12, 40])), 0.05)
    rows = rows_of(counts).rename(columns={"users": "tested"}).assign(series="GRP", blocked=0)
    signal = ooni_signal(rows)
    raised = Alarms(Detector().read(signal).scores, signal.monitored, signal)
    assert planted.any() and raised.at(threshold_for(signal, 1))[planted].all()


@pytest.mark.parametrize("factor", [0, 0.2])
@pytest.mark.parametrize("together", [1, 2, 4])
def test_a_few_countries_do_not_explain_each_other_away(factor, together):
    counts = steady()
    counts[:together, 70:73] *= factor
    assert spans(counts) == [(row, 70, 72) for row in range(together)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([(65, 66, 0.5), (70, 73, 0)], [(65, 65), (70, 72)]),
        ([(40, 80, 0), (92, 95, 0)], [(40, 79), (92, 94)]),
        ([(50, 70, 8)], [(50, 69)]),
        ([(50, 70, 8), (70, 73, 0.3)], [(50, 69), (70, 72)]),
        ([(50, 70, 0.1), (79, 84, 0.1)], [(50, 69), (79, 83)]),
        ([(50, 130, 3)], [(50, 77)]),
        ([(40, 90, 3)], [(40, 67), (90, 117)]),
    ],
    ids=["dip", "long blackout", "surge", "past the level", "twice", "new level", "new level ends"],
)
def test_an_episode_lasts_until_the_count_is_back(changes, expected):
    counts = steady()
    for start, stop, factor in changes:
        counts[0, start:stop] *= factor
    assert spans(counts) == [(0, *span) for span in expected]


def test_a_blackout_goes_on_for_as_long_as_it_lasts():
    counts = steady()
    counts[0, 40:] = 0
    counts[1, 60:63] = counts[2, 127:] = 100
    found = episodes(tor_signal(rows_of(counts)))
    assert found["ongoing"].tolist() == [True, False, True]
    assert (found["end"] - FIRST).dt.days.tolist() == [129, 62, 129]


def test_a_rivals_score_on_the_way_back_is_no_alarm_either():
    counts = steady()
    counts[0, 50:70] *= 8
    signal = tor_signal(rows_of(counts))
    jumps = np.abs(np.diff(np.log(counts), prepend=np.nan))
    assert np.flatnonzero(Alarms(jumps, signal.monitored).at(1)).tolist() == [50, 70]
    assert np.flatnonzero(Alarms(jumps, signal.monitored, signal).at(1)).tolist() == [50]


def test_most_countries_vanishing_together_is_a_gap():
    counts = steady()
    counts[:8, 70:73] = 0
    signal = tor_signal(rows_of(counts))
    assert episodes(signal).empty
    assert np.flatnonzero(signal.gaps).tolist() == [70, 71, 72]
    assert signal.monitored[8:, 70].all()
    assert signal.unmonitored_spans(CODES[0]).to_numpy().tolist() == [
        [FIRST, signal.dates[2], "fewer than 3 earlier days"],
        [signal.dates[70], signal.dates[72], "no data for most countries"],
    ]


@pytest.fixture(scope="module", params=range(2))
def world(request):
    return simulate_events(request.param, countries=25, days=250, visible=1)


def test_later_days_never_change_an_alarm(world):
    first = ["country", "date", "score", "reason"]
    for name, signal in signals(world).items():
        whole = episodes(signal, 4)
        assert len(whole) > 10
        for day in signal.dates[[20, 97, 201]]:
            cut = episodes(signals(world.before(day))[name], 4)
            earlier = whole[whole["date"] < day].reset_index(drop=True)
            pd.testing.assert_frame_equal(cut[first], earlier[first])


def test_a_larger_budget_loses_no_alarm(world):
    for signal in signals(world).values():
        reading = Detector().read(signal)
        by_budget = [reading.episodes(threshold_for(signal, budget)) for budget in BUDGETS]
        for n, larger in enumerate(by_budget[1:], 1):
            smaller = pd.concat(by_budget[:n], ignore_index=True).reset_index()
            pairs = smaller.merge(larger, on="country", suffixes=("", "_large"))
            held = pairs.query("date_large <= date <= end_large and peak_score_large >= score")
            assert set(held["index"]) == set(smaller["index"])
        assert len(by_budget[-1]) > len(by_budget[1]) > 0


def test_the_quick_medians_agree_with_numpy_and_pandas():
    values = np.random.default_rng(0).normal(size=(9, 60))
    values[values > 0.3] = np.nan
    np.testing.assert_allclose(last_week(values), median_before(values, 7, 3))
    np.testing.assert_allclose(quantile_of_known(values, 0.9), np.nanquantile(values, 0.9, axis=1))
