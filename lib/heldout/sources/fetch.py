"""Any period from OONI's aggregation API, as a folder of exports with a study file."""

import json
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import requests
import tomli_w
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3.util import Retry

from heldout.countries import countries
from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.sources.discovery import UNFINISHED
from heldout.sources.sheets import reply_records
from heldout.study import FORMAT_VERSION

API = "https://api.ooni.org/api/v1/aggregation"
# The API has two axes and no paging, so one request covers one country for at most a year.
_DAYS_A_REQUEST = 366
_QUERIES = {
    "wc": {"test_name": "web_connectivity", "axis_x": "category_code"},
    "cir": {"test_name": "psiphon,tor,torsf,riseupvpn,stunreachability", "axis_x": "test_name"},
}


def fetch(
    since: date,
    until: date,
    out: Path,
    codes: Sequence[str] = (),
    api: str = API,
    backoff_seconds: float = 2,
) -> Path:
    """Download the days from `since` up to but not including `until`; return the study file."""
    if since >= until:
        raise HeldOutError("--since must be before --until, which is exclusive.")
    if until > datetime.now(UTC).date():
        raise HeldOutError("--until is past today (UTC), and an unfinished day would be kept.")
    period = f"{since}_{until}"
    study_file = out / "study.toml"
    study = tomli_w.dumps(
        {
            "format_version": FORMAT_VERSION,
            "title": f"OONI measurements, {since} to {until - timedelta(1)}",
            "data": {"exports": [period]},
        }
    )
    if study_file.exists() and period not in study_file.read_text("utf-8"):
        raise HeldOutError(f"{study_file} is a study of another period. Choose another --out.")

    wanted = {
        out / period / f"{kind}_{start}_{code}.json": query
        | {
            "probe_cc": code,
            "since": str(start),
            "until": str(min(until, start + timedelta(_DAYS_A_REQUEST))),
            "axis_y": "measurement_start_day",
            "time_grain": "day",
            # An empty CSV reply cannot be told from a lost one; JSON can.
            "format": "JSON",
        }
        for start in (since + timedelta(n) for n in range(0, (until - since).days, _DAYS_A_REQUEST))
        for code in codes or countries()
        for kind, query in _QUERIES.items()
    }
    missing = [path for path in wanted if not path.exists()]
    done = len(wanted) - len(missing)
    # The study file comes last, and this marker goes: half a period is not a study.
    write_whole(out / period / UNFINISHED, "")
    with _session(backoff_seconds) as session:
        for path in tqdm(missing, "Fetching", total=len(wanted), initial=done, unit="request"):
            write_whole(path, json.dumps({"result": _request(session, api, wanted[path])}))
    if not study_file.exists():
        write_whole(study_file, study)
    (out / period / UNFINISHED).unlink()
    return study_file


def _session(backoff_seconds: float) -> requests.Session:
    retry = Retry(
        total=8,
        connect=2,
        backoff_factor=backoff_seconds,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _request(session: requests.Session, api: str, query: dict[str, str]) -> list[dict[str, object]]:
    origin = f"OONI's reply for {query['probe_cc']}"
    try:
        reply = session.get(api, params=query, timeout=(15, 180))
        if not reply.ok:
            raise HeldOutError(f"{origin} has status {reply.status_code}: {reply.text[:200]!r}.")
        return reply_records(origin, reply.text)
    except (HeldOutError, requests.RequestException) as error:
        raise HeldOutError(f"{error}\nRun the same command again to resume.") from None
