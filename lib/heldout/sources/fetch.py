"""Any period from OONI or Tor Metrics, as a folder of data with a study file."""

import hashlib
import os
import sys
import time
import tomllib
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import requests
import tomli_w
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3.util import Retry

from heldout.countries import country_code
from heldout.errors import HeldOutError
from heldout.files import replacing, write_whole
from heldout.sources.discovery import UNFINISHED
from heldout.sources.formats import read_sheet
from heldout.sources.ooni_api import API, Client, Query, forecast, plan
from heldout.sources.tor import read_users
from heldout.study import FORMAT_VERSION

TOR_METRICS = "https://metrics.torproject.org"
# Enough for the 28 days of history that features and alarms look back on, and a month more.
DEFAULT_DAYS = 60


def fetch(
    since: date | None,
    until: date | None,
    out: Path,
    countries: Sequence[str] = (),
    api: str | None = None,
    source: str = "ooni",
    sleep: Callable[[float], None] = time.sleep,
) -> Path:
    """Download the days from `since` up to but not including `until`; return the study file."""
    today = datetime.now(UTC).date()
    until = until or today
    since = since or until - timedelta(DEFAULT_DAYS)
    if since >= until:
        raise HeldOutError("--since must be before --until, which is exclusive.")
    if until > today:
        raise HeldOutError("--until is past today (UTC), and an unfinished day would be kept.")
    try:
        codes = sorted(set(map(country_code, countries)))
    except ValueError as error:
        raise HeldOutError(f"--country: {error}.") from None
    if codes and source != "ooni":
        raise HeldOutError("Tor's file holds every country, so leave out --country.")

    kind = "relay" if source == "tor-relay" else "bridge"
    key, name, title = ("exports", f"{since}_{until}", "OONI measurements")
    if source != "ooni":
        key, name, title = "tor", f"userstats-{kind}-country_{name}.csv", f"Tor's {kind} users"
    study_file = out / "study.toml"
    if study_file.exists() and name not in _named_in(study_file, key):
        raise HeldOutError(
            f"{study_file} is a study of another period or source. Choose another --out."
        )
    try:
        with _session() as session:
            if source == "ooni":
                client = Client(session, api or os.environ.get("HELDOUT_OONI_API") or API, sleep)
                _fetch_ooni(client, plan(since, until, codes), out / name)
            else:
                origin = api or os.environ.get("HELDOUT_TOR_API") or TOR_METRICS
                url = f"{origin.rstrip('/')}/userstats-{kind}-country.csv"
                _fetch_tor(session, url, since, until, out / name)
    except (HeldOutError, requests.RequestException) as error:
        raise HeldOutError(f"{error}\nRun the same command again to resume.") from None
    if not study_file.exists():
        title = f"{title}, {since} to {until - timedelta(1)}"
        study = {"format_version": FORMAT_VERSION, "title": title, "data": {key: [name]}}
        write_whole(study_file, tomli_w.dumps(study))
    return study_file


def _named_in(study_file: Path, key: str) -> str:
    try:
        return str(tomllib.loads(study_file.read_text("utf-8"))["data"][key])
    except (ValueError, KeyError, TypeError):
        return ""


def _session() -> requests.Session:
    statuses = (500, 502, 503, 504)
    retry = Retry(5, connect=2, backoff_factor=2, status_forcelist=statuses, raise_on_status=False)
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _fetch_ooni(client: Client, queries: list[Query], folder: Path) -> None:
    def path(query: Query) -> Path:
        places = "-".join(query.codes) or "all"
        if len(places) > 50:
            places = hashlib.sha256(places.encode()).hexdigest()[:12]
        return folder / f"{query.kind}_{query.since}_{places}.csv"

    missing = [query for query in queries if not path(query).exists()]
    if missing:
        print(forecast(missing), file=sys.stderr)
    # Until this marker goes, the folder is refused as data: half a period is not a study.
    write_whole(folder / UNFINISHED, "")
    for done, query in enumerate(tqdm(missing, "Fetching", unit="query")):
        client.queries_left = len(missing) - done
        write_whole(path(query), pd.DataFrame(client.records(query)).to_csv(index=False))
    (folder / UNFINISHED).unlink()


def _fetch_tor(session: requests.Session, url: str, since: date, until: date, path: Path) -> None:
    period = {"start": str(since), "end": str(until - timedelta(1))}
    reply = session.get(url, params=period, timeout=(15, 300))
    reply.raise_for_status()
    with replacing(path) as scratch:
        scratch.write_bytes(reply.content)
        try:
            last = read_users([read_sheet(scratch)])[0]["date"].max().date()
        except HeldOutError as error:
            raise HeldOutError(str(error).replace(str(scratch), "Tor Metrics' reply")) from None
    if last < until - timedelta(1):
        print(f"Tor Metrics has no day after {last} yet.", file=sys.stderr)
