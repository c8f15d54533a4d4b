"""`heldout alerts`, as its user meets it."""

import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from heldout.build.endpoints import endpoints
from heldout.commands.alerts import BUDGETS, THRESHOLDS, alerts
from heldout.countries import countries
from heldout.errors import HeldOutError
from heldout.events.alarms import YEAR, Alarms
from heldout.events.detector import Detector
from heldout.events.signals import signals
from heldout.events.simulator import simulate_events
from heldout.events.trial import trials
from heldout.report.event_record import alarm_record
from heldout.report.results import as_json
from heldout.sources.inputs import Inputs, read_signal
from heldout.sources.studies import load_study
from support import HEADER, heldout, line, serving_folder, write

CODES = ["AR", "BR", "DE", "FR", "NA", "NO"]


def steady(days=60, codes=CODES, level=900, last="2022-03-01"):
    places = pd.MultiIndex.from_product([codes, pd.date_range(end=last, periods=days, unit="s")])
    rows = places.to_frame(index=False, name=["country", "date"])
    return rows.assign(users=np.random.default_rng(0).poisson(level, len(rows)))


def test_a_tor_file_gives_its_alarms_in_order_of_date(tmp_path):
    rows = steady()
    rows.loc[(rows["country"] == "NA") & (rows["date"] >= "2022-02-27"), "users"] = 4500
    rows = rows[(rows["country"] != "NO") | (rows["date"] != "2022-02-10")]
    path = tmp_path / "userstats-bridge-country.csv"
    rows.assign(country=rows["country"].str.lower(), frac=80).to_csv(path, index=False)
    done = heldout("alerts", path)
    found = pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)
    assert list(found) == ["country", "date", "score", "reason"]
    assert found[["country", "date"]].to_numpy().tolist() == [
        ["NO", "2022-02-10"],
        ["NA", "2022-02-27"],
    ]
    assert found["reason"][0].startswith("no Tor users, where ")
    assert found["reason"][1].startswith("Tor users rose to 5.")
    assert "Alarms: 2" in done.stderr
    chosen = heldout("alerts", path, "--country", "Norway", "--since", "2022-02-11")
    assert chosen.stdout == "country,date,score,reason\n"


def test_one_countrys_export_gives_reasons_in_plain_words(tmp_path):
    days = pd.date_range("2022-01-01", periods=60).strftime("%Y-%m-%d")
    lines = [
        line(day, category, blocked=183 if (n, category) == (50, "GRP") else 6, tested=300)
        for n, day in enumerate(days)
        for category in ("GRP", "NEWS", "GAME")
        if n != 30
    ]
    path = write(tmp_path / "ooni_LK.csv", HEADER, *lines)
    rows, notes = alerts(read_signal(load_study(path)))
    assert rows["reason"].tolist() == [
        "no tests, where 900 are usual",
        "blocked share of social networks rose from 2% to 61%",
    ]
    assert "fewer than 3 countries" in notes[-1]


@pytest.mark.parametrize(("days", "codes"), [(10, CODES), (800, ["DE"]), (400, CODES)])
def test_a_calm_file_raises_nothing(days, codes):
    rows, notes = alerts(Inputs(users=steady(days, codes)))
    assert rows.empty
    assert any("Little history" in note for note in notes) == (days == 10)


def test_a_large_noisy_file_is_held_to_the_budget():
    inputs = Inputs(users=simulate_events(0).users)
    years = signals(inputs)["tor"].monitored.sum() / YEAR
    noise = np.exp(np.random.default_rng(0).standard_t(2, len(inputs.users)).clip(-40, 40) / 8)
    inputs.users["users"] *= noise
    assert [len(alerts(inputs, n)[0]) for n in (0.5, 1)] == [int(years / 2), int(years)]


def test_todays_unfinished_counts_raise_nothing():
    rows = steady(last=datetime.now(UTC).date())
    rows.loc[rows.index[-1], "users"] = 1
    assert alerts(Inputs(users=rows))[0].empty


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (steady(3), {}, "Too little history"),
        (steady(level=2), {}, "10 Tor users a day"),
        (steady(), {"per_year": 0}, "--per-year"),
        (steady(), {"per_year": float("nan")}, "--per-year"),
        (steady(), {"countries": ["Atlantis"]}, "--country"),
        (None, {}, "daily counts"),
    ],
)
def test_what_cannot_be_judged_is_refused(rows, options, message):
    with pytest.raises(HeldOutError, match=message):
        alerts(Inputs(users=rows), **options)


def test_a_country_that_is_not_monitored_is_named():
    assert "JP" in alerts(Inputs(users=steady()), countries=["Japan"])[1][-1]


def test_the_real_signals_give_the_stored_thresholds_and_the_known_cases(real_data):
    inputs = read_signal(load_study("ooni-2022"))
    for name, signal in signals(inputs).items():
        alarms = Alarms(Detector().read(signal).scores, signal.monitored)
        spent = alarms.threshold(np.array(BUDGETS) * signal.monitored.sum() / YEAR)
        assert spent == pytest.approx(THRESHOLDS[name], abs=0.011)
    rows, _ = alerts(Inputs(counts=inputs.counts))
    assert {"IR 2022-09-21", "KZ 2022-01-06"} <= set(rows["country"] + " " + rows["date"])
    assert (rows["country"] == "JP").sum() <= 3


def test_the_endpoints_serve_each_countrys_alarms():
    world = simulate_events(1, countries=20, days=300, visible=1)
    every = trials(world, 1, 100)
    readings = {name: Detector().read(trial.signal) for name, trial in every.items()}
    lacking = {"study": {"name": "made-up", "kind": "simulated"}, "lacks": "Not run."}
    events = {"study": lacking["study"], "metrics": as_json(alarm_record(every, readings, 2))}
    served = endpoints({"zero_shot": lacking, "baseline": lacking, "events": events})
    totals = served["v1/alerts/info"]["signals"].values()
    alarms = [alarm for code in countries() for alarm in served[f"v1/alerts/{code}"]["alarms"]]
    assert len(alarms) == sum(total["alarms"] for total in totals) > 0
    assert sum(alarm["matched"] for alarm in alarms) == sum(total["matched"] for total in totals)
    assert sum(bool(served[f"v1/alerts/{code}"]["monitored"]) for code in countries()) == 20

    reply = endpoints(dict.fromkeys(("zero_shot", "baseline", "events"), lacking))["v1/alerts/NO"]
    assert (reply["available"], reply["reason"], reply["alarms"]) == (False, "Not run.", [])


def test_fetch_then_alerts_gives_last_weeks_alarms(tmp_path):
    yesterday = pd.Timestamp(datetime.now(UTC).date()) - pd.Timedelta(days=1)
    rows, start = steady(last=yesterday), yesterday - pd.Timedelta(days=2)
    rows.loc[(rows["country"] == "BR") & (rows["date"] >= start), "users"] = 90
    table = rows.assign(country=rows["country"].str.lower(), frac=80).to_csv(index=False)
    write(tmp_path / "server" / "userstats-bridge-country.csv", "# The Tor Project", table.strip())
    with serving_folder(tmp_path / "server") as origin:
        heldout("fetch", "--source", "tor", "--out", tmp_path / "t", "--api", origin)
    (alarm,) = heldout("alerts", tmp_path / "t").stdout.splitlines()[1:]
    assert alarm.startswith(f"BR,{start:%Y-%m-%d},")
    assert "fell 90% below" in alarm
