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
from heldout.sources.tables import read_table
from heldout.study import Study


@dataclass
class Inputs:
    """Either `counts` or `table` is given."""

    counts: pd.DataFrame | None = None
    table: pd.DataFrame | None = None
    incidents: pd.DataFrame | None = None
    regimes: pd.DataFrame | None = None
    dropped: Counter[str] = field(default_factory=Counter)

    def before(self, day: pd.Timestamp) -> "Inputs":
        """As if the data ended the day before."""
        counts, table = (
            None if rows is None else rows[rows["date"] < day].reset_index(drop=True)
            for rows in (self.counts, self.table)
        )
        return replace(self, counts=counts, table=table)

    def checksums(self) -> dict[str, str]:
        """Of what was read, not of the bytes, so that any spelling of the same data matches."""
        frames = {name: getattr(self, name) for name in ("counts", "table", "incidents", "regimes")}
        return {name: _checksum(frame) for name, frame in frames.items() if frame is not None}


def _checksum(frame: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(json.dumps(list(frame)).encode() + rows.tobytes()).hexdigest()


def read_inputs(study: Study) -> Inputs:
    if study.simulator:
        raw, regimes = simulate(study.simulator, study.rule.categories, study.tail, study.seed)
        return Inputs(counts=tidy(raw[~raw["country"].isin(study.exclude)]), regimes=regimes)

    assert study.data is not None
    inputs = Inputs()
    pinned = pinned_files(study.data.checksums) if study.data.checksums else []
    if pinned:
        verify(pinned)
    if study.data.table:
        inputs.table, inputs.dropped = read_table(study.locate(study.data.table), study.exclude)
    else:
        paths = [path for name in study.data.exports for path in data_files(study.locate(name))]
        if not paths:
            raise HeldOutError(f"No data: no CSV or JSON file in {', '.join(study.data.exports)}.")
        inputs.counts, inputs.dropped = _cached_exports(paths, study.exclude)
    if study.data.incidents:
        inputs.incidents, dropped = read_incidents(study.locate(study.data.incidents))
        inputs.dropped += dropped
    if study.data.regimes:
        inputs.regimes = read_regimes(study.locate(study.data.regimes))
    return inputs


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
