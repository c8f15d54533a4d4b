"""A folder of data from OONI or Tor Metrics, with its study file, that grows day by day."""

import hashlib
import os
import sys
import time
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import requests
import tomli_w
from filelock import FileLock, Timeout
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from heldout.countries import country_code
from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.paths import cache_folder
from heldout.sources.ooni_api import API, Client
from heldout.sources.ooni_folder import OoniFolder
from heldout.sources.tor_file import TOR_METRICS, TorFile
from heldout.study import FORMAT_VERSION

# The detector remembers about 120 days, which leaves two months that are judged with all of them.
DEFAULT_DAYS = 182
# Each source's key in a study's [data], its place in the folder, and its title.
_SOURCES = {
    "ooni": ("exports", "ooni", "OONI measurements"),
    "tor": ("tor", "userstats-bridge-country.csv", "Tor's bridge users"),
    "tor-relay": ("tor", "userstats-relay-country.csv", "Tor's relay users"),
}


def fetch(
    since: date | None,
    until: date | None,
    out: Path,
    countries: Sequence[str] = (),
    api: str | None = None,
    source: str = "ooni",
    sleep: Callable[[float], None] = time.sleep,
) -> Path:
    """Add the days from `since` up to but not including `until`; return the study file."""
    today = datetime.now(UTC).date()
    until = until or today
    if since and since >= until:
        raise HeldOutError("--since must be before --until, which is exclusive.")
    if until > today:
        raise HeldOutError("--until is past today (UTC), and an unfinished day would be kept.")
    try:
        codes = sorted(set(map(country_code, countries)))
    except ValueError as error:
        raise HeldOutError(f"--country: {error}.") from None
    if codes and source != "ooni":
        raise HeldOutError("Tor's file holds every country, so leave out --country.")

    study_file, (_, usual_name, title) = out / "study.toml", _SOURCES[source]
    with _alone_in(out), _session() as session:
        name, new_study = _place(study_file, source)
        store: OoniFolder | TorFile
        if source == "ooni":
            client = Client(session, api or os.environ.get("HELDOUT_OONI_API") or API, sleep)
            store = OoniFolder(out / name, codes, client, today)
        else:
            origin = api or os.environ.get("HELDOUT_TOR_API") or TOR_METRICS
            store = TorFile(out / name, session, f"{origin.rstrip('/')}/{usual_name}")
        # A folder keeps its first day: a longer history would change the alarms already given.
        earlier = [day for day in store.days() if day < until]
        try:
            store.update(since or min(earlier, default=until - timedelta(DEFAULT_DAYS)), until)
        except (HeldOutError, requests.RequestException) as error:
            raise HeldOutError(f"{error}\nRun the same command again to resume.") from None
        if new_study:
            write_whole(study_file, new_study)
        held = store.days()
    print(f"{title} in {out}: {min(held)} to {max(held)}, {len(held):,} days.", file=sys.stderr)
    return study_file


def _study(*sources: str) -> str:
    keys, names, titles = zip(*(_SOURCES[source] for source in sorted(sources)), strict=True)
    data = {key: [name] for key, name in zip(keys, names, strict=True)}
    study = {"format_version": FORMAT_VERSION, "title": " and ".join(titles), "data": data}
    return tomli_w.dumps(study)


def _place(study_file: Path, source: str) -> tuple[str, str | None]:
    """Where the source's data goes, and the study file's text if that has to be written."""
    key, name, _ = _SOURCES[source]
    if not study_file.exists():
        return name, _study(source)
    text = study_file.read_text("utf-8", "replace")
    for other, (other_key, *_) in _SOURCES.items():
        if other_key != key and text == _study(other):
            return name, _study(source, other)
    try:
        named = list(tomllib.loads(text)["data"][key])
    except ValueError, KeyError, TypeError:
        named = []
    for place in map(str, named):
        # Release 0.2.0 put the period in the name of Tor's file.
        if place == name or (key == "tor" and place.startswith(name.replace(".csv", "_"))):
            return place, None
    raise HeldOutError(
        f"{study_file} is a study of another period or source: it does not name {name}. "
        "Choose another --out."
    )


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    """A wait for OONI's quota can outlast the time between two scheduled runs."""
    name = hashlib.sha256(bytes(out.resolve())).hexdigest()[:16]
    try:
        with FileLock(cache_folder() / "fetch" / f"{name}.lock", timeout=0):
            yield
    except Timeout:
        raise HeldOutError(f"Another `heldout fetch` is writing to {out}.") from None


def _session() -> requests.Session:
    statuses = (500, 502, 503, 504)
    retry = Retry(5, connect=2, backoff_factor=2, status_forcelist=statuses, raise_on_status=False)
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session
