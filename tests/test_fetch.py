import json
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from heldout.errors import HeldOutError
from heldout.sources.fetch import fetch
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
        self.now, self.spent, self.statuses = 0, [], []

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
        counts = {"anomaly_count": n, "confirmed_count": 0, "failure_count": 0, "ok_count": 9 * n}
        records = [
            counts | {"measurement_count": 10 * n, query["axis_x"]: x, query["axis_y"]: y}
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
        assert set(inputs.dropped) <= {"empty file"} and not inputs.doubts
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
    assert ooni.statuses == [200] * 8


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


@pytest.mark.parametrize(("source", "kind"), [("tor", "bridge"), ("tor-relay", "relay")])
def test_tors_users_are_fetched_up_to_an_exclusive_day(tmp_path, source, kind):
    def metrics(path, query):
        assert path == f"/userstats-{kind}-country.csv"
        rows = (f"{query[end]},ir,50,70\n" for end in ("start", "end"))
        return 200, "#\n# The Tor Project\n#\ndate,country,users,frac\n" + "".join(rows), {}

    period = ("--since", "2022-03-01", "--until", "2022-04-01")
    with answering(metrics) as api:
        heldout("fetch", "--source", source, *period, "--out", tmp_path, "--api", api)
    found = checked(tmp_path)["tor"]
    assert (found["kind"], found["dates"]) == (kind, ["2022-03-01", "2022-03-31"])


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, ""), (200, "<html>Maintenance</html>"), (200, "date,country,users\n")],
)
def test_a_reply_without_users_is_not_kept(tmp_path, status, body):
    with (
        answering(lambda *_: (status, body, {})) as api,
        pytest.raises(HeldOutError, match=r"404|Tor Metrics' reply"),
    ):
        fetch(None, None, tmp_path, api=api, source="tor")
    assert not contents(tmp_path)
