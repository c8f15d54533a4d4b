"""`heldout alerts`, as its user meets it."""

import io
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from heldout.build.endpoints import endpoints
from heldout.commands.alerts import COLUMNS, alerts
from heldout.commands.seen import Seen
from heldout.countries import countries
from heldout.errors import HeldOutError
from heldout.events.alarms import YEAR, Alarms
from heldout.events.budgets import BUDGETS, STRONG_BUDGET, THRESHOLDS, threshold_for
from heldout.events.detector import Detector
from heldout.events.simulator import simulate_events
from heldout.events.trial import trials
from heldout.report.event_record import alarm_record
from heldout.report.results import as_json
from heldout.report.tables import to_csv
from heldout.sources.inputs import Inputs, read_inputs
from heldout.sources.studies import load_study
from heldout.sources.watched import read_watched
from support import HEADER, ROOT, heldout, line, serving_folder, write

CODES = ["AR", "BR", "DE", "FR", "NA", "NO"]


def steady(days=60, codes=CODES, level=900, last="2022-03-01"):
    places = pd.MultiIndex.from_product([codes, pd.date_range(end=last, periods=days, unit="s")])
    rows = places.to_frame(index=False, name=["country", "date"])
    return rows.assign(users=np.random.default_rng(0).poisson(level, len(rows)))


def scaled(rows, code, first, last, factor):
    days = (rows["country"] == code) & rows["date"].between(first, last)
    return rows.assign(users=(rows["users"] * np.where(days, factor, 1)).astype(int)).query(
        "users > 0"
    )


def saved(path, rows, column="users"):
    path.parent.mkdir(exist_ok=True)
    rows.rename(columns={"users": column}).to_csv(path, index=False)
    return path


def watched(path, **options):
    rows, notes = alerts(read_watched(str(path), {})[1], **options)
    return rows, "\n".join(notes)


def places(rows):
    return (rows["country"] + " " + rows["date"]).tolist()


def export(path, axis, parts, blocked):
    """Five countries' tests of each part. From 2022-02-20, most in BR of those `blocked` fail."""
    rows = pd.concat(steady(codes=CODES[:5], level=300).assign(part=part) for part in parts)
    hit = (rows["country"] == "BR") & (rows["date"] >= "2022-02-20") & rows["part"].isin(blocked)
    columns = {
        "measurement_start_day": rows["date"],
        "probe_cc": rows["country"],
        "measurement_count": rows["users"],
        "anomaly_count": np.random.default_rng(1).binomial(rows["users"], np.where(hit, 0.9, 0.02)),
        "confirmed_count": 0,
        "failure_count": 0,
    }
    pd.DataFrame(columns | ({axis: rows["part"]} if axis else {})).to_csv(path, index=False)
    return path


def test_a_tor_file_gives_its_alarms_in_order_of_date(tmp_path):
    rows = steady()
    rows.loc[(rows["country"] == "NA") & (rows["date"] >= "2022-02-27"), "users"] = 4500
    rows = rows[(rows["country"] != "NO") | (rows["date"] != "2022-02-10")]
    path = tmp_path / "userstats-bridge-country.csv"
    rows.assign(country=rows["country"].str.lower(), frac=80).to_csv(path, index=False)
    done = heldout("alerts", path)
    found = pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)
    assert list(found)[:4] == ["country", "date", "score", "reason"]
    assert found[["signal", "end", "ongoing", "strength"]].to_numpy().tolist() == [
        ["tor", "2022-02-10", False, "strong"],
        ["tor", "2022-03-01", True, "strong"],
    ]
    assert found[["country", "date"]].to_numpy().tolist() == [
        ["NO", "2022-02-10"],
        ["NA", "2022-02-27"],
    ]
    assert found["reason"][0].startswith("no Tor users, where ")
    assert found["reason"][1].startswith("Tor users rose to 5.")
    assert "Alarms: 2" in done.stderr
    chosen = heldout("alerts", path, "--country", "Norway", "--since", "2022-02-11")
    assert chosen.stdout == ",".join(COLUMNS) + "\n"
    assert heldout("alerts", path, "-p", "exclude=NA").stdout.count("\n") == 2


