"""OONI's replies, one file a query. A file's name says which days and countries it holds."""

import hashlib
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.sources.discovery import UNFINISHED
from heldout.sources.ooni_api import SERIES, Client, Query, forecast

# Probes upload late, above all after a shutdown, so a day's counts go on growing.
REVISED_DAYS = 3
_FEW_COUNTRIES, _DAYS_A_QUERY = 3, 366
_NAME = re.compile(rf"({'|'.join(SERIES)})_(\d{{4}}-\d\d-\d\d)_(\d+)d_([\w-]+)\.csv")


def _places(codes: Sequence[str]) -> str:
    places = "-".join(codes) or "all"
    return places if len(places) <= 50 else hashlib.sha256(places.encode()).hexdigest()[:12]


def _name(query: Query) -> str:
    return f"{query.kind}_{query.since}_{query.days}d_{_places(query.codes)}.csv"


@dataclass
class OoniFolder:
    path: Path
    codes: Sequence[str]
    client: Client
    today: date

    def __post_init__(self) -> None:
        is_few = 0 < len(self.codes) <= _FEW_COUNTRIES
        self.groups = [(code,) for code in self.codes] if is_few else [tuple(self.codes)]

    def days(self) -> set[date]:
        return {day for query in self._held() for day in query.dates()}

    def update(self, since: date, until: date) -> None:
        """Replies wait in a hidden folder until all have come, so a failure spoils nothing."""
        incoming, held = self.path / ".incoming", self._held()
        queries = sorted(self._plan(held, since, until), key=lambda query: query.since)
        if not held:
            write_whole(self.path / UNFINISHED, "")
        missing = [query for query in queries if not self._is_fresh(incoming, query)]
        if missing:
            print(forecast(missing), file=sys.stderr)
        for done, query in enumerate(tqdm(missing, "Fetching", unit="query", disable=None)):
            self.client.queries_left = len(missing) - done
            rows = pd.DataFrame(self.client.records(query))
            write_whole(incoming / _name(query), rows.to_csv(index=False))
        # With this marker the folder is refused as data: a country's missing day is a blackout.
        write_whole(self.path / UNFINISHED, "")
        for name in map(_name, queries):
            (incoming / name).replace(self.path / name)
        shutil.rmtree(incoming, ignore_errors=True)
        (self.path / UNFINISHED).unlink()

    def _held(self) -> list[Query]:
        groups = {_places(group): group for group in self.groups}
        held = []
        for match in filter(None, (_NAME.fullmatch(f.name) for f in self.path.glob("*.csv"))):
            kind, since, days, places = match.groups()
            if places not in groups:
                raise HeldOutError(
                    f"{self.path} holds other countries ({places}). Give the same --country as "
                    "before, or choose another --out."
                )
            held.append(Query(kind, date.fromisoformat(since), int(days), groups[places]))
        return held

    def _plan(self, held: list[Query], since: date, until: date) -> Iterator[Query]:
        period = [since + timedelta(n) for n in range((until - since).days)]
        for kind in SERIES:
            for group in self.groups:
                own = [query for query in held if (query.kind, query.codes) == (kind, group)]
                have = {day for query in own for day in query.dates()}
                yield from self._to_revise(own, max(have, default=since), until)
                new = [day for day in period if day not in have]
                # The last days get a file each, which a later reply replaces whole.
                alone = until - timedelta(REVISED_DAYS) if len(group) == 1 else since
                yield from (Query(kind, day, 1, group) for day in new if day >= alone)
                for run in _runs([day for day in new if day < alone]):
                    yield Query(kind, run[0], len(run), group)

    def _to_revise(self, held: list[Query], last: date, until: date) -> list[Query]:
        """The last days held, unless they are long past and the period does not go on."""
        if until - timedelta(1) <= last < self.today - timedelta(REVISED_DAYS):
            return []
        first = last - timedelta(REVISED_DAYS - 1)
        return [query for query in held if first <= query.since < until]

    def _is_fresh(self, incoming: Path, query: Query) -> bool:
        """Whether an interrupted run left a reply that needs no revising."""
        if not (path := incoming / _name(query)).exists():
            return False
        came = datetime.fromtimestamp(path.stat().st_mtime, UTC).date()
        return came >= min(self.today, query.since + timedelta(query.days + REVISED_DAYS))


def _runs(days: list[date]) -> Iterator[list[date]]:
    """Consecutive days, as many as a query can take."""
    for _, pairs in groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0]):
        run = [day for _, day in pairs]
        yield from (run[at : at + _DAYS_A_QUERY] for at in range(0, len(run), _DAYS_A_QUERY))
