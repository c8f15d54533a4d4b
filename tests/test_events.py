"""The detectors, their alarms, and how both are scored against recorded events."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from heldout.countries import countries
from heldout.errors import Unsupported
from heldout.evaluation import event_models
from heldout.events.alarms import Alarms
from heldout.events.detector import Detector
from heldout.events.signals import signals, table_signal, tor_signal
from heldout.events.simulator import simulate_events
from heldout.events.trial import Trial, trials, unseen
from heldout.methods import change_rivals as rivals
from heldout.report.event_cases import Cases
from heldout.report.event_record import alarm_record
from heldout.report.results import as_json
from heldout.sources.inputs import Inputs

SCORERS = {
    "ours": lambda signal: Detector().read(signal).scores,
    "tor": rivals.tor_rule,
    "z": rivals.sliding_z_score,
    "median": rivals.median_distance,
    "robust": rivals.robust_deviations,
}
DAYS = pd.date_range("2001-01-01", periods=100, unit="s")


@pytest.fixture(scope="module")
def world():
    return simulate_events(1, countries=40, days=365, visible=1)


@pytest.fixture(scope="module")
def trial(world):
    return trials(world, 1, 200)["tor"]


def users(counts):
    """Rows for (countries, days) counts. A zero has no row, as in Tor's file."""
    table = pd.DataFrame(counts, list(countries())[: len(counts)], DAYS[: counts.shape[1]])
    rows = table.rename_axis(index="country", columns="date").stack().rename("users")
    return rows[rows > 0].reset_index()


def listed(counts, *events, until=99):
    """Events are (row, first day) or (row, first day, national)."""
    rows = [
        (list(countries())[row], DAYS[day], DAYS[day], all(national), "full")
        for row, day, *national in events
    ]
    return Inputs(
        users=users(counts),
        incidents=pd.DataFrame(rows, columns=["country", "start", "end", "national", "extent"]),
        incident_periods=pd.DataFrame({"start": DAYS[:1], "end": [DAYS[until]]}),
    )


def calm(count=12):
    return np.random.default_rng(0).poisson(500, (count, len(DAYS))).astype(float)


@pytest.mark.parametrize("scorer", SCORERS)
def test_later_days_change_no_earlier_score(world, scorer):
    for name, signal in signals(world).items():
        whole = SCORERS[scorer](signal)
        assert np.nanmax(whole) > 0
        for days in (9, 150):
            cut = SCORERS[scorer](signals(world.before(signal.dates[days]))[name])
            np.testing.assert_allclose(cut, whole[:, :days], rtol=1e-9, atol=1e-9)


def test_a_missing_row_is_a_blackout_unless_every_country_lacks_it():
    counts = calm()
    counts[0, 50] = counts[:, 70] = 0
    counts[1] = 5
    signal = tor_signal(users(counts * (np.arange(100) != 70)))
    assert signal.count[0, 50] == 0
    assert np.flatnonzero(~signal.monitored[0]).tolist() == [0, 1, 2, 70]
    assert not signal.monitored[1].any()
    assert tor_signal(users(counts[:1])).count[0, 70] == 0


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("factor", [0.3, 3])
def test_a_shared_move_scores_low_and_a_lone_one_high(count, factor):
    shared, alone = calm(count), calm(count)
    shared[:, 60:] *= factor
    alone[0, 60:] *= factor
    assert np.nanmax(SCORERS["ours"](tor_signal(users(shared)))[:, 55:70]) < 3
    assert SCORERS["ours"](tor_signal(users(alone)))[0, 60] > 10


def test_standing_still_while_the_world_moves_is_no_change():
    counts = calm()
    counts[0] = 500
    counts[1:, 60:] *= 3
    assert not SCORERS["ours"](tor_signal(users(counts)))[0, 60:].any()