def test_one_countrys_export_gives_reasons_in_plain_words(tmp_path):
    days = pd.date_range("2022-01-01", periods=60).strftime("%Y-%m-%d")
    lines = [
        line(day, category, blocked=183 if (n, category) == (50, "GRP") else 6, tested=300)
        for n, day in enumerate(days)
        for category in ("GRP", "NEWS", "GAME")
        if n != 30
    ]
    path = write(tmp_path / "ooni_LK.csv", HEADER, *lines)
    rows, notes = watched(path)
    assert rows["reason"].tolist() == [
        "no tests, where 900 are usual",
        "blocked share of social networks rose from 2% to 61% (183 of 300 tests)",
    ]
    assert "fewer than 3 countries" in notes


@pytest.mark.parametrize(("days", "codes"), [(10, CODES), (800, ["DE"]), (400, CODES)])
def test_a_calm_file_raises_nothing(days, codes):
    rows, notes = alerts(Inputs(users=steady(days, codes)))
    assert rows.empty
    assert any("Little history" in note for note in notes) == (days == 10)


@pytest.mark.parametrize(
    ("axis", "parts", "blocked"),
    [
        (None, ["all"], ["all"]),
        ("domain", ["example.org"], ["example.org"]),
        ("category_code", ["NEWS", "GRP", "ECON"], ["NEWS", "GRP", "ECON"]),
        ("category_code", ["NEWS", "GRP", "ECON", "GAME", "REL"], ["ECON"]),
        ("test_name", ["web_connectivity", "psiphon"], ["psiphon"]),
        ("test_name", ["whatsapp", "tor"], ["whatsapp"]),
    ],
)
def test_whatever_an_export_is_split_by_a_block_is_raised(tmp_path, axis, parts, blocked):
    rows, notes = watched(export(tmp_path / "export.csv", axis, parts, blocked))
    assert places(rows) == ["BR 2022-02-20"]
    assert "Not watched" not in notes


def test_parts_that_are_added_up_are_named_as_unwatched(tmp_path):
    path = export(tmp_path / "export.csv", "domain", ["a.org", "b.org"], [])
    assert "Not watched: each domain on its own" in watched(path)[1]


@pytest.mark.parametrize("column", ["users", "searches"])
def test_a_file_that_ends_early_is_no_blackout(tmp_path, column):
    for code, rows in steady().groupby("country"):
        saved(tmp_path / f"{code}.csv", rows[:-10] if code in ("AR", "NO") else rows, column)
    rows, notes = watched(tmp_path)
    assert rows.empty
    assert "2 countries' files end early" in notes and "NO on 2022-02-19" in notes


def test_nor_is_an_export_that_ends_early_unless_it_was_fetched_to_the_end(tmp_path):
    whole = pd.read_csv(export(tmp_path / ".all", None, ["all"], []), keep_default_na=False)
    for name, expected in {"wc_{}.csv": [], "web_2022-01-01_60d_{}.csv": ["DE 2022-02-27"]}.items():
        for code, rows in whole.groupby("probe_cc"):
            saved(tmp_path / name[:2] / name.format(code), rows[:-3] if code == "DE" else rows)
        assert places(watched(tmp_path / name[:2])[0]) == expected


def test_a_country_missing_from_the_latest_file_of_all_countries_is_dark(tmp_path):
    for day, rows in scaled(steady(20), "DE", "2022-02-28", "2022-03-01", 0).groupby("date"):
        saved(tmp_path / f"{day:%j}.csv", rows)
    assert places(watched(tmp_path)[0]) == ["DE 2022-02-28"]


