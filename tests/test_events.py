"""The detectors, their alarms, and how both are scored against recorded events."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heldout
from benchmarks.methods import method_of
from heldout.countries import countries
from heldout.errors import Unsupported
from heldout.evaluation.loaded import LoadedStudy
from heldout.events import rivals
from heldout.events.alarms import Alarms
from heldout.events.detector import Detector, watched_series
from heldout.events.signals import signals, table_signal, tor_signal
from heldout.events.simulator import simulate_events
from heldout.events.trial import Trial, trials
from heldout.sources.incidents import read_incidents
from heldout.sources.inputs import Inputs
from heldout.sources.studies import study_of_frame
from support import ROOT

SCORERS = {"ours": lambda signal: Detector().read(signal).scores, "tor": rivals.tor_rule}
DAYS = pd.date_range("2001-01-01", periods=100, unit="s")


@pytest.fixture(scope="module")
def world():
    return simulate_events(1, countries=40, days=365, visible=1)


@pytest.fixture(scope="module")
def trial(world):
    return trials(world, 1, 200)["tor"]


@pytest.fixture(scope="module")
def method():
    return method_of("events")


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


@pytest.mark.parametrize("seed", [1, 2])
def test_the_control_fails_by_the_gates_own_conditions(method, seed):
    planted, shifted = method.control_gates(seed, 200).values()
    assert shifted.promoted is False
    assert shifted.conditions[0].value.sign < 0
    assert (planted.conditions[0].value - shifted.conditions[0].value).sign > 0


def test_an_interval_stays_within_the_number_of_events():
    starts = [(0, day) for day in range(10, 90, 10)] + [(1, 50), (2, 50)]
    trial = trials(listed(calm(), *starts), 0, 500)["tor"]
    scores = np.zeros(trial.counted.shape)
    scores[trial.events["row"], trial.events["day"]] = 9
    scores[1] = 0
    found = trial.at_setting(scores, 9).found
    assert found.value == 9
    assert 0 <= found.interval[0] < 9 < found.interval[1] <= 10


def test_the_chapters_rivals_look_back_and_find_planted_events(method, world):
    data = LoadedStudy(study_of_frame(world.users, {}), world)
    rules = {"tor": (None, method.ON_COUNTS), "ooni": ("social networks", method.ON_SHARES)}
    for name, (series, own) in rules.items():
        result = heldout.compare_detector(data, signal=name, series=series, rivals=own)
        assert all(
            result.table["found"][title] > 3 * result.table["found"]["Chance"] for title in own
        )
        whole, cut = result.trial.signal, signals(world.before(result.trial.dates[150]))[name]
        long, short = (method.deviations(s, watched_series(s)[-1]) for s in (whole, cut))
        np.testing.assert_allclose(short, long[: len(short)])


def test_the_form_of_tors_code_differs_from_ours_only_as_described(method):
    rng = np.random.default_rng(3)
    noise = np.exp(rng.standard_t(2, (45, 40)) / 9)
    signal = tor_signal(users(1 + rng.poisson(np.geomspace(2000, 90000, 45)[:, None] * noise)))
    # With under 50 countries, all large, neither their choice nor the rounding matters.
    flags = method.flags_as_in_tors_code(signal)
    assert flags.sum() > 10
    assert np.array_equal(flags, rivals.tor_rule(signal) >= rivals.TOR_SETTING)


def test_the_gate_fails_noise_and_keeps_its_budget_in_every_resample(trial):
    rival = trial.at_setting(rivals.tor_rule(trial.signal), rivals.TOR_SETTING)
    noise = np.random.default_rng(0).random(trial.counted.shape)
    gate = trial.gate(noise, rival, 0.5)
    assert gate.promoted is False
    assert np.nanmax(gate.conditions[1].value.samples) <= 0.5
    assert trial.within(noise, rival.alarms * 0.5)[1].value == rival.alarms.value // 2


@pytest.mark.parametrize("model", ["transfer", "network"])
def test_a_countrys_events_change_none_of_its_alarms(method, world, trial, model):
    reading = Detector().read(trial.signal)
    row, code = trial.events.loc[0, ["row", "country"]]
    moved = world.incidents.copy()
    moved.loc[moved["country"] == code, ["start", "end"]] += pd.Timedelta(days=30)
    scores, alarms = [], []
    for each in (trial, Trial(trial.signal, replace(world, incidents=moved), 1, 200)):
        if model == "transfer":
            folds = method.transfer(each, reading)
        else:
            (folds,) = method.networks(each, reading, [1], 1)
        scores.append(sum(fold.scores * fold.held_out[:, None] for fold in folds))
        alarms.append(each.at_budget(folds, 4).raised)
    assert np.array_equal(scores[0][row], scores[1][row])
    assert np.array_equal(alarms[0][row], alarms[1][row])
    assert not np.array_equal(*scores)


def test_nothing_is_learned_from_one_countrys_events(method):
    counts = calm()
    counts[0, 50] = 0
    trial = trials(listed(counts, (0, 50)), 0, 100)["tor"]
    reading = Detector().read(trial.signal)
    assert method.transfer(trial, reading) == []
    assert method.networks(trial, reading, [0], 1) == []


def test_priors_use_earlier_years_only(method):
    inputs = listed(calm(2), (0, 50), (1, 50))
    inputs.incidents.loc[0, "start"] = pd.Timestamp("2000-12-31")
    signal = tor_signal(inputs.users)
    regimes = pd.DataFrame({"country": signal.grid.countries, "year": [2000, 2001], "regime": 0})
    priors = method.priors_of(signal, replace(inputs, regimes=regimes))
    assert [days.sum(axis=1).tolist() for days in priors.values()] == [[100, 0], [100, 0]]


def test_a_study_without_events_to_score_says_what_it_lacks():
    inputs = listed(calm(), (0, 50))
    with pytest.raises(Unsupported, match="no list"):
        trials(replace(inputs, incidents=None), 0, 100)
    with pytest.raises(Unsupported, match="monitored day"):
        trials(listed(calm(), (0, 50, False)), 0, 100)


def test_a_table_is_a_signal_if_it_counts_tests():
    table = users(calm()).rename(columns={"users": "measurement_count"}).assign(anomaly_rate=0.02)
    table.loc[60, "anomaly_rate"], table.loc[70, "measurement_count"] = 0.61, np.nan
    reading = Detector().read(table_signal(table))
    assert reading.describe(reading.scores > 5)["reason"].tolist() == [
        "blocked share of all sites rose from 2% to 61% (301 of 494 tests)"
    ]
    assert table_signal(table.drop(columns="measurement_count")) is None


def test_the_confirmation_scores_the_files_own_flags_in_either_direction(method, tmp_path):
    counts = calm()
    counts[0, 50], counts[1, 70], counts[2, 30] = 50, 5000, 50
    flags = {"event_censor": [(0, 50), (3, 20), (4, 20)], "event_spike": [(1, 70)]}
    codes = list(countries())[:12]
    for row, code in enumerate(codes):
        own = {name: [float((row, day) in at) for day in range(100)] for name, at in flags.items()}
        rows = pd.DataFrame(
            {"date": DAYS, "country": code.lower(), "actual_users": counts[row]} | own
        )
        rows.to_csv(tmp_path / f"{code.lower()}.tsv", index=False)
    rows.to_csv(tmp_path / "eu.tsv", index=False)
    inputs = listed(counts, (0, 50), (1, 70), (2, 30))
    relay = method.relay_files(sorted(tmp_path.iterdir()))
    found = method.confirmation(relay, inputs.incidents, 0, 100, inputs)
    assert set(relay["country"]) == set(codes)
    assert (found["theirs"].found.value, found["theirs"].alarms.value) == (2, 4)
    assert (found["ours"].found.value, found["ours"].alarms.value) == (2, 2)
    assert found["gate"].promoted
    assert found["ledger"].sort_values("row")["Flags"].tolist() == ["found", "found", "missed"]
    assert found["of_their_days"] == 0.5


def test_the_confirmations_events_hold_all_of_access_nows(real_data):
    fixed = pd.read_csv(ROOT / "data/confirmation-events.csv", comment="#", parse_dates=["start"])
    stop = read_incidents([real_data / "keepiton/stop-2016-2025.parquet"])[0]
    stop = stop[stop["national"] & stop["start"].dt.year.between(2011, 2016)]
    ours, theirs = (
        set(rows[["country", "start", "extent"]].itertuples(index=False))
        for rows in (fixed[fixed["source"] == "stop"], stop)
    )
    assert ours == theirs