def test_tors_rule_agrees_with_its_description():
    rng = np.random.default_rng(3)
    counts = rng.poisson(
        np.geomspace(20, 9000, 70)[:, None] * np.exp(rng.standard_t(2, (70, 40)) / 9)
    )
    signal = tor_signal(users(counts))
    scores, flagged = rivals.tor_rule(signal), 0
    for day in range(7, 40):
        before, now = counts[:, day - 7], counts[:, day]
        largest = np.argsort(-before, kind="stable")[:50]
        trend = now[largest] / before[largest]
        trend = trend[abs(trend - np.median(trend)) <= 4 * stats.iqr(trend)]
        for p in (1e-2, 1e-4):
            low, high = (
                stats.norm.ppf(q, *stats.norm.fit(trend)) * stats.poisson.ppf(q, before)
                for q in (p, 1 - p)
            )
            expected = ((now < low) | (now > high)) & signal.monitored[:, day] & (before > 0)
            assert (scores[:, day] >= stats.norm.isf(p)).tolist() == expected.tolist()
            flagged += expected.sum()
    assert flagged > 50


def test_an_alarm_needs_a_quiet_week():
    scores = np.zeros((1, 30))
    scores[0, [2, 9, 17, 18]] = 5
    assert np.flatnonzero(Alarms(scores, scores > -1).at(5)).tolist() == [2, 17]


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_is_the_last_before_the_budget_is_passed(seed):
    scores = np.random.default_rng(seed).exponential(size=(4, 80)).round(1)
    alarms = Alarms(scores, scores > -1)
    for allowed in (0, 3, 7.5, 12):
        expected = np.inf
        for threshold in np.unique(scores)[::-1]:
            if alarms.at(threshold).sum() > allowed:
                break
            expected = threshold
        assert alarms.at(alarms.threshold(allowed)).sum() == alarms.at(expected).sum() <= allowed


def test_which_incidents_are_events():
    counts = calm()
    counts[3] = 5
    starts = [(0, 20), (0, 27), (0, 34), (0, 42), (1, 30, False), (2, 1), (3, 50), (4, 95)]
    events = trials(listed(counts, *starts, until=90), 0, 100)["tor"].events
    assert events[["row", "day"]].to_numpy().tolist() == [[0, 20], [0, 42]]


@pytest.mark.parametrize(("offset", "found"), [(-2, 0), (-1, 1), (2, 1), (3, 0)])
def test_an_alarm_finds_an_event_from_a_day_before_to_two_after(offset, found):
    trial = trials(listed(calm(), (0, 50)), 0, 100)["tor"]
    scores = np.zeros(trial.counted.shape)
    scores[0, 50 + offset] = scores[1, 50] = 9
    tally = trial.at_setting(scores, 9)
    assert (tally.found.value, tally.matched.value, tally.alarms.value) == (found, found, 2)
    # One alarm, moved over 97 monitored days, lands in a window of four.
    assert trial.chance(tally).found.value == pytest.approx(4 / 97)


def test_the_gate_passes_on_planted_events_and_not_without_them():
    for visible, promoted in ((0.6, True), (0, None)):
        trial = trials(simulate_events(42, visible=visible), 42, 200)["tor"]
        rival = trial.at_setting(rivals.tor_rule(trial.signal), rivals.TOR_SETTING)
        assert trial.gate(SCORERS["ours"](trial.signal), rival, 0.5).promoted is promoted


def test_the_gate_fails_noise_and_keeps_its_budget_in_every_resample(trial):
    rival = trial.at_setting(rivals.tor_rule(trial.signal), rivals.TOR_SETTING)
    noise = np.random.default_rng(0).random(trial.counted.shape)
    gate = trial.gate(noise, rival, 0.5)
    assert gate.promoted is False
    assert np.nanmax(gate.conditions[1].value.samples) <= 0.5
    assert trial.within(noise, rival.alarms * 0.5)[1].value == rival.alarms.value // 2