@pytest.mark.parametrize("column", ["users", "searches"])
def test_the_later_download_holds(tmp_path, column):
    unfinished = scaled(steady(), "DE", "2022-02-20", "2022-02-20", 0.1)
    saved(tmp_path / "z.csv", unfinished[unfinished["date"] <= "2022-02-20"], column)
    assert places(watched(tmp_path)[0]) == ["DE 2022-02-20"]
    saved(tmp_path / "a.csv", steady().query("date >= '2022-02-15'"), column)
    assert watched(tmp_path)[0].empty


def test_most_countries_vanishing_together_gets_a_note():
    rows = steady()
    rows = rows[rows["country"].isin(CODES[:2]) | ~rows["date"].between("2022-02-10", "2022-02-11")]
    found, notes = alerts(Inputs(users=rows))
    assert found.empty
    assert "Most countries have no data on 2022-02-10 to 2022-02-11." in " ".join(notes)


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        (steady(70).iloc[::7], "users", "weeks, not days"),
        (steady(70).iloc[::7], "searches", "weeks, not days"),
        (steady(400).query("date.dt.day == 1"), "searches", "months, not days"),
        (pd.concat(steady().assign(transport=t) for t in "ab"), "high", "split by transport"),
        (pd.concat(steady().assign(transport=t, frac=1) for t in "ab"), "users", "by transport"),
        (steady().assign(users=-1.5), "trend", "trend .a count cannot be negative"),
    ],
)
def test_a_table_that_is_no_daily_count_is_refused_for_that(tmp_path, rows, column, message):
    with pytest.raises(HeldOutError, match=message):
        watched(saved(tmp_path / "table.csv", rows, column))


@pytest.mark.parametrize("has_study_file", [False, True])
def test_each_signal_in_a_folder_gets_its_rows_or_is_named(tmp_path, has_study_file):
    saved(tmp_path / "tor.csv", scaled(steady(), "BR", "2022-02-10", "2022-02-12", 0))
    searches = scaled(steady(), "BR", "2022-02-12", "2022-02-13", 6).assign(note="x", rate=0.5)
    saved(tmp_path / "vpn.csv", searches, "=searches")
    saved(
        tmp_path / "traffic.csv", scaled(steady(), "BR", "2022-02-20", "2022-02-20", 0.1), "count"
    )
    write(tmp_path / "damaged.csv", "country,date,visits", "BR,soon,1")
    write(tmp_path / "seen.csv", ",".join(COLUMNS), "BR,2022-01-05,9,x,tor,2022-01-06,,,,,")
    if has_study_file:
        write(tmp_path / "study.toml", "[data]", 'tor = ["tor.csv"]')
    rows, notes = watched(tmp_path)
    assert rows[["date", "signal", "also"]].to_numpy().tolist() == [
        ["2022-02-10", "tor", "=searches"],
        ["2022-02-12", "=searches", "tor"],
        ["2022-02-20", "traffic", ""],
    ]
    assert ",=" not in to_csv(rows)
    assert "note (it holds no numbers)" in notes and "Not watched: rate. No country" in notes
    assert "damaged.csv, line 2" in notes and "passed over" not in notes


def test_an_episode_from_before_since_is_named():
    inputs = Inputs(users=scaled(steady(), "DE", "2022-02-10", "2022-03-01", 0))
    rows, notes = alerts(inputs, since=datetime(2022, 2, 25))
    assert rows.empty
    assert "last into these days: DE (from 2022-02-10)" in " ".join(notes)


def test_strong_alarms_are_those_that_a_small_budget_raises():
    inputs = Inputs(users=simulate_events(0, countries=30, days=300).users)
    rows, strong = alerts(inputs)[0], alerts(inputs, STRONG_BUDGET)[0]
    assert set(rows["strength"]) == {"strong", "weak"}
    assert places(rows.query("strength == 'strong'")) == [
        p for p in places(strong) if p in places(rows)
    ]


def news(seen, rows):
    file = Seen(seen)
    found = file.lacks(alerts(Inputs(users=rows))[0])
    file.add(found)
    return places(found)


