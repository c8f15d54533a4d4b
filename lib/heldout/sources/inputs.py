"""Everything that a study reads, with a checksum of each part."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import pandas as pd

from heldout.errors import HeldOutError
from heldout.files import replacing, sha256
from heldout.fingerprint import fingerprint
from heldout.paths import cache_folder
from heldout.sources.discovery import data_files
from heldout.sources.download import pinned_files, verify
from heldout.sources.exports import read_exports, tidy
from heldout.sources.incidents import read_incidents
from heldout.sources.regimes import read_regimes
from heldout.sources.sheets import check_size
from heldout.sources.simulator import simulate
from heldout.sources.snapshot import read_once
from heldout.sources.tables import read_table
from heldout.sources.tor import read_users
from heldout.study import Study


@dataclass
class Inputs:
    """At most one of `counts` and `table` is given. Without either, `users` is."""

    counts: pd.DataFrame | None = None
    table: pd.DataFrame | None = None
    users: pd.DataFrame | None = None  # country, date, users
    users_kind: str | None = None  # "bridge" or "relay"
    incidents: pd.DataFrame | None = None  # country, start, end, national, extent
    incident_periods: pd.DataFrame | None = None  # start, end: the days that the lists cover
    local_incidents: bool = False  # whether an event that is not national makes a positive
    regimes: pd.DataFrame | None = None
    dropped: Counter[str] = field(default_factory=Counter)

    def before(self, day: pd.Timestamp) -> "Inputs":
        """As if the data ended the day before."""
        counts, table, users = (
            None if rows is None else rows[rows["date"] < day].reset_index(drop=True)
            for rows in (self.counts, self.table, self.users)
        )
        return replace(self, counts=counts, table=table, users=users)

    def checksums(self) -> dict[str, str]:
        """Of what was read, not of the bytes, so that any spelling of the same data matches."""
        frames = {name: rows for name, rows in vars(self).items() if isinstance(rows, pd.DataFrame)}
        return {name: _checksum(frame) for name, frame in frames.items()}


def _checksum(frame: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(json.dumps(list(frame)).encode() + rows.tobytes()).hexdigest()


def read_signal(study: Study) -> Inputs:
    """The measurements alone: OONI's counts or a table, and Tor's users."""
    if study.simulator:
        raw, regimes = simulate(study.simulator, study.rule.categories, study.tail, study.seed)
        return Inputs(counts=tidy(raw[~raw["country"].isin(study.exclude)]), regimes=regimes)

    assert study.data is not None
    inputs = Inputs()
    if study.data.table:
        (path,) = _files(study, [study.data.table])
        inputs.table, inputs.dropped = read_table(path, study.exclude)
    if study.data.exports:
        paths = _files(study, study.data.exports)
        inputs.counts, inputs.dropped = _cached_exports(paths, study.exclude)
    if study.data.tor:
        paths = _files(study, study.data.tor)
        inputs.users, inputs.users_kind, dropped = read_users(paths, study.exclude)
        inputs.dropped += dropped
    return inputs


@read_once(lambda study: [study.model_dump(exclude={"chapters"}), study.locate("")])
def read_inputs(study: Study) -> Inputs:
    inputs = read_signal(study)
    if study.data and study.data.incidents:
        inputs.incidents, inputs.incident_periods, dropped = read_incidents(
            _files(study, study.data.incidents), study.data.incident_period
        )
        inputs.local_incidents = study.data.local_incidents
        inputs.dropped += dropped
    if study.data and study.data.regimes:
        inputs.regimes = read_regimes(*_files(study, [study.data.regimes]))
    return inputs


def _files(study: Study, names: list[str]) -> list[Path]:
    named = [study.locate(name) for name in names]
    if study.data and study.data.checksums:
        pinned = pinned_files(study.data.checksums)
        verify([file for file in pinned if any(map(file.path.is_relative_to, named))])
    paths = [path for place in named for path in data_files(place)]
    if not paths:
        raise HeldOutError(f"No data: no CSV or JSON file in {', '.join(names)}.")
    return paths


def _cached_exports(paths: list[Path], exclude: list[str]) -> tuple[pd.DataFrame, Counter[str]]:
    check_size(paths)
    key = fingerprint(read_exports, [(path.name, sha256(path)) for path in paths], exclude)
    stored = cache_folder() / "counts" / f"{key}.parquet"
    if stored.exists():
        counts = pd.read_parquet(stored).astype({"date": "datetime64[s]"})
        dropped = Counter(counts.attrs.pop("dropped"))
        # A row that lay in the future when it was read may not any more.
        if counts.attrs.pop("read_on") == str(date.today()) or not dropped["dated in the future"]:
            return counts, dropped
    counts, dropped = read_exports(paths, exclude)
    annotated = counts.copy(deep=False)
    annotated.attrs = {"dropped": dict(dropped), "read_on": str(date.today())}
    with replacing(stored) as scratch:
        annotated.to_parquet(scratch)
    return counts, dropped
