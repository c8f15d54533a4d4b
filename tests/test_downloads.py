import hashlib
import json
from datetime import date
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from heldout.errors import HeldOutError
from heldout.panel.build import load_panel
from heldout.sources.download import PinnedFile, download, pinned_files, verify
from heldout.sources.fetch import fetch
from heldout.sources.studies import load_study
from support import contents, heldout, serving, write


def test_pinned_files_are_fetched_checked_and_repaired(tmp_path):
    checksum = hashlib.sha256(write(tmp_path / "remote/#a b.csv", "rows").read_bytes()).hexdigest()
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote")) as origin:
        good = PinnedFile(tmp_path / "raw/a.csv", f"{origin}/%23a%20b.csv", checksum)
        write(good.path, "damaged")
        with pytest.raises(HeldOutError, match="differs from its checksum"):
            verify([good])
        download([good])
        for bad in (
            PinnedFile(tmp_path / "raw/b.csv", good.url, "0" * 64),
            PinnedFile(tmp_path / "raw/c.csv", f"{origin}/gone", checksum),
        ):
            with pytest.raises(HeldOutError, match="Could not download"):
                download([bad])
    download([good])  # nothing is asked for once it is whole
    assert list(contents(tmp_path / "raw").values()) == [b"rows\n"]


def test_every_file_of_the_study_has_an_address_at_a_fixed_commit():
    urls = [urlsplit(file.url) for file in pinned_files("ooni-2022")]
    assert len(set(urls)) == 2 * 198 + 4
    assert all(len(url.path.split("/")[3]) == 40 and not url.fragment for url in urls)


def ooni(asked, mishaps):
    """An aggregation API that answers request number n with mishaps[n], if there is one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            series = "ANON" if query["axis_x"] == "category_code" else "tor"
            record = {
                "anomaly_count": 1,
                "confirmed_count": 0,
                "failure_count": 0,
                "ok_count": 9,
                "measurement_count": 10,
            }
            record |= {query["axis_x"]: series, "measurement_start_day": query["since"]}
            whole = json.dumps({"v": 0, "result": [] if query["probe_cc"] == "NA" else [record]})
            status, body = mishaps.get(len(asked), (200, whole))
            asked.append(query)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    return serving(Handler)


def test_a_long_period_is_tiled_without_gap_or_overlap(tmp_path):
    asked = []
    with ooni(asked, {}) as api:
        heldout(
            "fetch",
            "--since",
            "2021-01-01",
            "--until",
            "2022-03-01",
            "--out",
            tmp_path,
            "--country",
            "iran",
            "--country",
            "NA",
            "--api",
            api,
        )
    assert {(q["since"], q["until"]) for q in asked} == {
        ("2021-01-01", "2022-01-02"),
        ("2022-01-02", "2022-03-01"),
    }
    assert {(q["time_grain"], q["axis_y"]) for q in asked} == {("day", "measurement_start_day")}
    assert list(load_panel(load_study(tmp_path)).rows["country"]) == ["IR", "IR"]


def fetch_march(folder, api):
    return fetch(
        date(2022, 3, 1), date(2022, 4, 1), folder, ["IR", "NO"], api, backoff_seconds=0.001
    )


def test_a_spent_quota_is_waited_out(tmp_path):
    asked = []
    with ooni(asked, dict.fromkeys((1, 2, 3), (429, '{"error": "quota exceeded"}'))) as api:
        assert len(load_panel(load_study(fetch_march(tmp_path, api))).rows) == 2
    assert len(asked) == 7


@pytest.mark.parametrize(
    ("mishaps", "message"),
    [
        ({2: (200, '{"v": 0, "error": "too wide"}')}, "too wide"),
        ({2: (200, '{"v": 0, "msg": "too wide"}')}, "too wide"),
        ({2: (200, '{"v": 0, "result": [{"anom')}, "cut off"),
        ({2: (200, "")}, "not valid JSON"),
        ({2: (400, '{"detail": "no"}')}, "status 400"),
        (dict.fromkeys(range(2, 11), (429, '{"error": "quota exceeded"}')), "quota exceeded"),
    ],
)
def test_a_failure_keeps_whole_files_only_and_resumes(tmp_path, mishaps, message):
    asked = []
    with ooni(asked, mishaps) as api:
        with pytest.raises(HeldOutError, match=message):
            fetch_march(tmp_path, api)
        assert [path.stem[-2:] for path in tmp_path.rglob("*.json")] == ["IR", "IR"]
        with pytest.raises(HeldOutError, match="unfinished download"):
            load_study(tmp_path)
        assert len(load_panel(load_study(fetch_march(tmp_path, api))).rows) == 2
    assert len(asked) == 4 + len(mishaps)


def test_another_study_is_not_overwritten(tmp_path):
    write(tmp_path / "study.toml", 'title = "Mine"')
    with ooni([], {}) as api, pytest.raises(HeldOutError, match="another period"):
        fetch_march(tmp_path, api)
