"""OONI's aggregation API, asked within its quota.

The quota counts the server's time, and a query scans its whole period for every country, whichever
it asks about. So many countries are asked for together, a day at a time.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import requests
from tqdm import tqdm

from heldout.countries import UNKNOWN, countries
from heldout.errors import HeldOutError
from heldout.sources.formats import reply_records

API = "https://api.ooni.org/api/v1/aggregation"
SECONDS_AN_HOUR, SECONDS_A_WEEK = 40, 2000
# Our estimates of the server's time, until its replies show the true cost.
_SECONDS_A_QUERY, _SECONDS_A_DAY = 0.05, 0.016
_MAX_ROWS = 51_000
_FIRST_WAIT, _LONGEST_WAIT, _PATIENCE = 60, 900, 3 * 3600
_TOOLS = "psiphon,tor,torsf,riseupvpn,stunreachability"
_MESSAGING_APPS = "facebook_messenger,signal,telegram,whatsapp"
SERIES = {
    "wc": ("category_code", "web_connectivity"),
    "cir": ("test_name", f"{_TOOLS},{_MESSAGING_APPS}"),
}
Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Query:
    """A reply has two axes, so this is one day or one country. No `codes` means all countries."""

    kind: str
    since: date
    days: int
    codes: tuple[str, ...]

    def dates(self) -> list[date]:
        return [self.since + timedelta(n) for n in range(self.days)]

    def parameters(self) -> dict[str, str]:
        series, tests = SERIES[self.kind]
        return ({"probe_cc": ",".join(self.codes)} if self.codes else {}) | {
            "test_name": tests,
            "since": str(self.since),
            "until": str(self.since + timedelta(self.days)),
            "axis_x": series,
            "axis_y": "measurement_start_day" if len(self.codes) == 1 else "probe_cc",
            "time_grain": "day",
            # An empty CSV reply cannot be told from a lost one; JSON can.
            "format": "JSON",
        }

    def halves(self) -> list[Query]:
        if half := self.days // 2:
            later = replace(self, since=self.since + timedelta(half), days=self.days - half)
            return [replace(self, days=half), later]
        codes = self.codes or (*countries(), UNKNOWN)
        half = len(codes) // 2
        return [replace(self, codes=some) for some in (codes[:half], codes[half:])] if half else []

    def labelled(self, records: Records) -> Records:
        """A reply does not say what its query held fixed."""
        fixed = {"measurement_start_day": str(self.since)}
        if len(self.codes) == 1:
            fixed = {"probe_cc": self.codes[0]}
        return [fixed | {"time_grain": "day"} | record for record in records]


def forecast(queries: Sequence[Query]) -> str:
    seconds = sum(_SECONDS_A_QUERY + _SECONDS_A_DAY * query.days for query in queries)
    hours, weeks = int(seconds // SECONDS_AN_HOUR), int(seconds // SECONDS_A_WEEK)
    wait = f"{weeks} week(s)" if weeks else f"{hours} hour(s)"
    return (
        f"{len(queries):,} queries, which we estimate at {seconds:,.0f} s of OONI's server time. "
        f"It allows {SECONDS_AN_HOUR} s an hour, so this should take "
        f"{f'about {wait}, mostly waiting' if hours else 'minutes'}."
    )


@dataclass
class Client:
    """Paces itself on X-RateLimit-Remaining, in whatever unit the server counts."""

    session: requests.Session
    api: str
    sleep: Callable[[float], None] = time.sleep
    queries_left: int = 0
    _remaining: float | None = None
    _most: float = 0
    _costs: deque[float] = field(default_factory=lambda: deque(maxlen=20))

    def records(self, query: Query) -> Records:
        origin = f"OONI's reply for {','.join(query.codes) or 'all countries'} from {query.since}"
        reply = self._get(query)
        if reply.ok:
            records = reply_records(origin, reply.text)
            if len(records) < _MAX_ROWS:
                return query.labelled(records)
        # The server kills a query that passes 30 s or 1 GB, and cuts a long reply short.
        is_too_large = reply.ok or (reply.status_code == 400 and "Database query" in reply.text)
        if not is_too_large or not (halves := query.halves()):
            raise HeldOutError(f"{origin} has status {reply.status_code}: {reply.text[:200]!r}.")
        return [record for half in halves for record in self.records(half)]

    def _get(self, query: Query) -> requests.Response:
        if self._remaining is not None and self._remaining <= max(self._costs, default=0):
            self._wait(3600, "OONI's quota for this hour is nearly spent")
        waited, pause = 0, _FIRST_WAIT
        while True:
            reply = self.session.get(self.api, params=query.parameters(), timeout=(15, 180))
            if reply.status_code != 429 or waited >= _PATIENCE:
                self._account(reply.headers.get("X-RateLimit-Remaining", ""))
                return reply
            self._wait(pause, "OONI's quota is spent")
            waited, pause = waited + pause, min(2 * pause, _LONGEST_WAIT)

    def _account(self, header: str) -> None:
        before, self._remaining = self._remaining, float(header) if header.isdigit() else None
        if self._remaining is not None:
            self._most = max(self._most, self._remaining)
            if before is not None and before >= self._remaining:
                self._costs.append(before - self._remaining)

    def _wait(self, seconds: float, reason: str) -> None:
        message = f"{reason}. Waiting {seconds / 60:.0f} min; Ctrl-C keeps what has come."
        if self._costs and self._most:
            hours = self.queries_left * sum(self._costs) / len(self._costs) / self._most
            message += f" The {self.queries_left:,} queries left need {hours:.1f} hours' quota."
        tqdm.write(message, file=sys.stderr)
        self.sleep(seconds)
        self._remaining = None