@pytest.mark.parametrize("model", ["transfer", "network"])
def test_a_countrys_events_change_none_of_its_alarms(world, trial, model):
    reading = Detector().read(trial.signal)
    row, code = trial.events.loc[0, ["row", "country"]]
    moved = world.incidents.copy()
    moved.loc[moved["country"] == code, ["start", "end"]] += pd.Timedelta(days=30)
    scores, alarms = [], []
    for each in (trial, Trial(trial.signal, replace(world, incidents=moved), 1, 200)):
        if model == "transfer":
            folds = event_models.transfer(each, reading)
        else:
            (folds,) = event_models.networks(each, reading, [1])
        scores.append(sum(fold.scores * fold.held_out[:, None] for fold in folds))
        alarms.append(each.at_budget(folds, 4).raised)
    assert np.array_equal(scores[0][row], scores[1][row])
    assert np.array_equal(alarms[0][row], alarms[1][row])
    assert not np.array_equal(*scores)


def test_nothing_is_learned_from_one_countrys_events():
    counts = calm()
    counts[0, 50] = 0
    trial = trials(listed(counts, (0, 50)), 0, 100)["tor"]
    reading = Detector().read(trial.signal)
    assert event_models.transfer(trial, reading) is None
    assert event_models.networks(trial, reading, [0]) is None


def test_priors_use_earlier_years_only():
    inputs = listed(calm(2), (0, 50), (1, 50))
    inputs.incidents.loc[0, "start"] = pd.Timestamp("2000-12-31")
    signal = tor_signal(inputs.users)
    regimes = pd.DataFrame({"country": signal.grid.countries, "year": [2000, 2001], "regime": 0})
    assert event_models.autocracies(signal, regimes).sum(axis=1).tolist() == [100, 0]
    assert event_models.earlier_events(signal, inputs.incidents).sum(axis=1).tolist() == [100, 0]


def test_a_study_without_events_to_score_says_what_it_lacks():
    inputs = listed(calm(), (0, 50))
    with pytest.raises(Unsupported, match="no list"):
        trials(replace(inputs, incidents=None), 0, 100)
    with pytest.raises(Unsupported, match="monitored day"):
        trials(listed(calm(), (0, 50, False)), 0, 100)
    with pytest.raises(Unsupported, match="designed"):
        unseen(trials(inputs, 0, 100), design_year=2001)


def test_a_table_is_a_signal_if_it_counts_tests():
    table = users(calm()).rename(columns={"users": "measurement_count"}).assign(anomaly_rate=0.02)
    table.loc[60, "anomaly_rate"], table.loc[70, "measurement_count"] = 0.61, np.nan
    reading = Detector().read(table_signal(table))
    assert reading.describe(reading.scores > 5)["reason"].tolist() == [
        "blocked share of all sites rose from 2% to 61%"
    ]
    assert table_signal(table.drop(columns="measurement_count")) is None


def test_the_cases_and_the_record_agree_with_the_tally(trial):
    reading = Detector().read(trial.signal)
    cases, tally = Cases(trial, reading, 1), trial.at_budget(reading.scores, 1)
    found, odd = cases.clearest(full=True), cases.unexplained()
    assert found.what == "a full shutdown"
    assert -1 <= (found.alarm - found.start).days <= 2
    assert cases.missed().alarm is None

    record = as_json(alarm_record({"tor": trial}, {"tor": reading}, 1))
    parts = {code: country["tor"] for code, country in record["countries"].items()}
    assert sum(part["found"] for part in parts.values()) == tally.found.value
    assert sum(len(part["alarms"]) for part in parts.values()) == tally.alarms.value
    for case, matched in ((found, True), (odd, False)):
        part = parts[case.country]
        (alarm,) = (a for a in part["alarms"] if a["date"] == f"{case.alarm:%Y-%m-%d}")
        assert (alarm["matched"], alarm["reason"]) == (matched, case.reason)
        week = (case.alarm - pd.Timestamp(part["weekly"]["first"])).days // 7
        assert part["weekly"]["highest"][week] >= alarm["score"]
