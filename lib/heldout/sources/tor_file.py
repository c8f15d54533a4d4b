"""Tor Metrics' file of users, kept up to date in one piece."""

import io
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import requests

from heldout.errors import HeldOutError
from heldout.files import replacing
from heldout.sources.formats import read_sheet
from heldout.sources.tor import read_users

TOR_METRICS = "https://metrics.torproject.org"
# Tor revises its last few days, as late reports come in.
REVISED_DAYS = 7
_DAY = timedelta(1)


@dataclass
class TorFile:
    path: Path
    session: requests.Session
    url: str

    def __post_init__(self) -> None:
        kept = self.path.read_bytes() if self.path.exists() else b""
        self.rows = _rows(kept, str(self.path))

    def days(self) -> set[date]:
        return set(map(date.fromisoformat, self.rows["date"].unique()))

    def update(self, since: date, until: date) -> None:
        """New days join those held, whatever the period, so that the file gets no gap."""
        periods = [(since, until - _DAY)]
        if held := self.days():
            revised = max(min(held), max(held) - timedelta(REVISED_DAYS - 1))
            periods = [(since, min(held) - _DAY), (revised, until - _DAY)]
        for first, last in (period for period in periods if period[0] <= period[1]):
            if len(rows := self._ask(first, last)):
                self._keep(rows)
                continue
            # Its reply is the same for a period without data and for a fault of its own.
            message = f"Tor Metrics says that no data is available for {first} to {last}."
            if not held:
                raise HeldOutError(f"{message} It never has yesterday, nor days before 2011.")
            if first in held:
                raise HeldOutError(
                    f"{message} It had some before, so the fault is its own. The days up to "
                    f"{max(held)} are kept."
                )
            print(message, file=sys.stderr)
        # Yesterday is never there.
        if (last := max(self.days())) < until - 2 * _DAY:
            print(f"Tor Metrics has no day after {last} yet.", file=sys.stderr)

    def _ask(self, first: date, last: date) -> pd.DataFrame:
        period = {"start": str(first), "end": str(last)}
        reply = self.session.get(self.url, params=period, timeout=(15, 300))
        reply.raise_for_status()
        if not reply.content.strip():
            raise HeldOutError("Tor Metrics' reply is empty.")
        rows = _rows(reply.content, "Tor Metrics' reply")
        if len(rows) and not reply.content.endswith(b"\n"):
            raise HeldOutError("Tor Metrics' reply is cut off.")
        return rows[rows["date"].between(str(first), str(last))]

    def _keep(self, new: pd.DataFrame) -> None:
        """A day is replaced whole, as a country without a row has no users."""
        rows = pd.concat([new, self.rows[~self.rows["date"].isin(new["date"])]])
        rows = rows.sort_values("date", kind="stable")
        with replacing(self.path) as scratch:
            credit = f"#\n# The Tor Project\n#\n# URL: {self.url}\n#\n"
            scratch.write_text(credit + rows.to_csv(index=False, lineterminator="\n"), "utf-8")
            try:
                read_users([read_sheet(scratch)])
            except HeldOutError as error:
                raise HeldOutError(str(error).replace(str(scratch), "Tor Metrics' reply")) from None
        self.rows = rows


def _rows(content: bytes, origin: str) -> pd.DataFrame:
    """Every cell as Tor wrote it."""
    try:
        rows = pd.read_csv(io.BytesIO(content), comment="#", dtype="str", keep_default_na=False)
        pd.to_datetime(rows[["date", "country", "users"]]["date"], format="%Y-%m-%d")
    except pd.errors.EmptyDataError:
        return pd.DataFrame({"date": []}, dtype="str")
    except ValueError, KeyError:
        raise HeldOutError(
            f"{origin} is not a table of date, country and users as Tor Metrics writes it."
        ) from None
    return rows