def test_each_morning_brings_only_that_mornings_alarms(tmp_path):
    rows = scaled(steady(), "DE", "2022-02-24", "2022-02-24", 0.5)
    rows = scaled(
        scaled(rows, "DE", "2022-02-25", "2022-02-27", 0), "NA", "2022-02-28", "2022-03-01", 4
    )
    days = pd.date_range("2022-02-23", "2022-03-01")
    told = [news(tmp_path / "seen.csv", rows[rows["date"] <= day]) for day in days]
    assert told == [[], ["DE 2022-02-24"], ["DE 2022-02-25"], [], [], ["NA 2022-02-28"], []]


def test_a_revision_that_moves_an_alarm_does_not_tell_it_again(tmp_path):
    seen = tmp_path / "seen.csv"
    assert news(seen, scaled(steady(), "DE", "2022-02-24", "2022-03-01", 0.5)) == ["DE 2022-02-24"]
    assert news(seen, scaled(steady(), "DE", "2022-02-25", "2022-03-01", 0.5)) == []
    assert news(seen, scaled(steady(), "DE", "2022-02-25", "2022-03-01", 0)) == ["DE 2022-02-25"]


def test_a_list_that_a_spreadsheet_saved_keeps_its_rows_and_notes(tmp_path):
    seen = tmp_path / "seen.csv"
    seen.write_text(
        "Country;Date;Score;Reason;Mine;;\r\nNA;24.02.2022;30,5;x;asked;;\r\n", "utf-8-sig"
    )
    rows = scaled(
        scaled(steady(), "NA", "2022-02-24", "2022-03-01", 0), "DE", "2022-02-27", "2022-03-01", 0
    )
    assert (news(seen, rows), news(seen, rows)) == (["DE 2022-02-27"], [])
    assert seen.read_text().splitlines()[1].startswith("NA,2022-02-24,30.5,x,asked,")


def test_a_file_of_anything_else_is_left_alone(tmp_path):
    path = saved(tmp_path / "users.csv", steady())
    before = path.read_bytes()
    assert "not a list of alarms" in heldout("alerts", path, "--new", path, fails=True).stderr
    assert path.read_bytes() == before


def test_an_alarm_that_could_not_be_printed_is_not_noted_as_seen(tmp_path):
    path = saved(tmp_path / "users.csv", scaled(steady(), "DE", "2022-02-24", "2022-03-01", 0))
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "heldout", "alerts", path, "--new", tmp_path / "seen.csv"]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.DEVNULL).returncode
    os.close(writer)
    assert not (tmp_path / "seen.csv").exists()


def test_a_failed_write_leaves_the_list_whole(tmp_path, monkeypatch):
    seen, rows = tmp_path / "seen.csv", scaled(steady(), "DE", "2022-02-24", "2022-03-01", 0)
    news(seen, rows)
    before, write_bytes = seen.read_bytes(), Path.write_bytes

    def disk_fills(path, content):
        write_bytes(path, content[:20])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_fills)
    with pytest.raises(HeldOutError, match="cannot be written: No space"):
        news(seen, scaled(rows, "NO", "2022-02-26", "2022-03-01", 0))
    assert seen.read_bytes() == before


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
        (steady(), {"since": datetime(2024, 1, 1)}, "ends on 2022-03-01, before --since"),
        (None, {}, "daily counts"),
    ],
)
def test_what_cannot_be_judged_is_refused(rows, options, message):
    with pytest.raises(HeldOutError, match=message):
        alerts(Inputs(users=rows), **options)


def test_a_country_that_is_not_monitored_is_named():
    assert "(not in the data): JP" in " ".join(alerts(Inputs(users=steady()), 1, ["Japan"])[1])


