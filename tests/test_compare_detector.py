"""`heldout.compare_detector`, as a researcher calls it on files of their own."""

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout.errors import HeldOutError, Unsupported
from support import write

DAYS = pd.date_range("2018-01-01", periods=200)
CODES = ["BR", "DE", "EG", "ER", "FR", "IR", "JP", "KZ", "SD", "TR", "US", "VE"]
CUTS = {"IR": 100, "SD": 60, "EG": 140, "KZ": 120, "VE": 170}


def weekly_drop(counts):
    return 1 - counts / counts.shift(7)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five countries lose nine users in ten for two days. ER is too small to monitor."""
    folder = tmp_path_factory.mktemp("own")
    counts = pd.DataFrame(np.random.default_rng(0).poisson(900, (len(DAYS), 12)), DAYS, CODES)
    for code, day in CUTS.items():
        counts.loc[DAYS[day : day + 2], code] //= 10
    counts["ER"] = 3
    rows = counts.drop(DAYS[80:83]).rename_axis(index="date", columns="country").stack()
    rows.rename("users").reset_index().assign(frac=100).to_csv(folder / "users.csv", index=False)
    starts = [*CUTS.items(), ("IR", 103), ("TR", 50), ("ER", 50), ("CU", 50), ("BR", 1)]
    lines = [f"{code},{DAYS[day]:%F},{DAYS[day]:%F}" for code, day in starts]
    write(folder / "list.csv", "country,start,end", *lines, "FR,2018-12-01,2018-12-01")
    return folder


@pytest.fixture(scope="module")
def own(folder):
    return heldout.load(folder)


@pytest.fixture(scope="module")
def result(own):
    return heldout.compare_detector(own, weekly_drop, signal="tor", per_year=1)


def test_it_finds_the_cuts_in_a_users_own_2018(result):
    assert list(result.table.index) == ["Yours", "Ours", "Tor's rule", "Chance"]
    yours = result.table.loc["Yours"]
    assert (yours["events"], yours["found"], yours["alarms"]) == (6, 5, 5)
    assert result.table["high"].max() <= 6
    assert result.table.loc["Chance", "lead_low"] > 0
    assert result.alarms["matched"].all()
    assert dict(zip(result.alarms["country"], result.alarms["date"], strict=True)) == {
        code: DAYS[day] for code, day in CUTS.items()
    }
    curve = result.by_budget.query("detector == 'Yours'")
    assert (curve["alarms"] <= curve["per_year"] * result.trial.country_years).all()


def test_every_listed_event_has_a_row_with_its_reason(result):
    told = {(e.country, e.outcome): e.reason for e in result.events.itertuples()}
    assert len(result.events) == len(told) == 11
    assert {code for code, outcome in told if outcome == "found"} == set(CUTS)
    assert "within a week" in told["IR", "merged"]
    assert "an alarm needs" in told["TR", "missed"]
    reasons = {"ER": "under 10", "CU": "not in the data", "BR": "earlier days", "FR": "outside"}
    assert all(words in told[code, "not monitored"] for code, words in reasons.items())
    for title in ("Yours", "Ours", "Tor's rule"):
        assert (result.events[title] == "found").sum() == result.table.loc[title, "found"]


def test_it_shows_the_same_in_a_terminal_and_a_notebook(result):
    for shown in (" ".join(repr(result).split()), result._repr_markdown_()):
        assert "Listed events: 11; not monitored: 4; merged with an earlier one: 1" in shown
        assert "as we rebuilt it" in shown


def test_planted_events_promote_our_detector_and_not_noise():
    def noise(counts):
        return np.random.default_rng(0).random(counts.shape)

    study = heldout.load("simulated", {"bootstrap_draws": 200})
    assert heldout.compare_detector(study, signal="tor").promoted
    assert heldout.compare_detector(study, noise, signal="tor").gate.promoted is False


def test_a_draw_with_a_rule_that_finds_nothing_is_no_verdict(folder, tmp_path):
    unseen = write(tmp_path / "list.csv", "country,start,end", "TR,2018-02-20,2018-02-20")
    study = heldout.load(folder / "users.csv", {"data.incidents": unseen})
    result = heldout.compare_detector(study, weekly_drop)
    assert result.gate.promoted is None
    assert not result.promoted
    assert repr(result).startswith("No verdict")


def scribbling(counts):
    scores = weekly_drop(counts)
    counts.iloc[:] = 0
    return scores


@pytest.mark.parametrize(
    "same",
    [
        lambda counts: weekly_drop(counts).to_numpy(),
        lambda counts: pd.DataFrame(weekly_drop(counts).to_numpy()),
        lambda counts: weekly_drop(counts).iloc[::-1, ::-1],
        lambda counts: weekly_drop(counts).astype("Float64"),
        lambda counts: weekly_drop(counts) - 100,
        lambda counts: weekly_drop(counts) > 0.5,
        lambda counts: weekly_drop(counts).mask(weekly_drop(counts) > 0.5, np.inf),
        scribbling,
    ],
)
def test_other_forms_of_the_same_scores_raise_the_same_alarms(own, result, same):
    alarms = heldout.compare_detector(own, same).alarms
    pd.testing.assert_frame_equal(alarms[["country", "date"]], result.alarms[["country", "date"]])


@pytest.mark.parametrize(
    "cheat",
    [
        lambda counts: weekly_drop(counts).shift(-1),
        lambda counts: 1 - counts / counts.mean(),
        lambda counts: 1 - counts / counts.rolling(7, 1, center=True).median(),
        lambda counts: weekly_drop(counts).rank(),
        lambda counts: counts.shift(-1) < counts / 2,
    ],
)
def test_a_detector_that_looks_ahead_is_refused_with_the_day(own, cheat):
    with pytest.raises(
        HeldOutError, match=r"looks ahead\. Its score for [A-Z]{2} on 2018-\d\d-\d\d"
    ):
        heldout.compare_detector(own, cheat)
    with pytest.raises(HeldOutError, match="'Rival' looks ahead"):
        heldout.compare_detector(own, rivals={"Rival": cheat})


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (lambda counts: counts.T, r"shape \(12, 200\) for 200 days by 12 countries"),
        (lambda counts: weekly_drop(counts).dropna(), "for 200 days by 12 countries"),
        (lambda counts: counts["IR"], r"shape \(200,\)"),
        (lambda counts: None, "returned None"),
        (lambda counts: counts.rename(columns=str.lower), "columns lack BR"),
        (lambda counts: counts.map(lambda _: "odd"), "not numbers"),
        (lambda counts: counts * np.nan, "all are missing"),
        (lambda counts: np.random.default_rng().random(counts.shape), "other scores each time"),
        ("weekly_drop", "must be a function"),
    ],
)
def test_faulty_scores_get_a_clear_error(own, faulty, message):
    with pytest.raises(HeldOutError, match=message):
        heldout.compare_detector(own, faulty)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "ooni"}, "no signal 'ooni'. It has: tor"),
        ({"series": "news"}, "no series 'news'"),
        ({"per_year": -1}, "per_year"),
        ({"per_year": "1"}, "per_year"),
        ({"alarm_share": 50}, "alarm_share"),
        ({"rivals": {"Ours": weekly_drop}}, "cannot be called"),
        ({"design_year": 2018}, "Every event is from 2018"),
    ],
)
def test_bad_arguments_are_named(own, options, message):
    with pytest.raises(HeldOutError, match=message):
        heldout.compare_detector(own, weekly_drop, **options)


def test_counts_without_a_list_say_so(folder):
    with pytest.raises(Unsupported, match="no list"):
        heldout.compare_detector(folder / "users.csv", weekly_drop)


def test_ties_that_leave_the_budget_unspent_are_told(own):
    assert "raises only 0 of" in repr(heldout.compare_detector(own, lambda counts: counts * 0))


def test_2018_is_left_out_only_with_our_own_file_and_list(real_data, folder):
    only_tor = {"data.exports": []}
    ours = heldout.compare_detector(heldout.load("ooni-2022", only_tor))
    assert ours.events["date"].min().year == 2019
    theirs = heldout.load("ooni-2022", only_tor | {"data.incidents": folder / "list.csv"})
    assert set(heldout.compare_detector(theirs).trial.events["start"].dt.year) == {2018}
