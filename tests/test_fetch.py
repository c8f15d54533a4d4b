import json
import os
import random
import shutil
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

from heldout.errors import HeldOutError
from heldout.events.detector import Detector
from heldout.events.signals import WATCHED
from heldout.sources.fetch import DEFAULT_DAYS, fetch
from heldout.sources.inputs import read_inputs
from heldout.sources.studies import load_study
from support import checked, contents, heldout, serving, write

MARCH = date(2022, 3, 1)
REPORTING = ("CN", "IR", "NO", "RU")


def answering(reply):
    """A server that gives each request the status, body and headers that `reply` returns."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            status, body, headers = reply(url.path, dict(parse_qsl(url.query)))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    return serving(Handler)


class Ooni:
    """The aggregation API with its limits, on a clock that only `sleep` moves.

    A query costs by the days that it scans, whichever countries it asks about. The quota is 40 s
    an hour and 2,000 s a week, shown in hundredths, and a query is killed at 30 s or 1 GB.
    """

    def __init__(self, seconds_a_day=0.016, most_countries=300, mishaps=()):
        self.seconds_a_day, self.most_countries = seconds_a_day, most_countries
        self.mishaps = dict(mishaps)
        self.now, self.spent, self.statuses, self.asked = 0, [], [], []
        self.tests = 10

    def sleep(self, seconds):
        self.now += seconds

    def remaining(self):
        return min(
            limit - sum(cost for time, cost in self.spent if time > self.now - window)
            for limit, window in ((40, 3600), (2000, 7 * 86400))
        )

    def __call__(self, _, query):
        status, body = self.mishaps.get(len(self.statuses)) or self.answer(query)
        self.statuses.append(status)
        return status, body, {"X-RateLimit-Remaining": max(int(self.remaining() * 100), 0)}

    def answer(self, query):
        if self.remaining() <= 0:
            return 429, '{"error": "quota exceeded"}'
        assert query["time_grain"] == "day"
        since, until = (date.fromisoformat(query[end]) for end in ("since", "until"))
        days = [str(since + timedelta(n)) for n in range((until - since).days)]
        self.asked.append(query)
        asked = query["probe_cc"].split(",") if "probe_cc" in query else None
        cost = 0.05 + self.seconds_a_day * len(days)
        self.spent.append((self.now, min(cost, 30)))
        if cost > 30 or (len(asked) if asked else 250) > self.most_countries:
            return 400, '{"detail": "Database query error"}'
        codes = [code for code in REPORTING if not asked or code in asked]
        axes = {"category_code": ["ANON"], "test_name": ["tor"]}
        axes |= {"measurement_start_day": days, "probe_cc": codes}
        # What no axis tells apart is summed.
        n = len(days) * len(codes) // max(len(axes[query["axis_y"]]), 1)
        counts = {"anomaly_count": n, "confirmed_count": 0, "failure_count": 0}
        counts |= {"ok_count": (self.tests - 1) * n, "measurement_count": self.tests * n}
        records = [
            counts | {query["axis_x"]: x, query["axis_y"]: y}
            for x in axes[query["axis_x"]]
            for y in axes[query["axis_y"]]
            if n
        ]
        return 200, json.dumps({"v": 0, "result": records})

    def fetch(self, folder, days, codes=()):
        """The number of country-days that arrive, each of which must be whole."""
        with answering(self) as api:
            study = fetch(MARCH, MARCH + timedelta(days), folder, codes, api, sleep=self.sleep)
        inputs = read_inputs(load_study(study))
        assert set(inputs.counts["tested"]) == {10}
        assert set(inputs.dropped) <= {"empty file", "Tor's total for the world"}
        assert not inputs.doubts
        return len(inputs.counts) / 2


def test_all_countries_cost_one_scan_of_the_period(tmp_path, capsys):
    ooni = Ooni()
    assert ooni.fetch(tmp_path, 30) == 30 * len(REPORTING)
    assert (ooni.statuses, ooni.now) == ([200] * 60, 0)
    assert f"estimate at {40 - ooni.remaining():.0f} s" in capsys.readouterr().err


def test_a_slow_server_is_paced_by_its_header(tmp_path, capsys):
    ooni = Ooni(seconds_a_day=3)
    assert ooni.fetch(tmp_path, 20) == 20 * len(REPORTING)
    assert ooni.statuses == [200] * 40
    assert ooni.now == 3 * 3600  # for 122 s of the server's time
    assert "27 queries left need 2.2 hours' quota" in capsys.readouterr().err


def test_a_quota_that_others_spent_is_waited_out(tmp_path):
    ooni = Ooni()
    ooni.spent.append((0, 40))
    assert ooni.fetch(tmp_path, 2) == 2 * len(REPORTING)
    assert 3600 <= ooni.now < 5400


def test_a_long_period_for_few_countries_is_tiled(tmp_path):
    ooni = Ooni()
    assert ooni.fetch(tmp_path, 400, ["iran", "NA"]) == 400
    assert sorted({query["since"] for query in ooni.asked})[:3] == [
        "2022-03-01",
        "2023-03-02",
        "2023-04-02",
    ]
    assert ooni.statuses == [200] * 2 * 2 * (2 + 3)


@pytest.mark.parametrize(
    ("limits", "days", "codes", "rows"),
    [({"seconds_a_day": 1}, 75, ["IR"], 75), ({"most_countries": 100}, 2, [], 8)],
)
def test_a_killed_query_is_split(tmp_path, limits, days, codes, rows):
    ooni = Ooni(**limits)
    assert ooni.fetch(tmp_path, days, codes) == rows
    assert 400 in ooni.statuses


@pytest.mark.parametrize(
    ("mishaps", "message"),
    [
        ({2: (200, '{"v": 0, "error": "too wide"}')}, "too wide"),
        ({2: (200, '{"v": 0, "msg": "too wide"}')}, "too wide"),
        ({2: (200, '{"v": 0, "result": [{"anom')}, "cut off"),
        ({2: (200, "")}, "not valid JSON"),
        ({2: (400, '{"detail": "no"}')}, "status 400"),
        (dict.fromkeys(range(2, 18), (429, '{"error": "quota exceeded"}')), "quota exceeded"),
    ],
)
def test_a_failure_keeps_whole_files_only_and_resumes(tmp_path, mishaps, message):
    ooni = Ooni(mishaps=mishaps)
    with pytest.raises(HeldOutError, match=message):
        ooni.fetch(tmp_path, 2)
    assert len(list(tmp_path.rglob("*.csv"))) == 2
    with pytest.raises(HeldOutError, match="unfinished download"):
        load_study(tmp_path)
    assert ooni.fetch(tmp_path, 2) == 2 * len(REPORTING)
    assert len(ooni.statuses) == 4 + len(mishaps)


def test_another_study_is_not_overwritten(tmp_path):
    write(tmp_path / "study.toml", 'title = "Mine"')
    with pytest.raises(HeldOutError, match="another period"):
        Ooni().fetch(tmp_path, 2)


def test_the_messaging_apps_that_alerts_watches_are_asked_for(tmp_path):
    ooni = Ooni()
    ooni.fetch(tmp_path, 1)
    asked = {name for query in ooni.asked for name in query["test_name"].split(",")}
    assert asked >= {name for name in WATCHED if name.islower()} >= {"whatsapp"}


def counts_in(folder):
    return read_inputs(load_study(folder)).counts


@pytest.mark.parametrize("codes", [[], ["IR", "RU"]])
def test_a_morning_asks_ooni_for_the_new_day_and_three_revised_ones(tmp_path, codes):
    ooni = Ooni()
    ooni.fetch(tmp_path, 20, codes)
    ooni.fetch(tmp_path, 20, codes)
    first, ooni.tests = len(ooni.asked), 12
    assert first == (2 * 2 * 4 if codes else 40)
    with answering(ooni) as api:
        fetch(None, date(2022, 3, 22), tmp_path, codes, api)
    assert {query["since"][-2:] for query in ooni.asked[first:]} == {"18", "19", "20", "21"}
    tested = counts_in(tmp_path).groupby("date")["tested"].mean()
    assert list(tested) == [10] * 17 + [12] * 4


def test_a_failed_morning_leaves_the_folder_as_it_was(tmp_path):
    ooni = Ooni(mishaps={17: (400, "no")})
    ooni.fetch(tmp_path, 5)
    before = counts_in(tmp_path)
    with pytest.raises(HeldOutError, match="status 400"):
        ooni.fetch(tmp_path, 7)
    assert counts_in(tmp_path).equals(before)
    assert ooni.fetch(tmp_path, 7) == 7 * len(REPORTING)
    assert len(ooni.asked) == 10 + 2 * (3 + 2)


@pytest.mark.parametrize("codes", [[], ["IR", "RU"]])
def test_a_kill_at_any_write_is_never_read_as_a_blackout(tmp_path, monkeypatch, codes):
    ooni, replace = Ooni(seconds_a_day=0), Path.replace
    ooni.fetch(tmp_path / "start", 4, codes)
    for writes in count(0, 3):
        left = iter(range(writes))

        def dying(path, target, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return replace(path, target)

        folder = shutil.copytree(tmp_path / "start", tmp_path / str(writes))
        ooni.spent.clear()
        with monkeypatch.context() as patch, answering(ooni) as api, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying)
            fetch(None, MARCH + timedelta(5), folder, codes, api)
            break
        try:
            assert len(counts_in(folder)) == 4 * 2 * len(codes or REPORTING)
        except HeldOutError as error:
            assert "unfinished download" in str(error)
        assert ooni.fetch(folder, 6, codes) == 6 * len(codes or REPORTING)
    assert writes > 16


def test_a_reply_that_waited_since_before_its_day_settled_is_asked_for_again(tmp_path):
    ooni = Ooni(mishaps={2: (400, "no")})
    with pytest.raises(HeldOutError):
        ooni.fetch(tmp_path, 2)
    next_morning = datetime(2022, 3, 2, 6, tzinfo=UTC).timestamp()
    for path in tmp_path.rglob("*.csv"):
        os.utime(path, (next_morning, next_morning))
    ooni.fetch(tmp_path, 2)
    assert len(ooni.asked) == 2 + 4


def test_a_folder_keeps_its_countries(tmp_path):
    Ooni().fetch(tmp_path, 2, ["IR"])
    with pytest.raises(HeldOutError, match="same --country"):
        Ooni().fetch(tmp_path, 3)


class Tor:
    """Tor Metrics on the morning of `today`: no yesterday, and its last two days 3% short."""

    def __init__(self, today, dark=()):
        self.today, self.dark, self.asked = today, dark, []

    def users(self, code, day):
        if (code, day) in self.dark:
            return 0
        noise = random.Random(f"{code}{day}").uniform(0.97, 1.03)
        return round(1000 * noise * (0.97 if day > self.today - timedelta(4) else 1))

    def __call__(self, path, query):
        self.asked.append((path, query["start"], query["end"]))
        last = min(date.fromisoformat(query["end"]), self.today - timedelta(2))
        rows = [
            f"{day},{code},{self.users(code, day)},70\n"
            for day in pd.date_range(query["start"], last).date
            for code in ("", "br", "cn", "de", "fr", "in", "ir", "na", "no", "ru", "sd", "tr", "us")
            if self.users(code, day)
        ]
        table = "#\n# The Tor Project\n#\ndate,country,users,frac\n" + "".join(rows)
        return 200, table if rows else "# No data available for the given parameters.\n", {}

    def fetch(self, folder, since=None, source="tor"):
        with answering(self) as api:
            fetch(since, self.today, folder, api=api, source=source)
        return read_inputs(load_study(folder)).users


@pytest.mark.parametrize(("source", "kind"), [("tor", "bridge"), ("tor-relay", "relay")])
def test_tors_users_are_fetched_up_to_an_exclusive_day(tmp_path, source, kind):
    period, tor = ("--since", "2022-03-01", "--until", "2022-04-01"), Tor(date(2023, 1, 1))
    with answering(tor) as api:
        heldout("fetch", "--source", source, *period, "--out", tmp_path, "--api", api)
    assert tor.asked == [(f"/userstats-{kind}-country.csv", "2022-03-01", "2022-03-31")]
    found = checked(tmp_path)["tor"]
    assert (found["kind"], found["dates"]) == (kind, ["2022-03-01", "2022-03-31"])


def test_mornings_add_up_to_one_download_and_ask_only_for_the_last_days(tmp_path, capsys):
    tor = Tor(MARCH, dark=[("ir", MARCH)])
    for pause in (0, 0, 1, 1, 1, 30, 1):
        tor.today += timedelta(pause)
        kept = tor.fetch(tmp_path / "daily")
    assert tor.asked[-1][1:] == ("2022-03-26", "2022-04-03")
    assert "no day after" not in capsys.readouterr().err
    assert kept.equals(tor.fetch(tmp_path / "once", MARCH - timedelta(DEFAULT_DAYS)))
    assert "NA" in set(kept["country"])
    earlier = date(2021, 6, 1)
    assert tor.fetch(tmp_path / "daily", earlier).equals(tor.fetch(tmp_path / "long", earlier))


def test_a_new_folder_holds_all_that_the_detector_remembers():
    detector = Detector()
    assert detector.noise_days + 7 * detector.weekday_weeks + 7 < DEFAULT_DAYS


def test_tor_falling_behind_is_said(tmp_path, capsys):
    with answering(Tor(MARCH)) as api:
        fetch(None, MARCH + timedelta(1), tmp_path, api=api, source="tor")
    assert "no day after 2022-02-27 yet" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (404, "", "404"),
        (200, "", "reply is empty"),
        (200, "<html>Maintenance</html>", "reply is not a table"),
        (200, "date,country,users\n", "no data is available for 202"),
        (200, "# No data available for the given parameters.\n", "no data is available for 202"),
        (200, "date,country,users,frac\n2022-02-27,ir,50,70\n2022-02-27,no,5", "cut off"),
        (200, "date,country,users,frac\n2022-02-27,ir,-5,70\n", "Tor Metrics' reply"),
    ],
)
def test_a_reply_without_users_changes_nothing(tmp_path, status, body, message):
    for _ in ("a new folder", "a filled one"):
        before = contents(tmp_path)
        with (
            answering(lambda *_: (status, body, {})) as api,
            pytest.raises(HeldOutError, match=message),
        ):
            fetch(None, MARCH, tmp_path, api=api, source="tor")
        assert contents(tmp_path) == before
        Tor(MARCH).fetch(tmp_path, date(2022, 2, 20))


def test_a_folder_of_the_last_release_goes_on_and_its_study_is_left_alone(tmp_path):
    name = "userstats-bridge-country_2022-02-01_2022-02-02.csv"
    write(tmp_path / name, "# Tor", "date,country,users,frac", "2022-02-01,ir,5,70")
    study = write(tmp_path / "study.toml", "# Mine", "[data]", f'tor = ["{name}"]')
    assert Tor(MARCH).fetch(tmp_path)["date"].nunique() == 27
    assert study.read_text().startswith("# Mine")
    with pytest.raises(HeldOutError, match="another period or source"):
        Tor(MARCH).fetch(tmp_path, source="tor-relay")


def test_both_sources_share_a_folder(tmp_path):
    Tor(MARCH).fetch(tmp_path, date(2022, 2, 20))
    assert Ooni().fetch(tmp_path, 2, ["IR"]) == 2
    assert Tor(MARCH + timedelta(1)).fetch(tmp_path)["date"].nunique() == 9


def test_two_fetches_never_write_one_folder(tmp_path):
    def meanwhile(path, query):
        with pytest.raises(HeldOutError, match="Another `heldout fetch`"):
            fetch(None, MARCH, tmp_path, api=api, source="tor")
        return Tor(MARCH)(path, query)

    with answering(meanwhile) as api:
        assert fetch(None, MARCH, tmp_path, api=api, source="tor").exists()


def test_the_daily_routine_tells_of_each_blackout_once(tmp_path):
    starts = {"ir": date(2022, 3, 3), "sd": date(2022, 3, 20)}
    dark = [(code, day + timedelta(n)) for code, day in starts.items() for n in range(3)]
    tor, told = Tor(MARCH, dark), {}
    with answering(tor) as api:
        for day in (1, 5, 5, 6, 9, 31):
            tor.today = date(2022, 3, day)
            fetch(None, tor.today, tmp_path / "tor", api=api, source="tor")
            new = heldout("alerts", "tor", "--new", "seen.csv", cwd=tmp_path).stdout
            told.setdefault(day, []).extend(row[:13] for row in new.splitlines()[1:])
    assert told == {1: [], 5: ["IR,2022-03-03"], 6: [], 9: [], 31: ["SD,2022-03-20"]}
    assert list(pd.read_csv(tmp_path / "seen.csv")["country"]) == ["IR", "SD"]