def test_the_real_signals_give_the_stored_thresholds_and_the_documented_figures(real_data):
    inputs, page = read_inputs(load_study("ooni-2022")), (ROOT / "docs/alerts.md").read_text()
    for name, whole in trials(inputs, 1, 100).items():
        signal, scores = whole.signal, Detector().read(whole.signal).scores
        alarms = Alarms(scores, signal.monitored, signal)
        spent = alarms.threshold(np.array(BUDGETS) * signal.monitored.sum() / YEAR)
        assert spent == pytest.approx(THRESHOLDS[name], abs=0.011)
        threshold, strong = (threshold_for(signal, budget) for budget in (1, STRONG_BUDGET))
        assert f"| {threshold:.2f} | {strong:.2f} |" in page
        # The detector was designed on Tor's counts of 2018.
        trial = whole.during(range(2019, 2023))
        raised = alarms.at(threshold) & trial.counted
        grades = raised & (scores >= strong), raised & (scores < strong)
        counts = [((days & trial.near_event).sum(), days.sum()) for days in grades]
        cells = [f"{matched} of {every} ({matched / every:.0%})" for matched, every in counts]
        found = raised[trial.windows].any(axis=1).sum()
        assert f"| {' | '.join(cells)} | {found} of {len(trial.events)} |" in page
        assert name != "tor" or found >= 12
    rows, _ = alerts(inputs)
    assert {"IR 2022-09-21", "KZ 2022-01-06", "LK 2019-04-21"} <= set(places(rows))
    assert len(rows.query("country == 'JP' and signal == 'ooni'")) <= 3
    assert set(page.split("```csv\n")[1].split("```")[0].splitlines()) <= set(
        to_csv(rows).splitlines()
    )


def test_the_endpoints_serve_each_countrys_alarms():
    world = simulate_events(1, countries=20, days=300, visible=1)
    every = trials(world, 1, 100)
    readings = {name: Detector().read(trial.signal) for name, trial in every.items()}
    study = {"study": {"name": "made-up", "kind": "simulated"}, "settings": {"exclude": []}}
    lacking = study | {"lacks": "Not run."}
    events = study | {
        "metrics": as_json(alarm_record(every, every, readings, 2)),
    }
    served = endpoints({"zero_shot": lacking, "baseline": lacking, "events": events})
    totals = served["v1/alerts/info"]["signals"].values()
    alarms = [alarm for code in countries() for alarm in served[f"v1/alerts/{code}"]["alarms"]]
    assert len(alarms) == sum(total["alarms"] for total in totals) > 0
    assert sum(alarm["matched"] for alarm in alarms) == sum(total["matched"] for total in totals)
    assert sum(bool(served[f"v1/alerts/{code}"]["monitored"]) for code in countries()) == 20

    reply = endpoints(dict.fromkeys(("zero_shot", "baseline", "events"), lacking))["v1/alerts/NO"]
    assert (reply["available"], reply["reason"], reply["alarms"]) == (False, "Not run.", [])


def test_the_daily_routine_tells_an_alarm_once(tmp_path):
    yesterday = pd.Timestamp(datetime.now(UTC).date()) - pd.Timedelta(days=1)
    rows, start = steady(last=yesterday), yesterday - pd.Timedelta(days=2)
    rows.loc[(rows["country"] == "BR") & (rows["date"] >= start), "users"] = 90
    table = rows.assign(country=rows["country"].str.lower(), frac=80).to_csv(index=False)
    write(tmp_path / "server" / "userstats-bridge-country.csv", "# The Tor Project", table.strip())
    told = []
    with serving_folder(tmp_path / "server") as origin:
        for _ in range(2):
            fetched = heldout("fetch", "--source", "tor", "--out", tmp_path / "t", "--api", origin)
            done = heldout("alerts", tmp_path / "t", "--new", tmp_path / "t" / "seen.csv")
            told.append((fetched.stdout + done.stdout).splitlines()[1:])
    (alarm,), nothing = told
    assert alarm.startswith(f"BR,{start:%Y-%m-%d},")
    assert "fell 90% below" in alarm
    assert nothing == [] and "days old" not in done.stderr
