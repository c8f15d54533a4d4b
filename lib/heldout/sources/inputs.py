"""Everything that a study reads, with a checksum of each part."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa

from heldout.errors import HeldOutError
from heldout.files import replacing, sha256
from heldout.fingerprint import fingerprint
from heldout.paths import cache_folder
from heldout.sources.counts import Counts, combine, read_exports, tidy
from heldout.sources.discovery import KINDS, sheet_kind, survey
from heldout.sources.download import pinned_files, verify
from heldout.sources.exports import read_export
from heldout.sources.formats import read_sheet
from heldout.sources.incidents import read_incidents
from heldout.sources.regimes import read_regimes
from heldout.sources.sheets import FRAME, Sheet
from heldout.sources.simulator import simulate
from heldout.sources.snapshot import read_once
from heldout.sources.storage import TABLE_MEMORY, check_size
from heldout.sources.tables import read_table
from heldout.sources.tor import read_users
from heldout.study import Study

_SIGNALS = ("exports", "table", "tor")
_CONTEXT = ("incidents", "regimes")
_STRANGERS_NAMED = 20
# The cache only grows, and each edit of a larger input would add 100 MB or so to it.
_LARGEST_CACHED = 200_000_000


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
    dropped: Counter[str] = field(default_factory=Counter)  # rows, columns and files, by reason
    named_countries: dict[str, str] = field(default_factory=dict)  # those taken from a file's name
    blank_features: list[str] = field(default_factory=list)  # a table's columns without a value
    doubts: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # more daily counts, by file
    unread: list[str] = field(default_factory=list)  # why other such files were not read
    # For "counts", "users" and each of `tables`: the last day of each country that ends early.
    ends: dict[str, dict[str, str]] = field(default_factory=dict)
    summed_over: list[str] = field(default_factory=list)  # the exports' finer axes, such as domain

    def before(self, day: pd.Timestamp) -> Inputs:
        """As if the data ended the day before."""
        counts, table, users = (
            None if rows is None else rows[rows["date"] < day].reset_index(drop=True)
            for rows in (self.counts, self.table, self.users)
        )
        tables = {name: rows[rows["date"] < day] for name, rows in self.tables.items()}
        return replace(self, counts=counts, table=table, users=users, tables=tables)

    def checksums(self) -> dict[str, str]:
        """Of what was read, not of the bytes, so that any spelling of the same data matches."""
        frames = {name: rows for name, rows in vars(self).items() if isinstance(rows, pd.DataFrame)}
        return {name: _checksum(frame) for name, frame in frames.items()}


def _checksum(frame: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(json.dumps(list(frame)).encode() + rows.tobytes()).hexdigest()


@read_once(lambda study: [study.model_dump(exclude={"chapters"}), study.locate("")])
def read_inputs(study: Study) -> Inputs:
    return _read(study, _SIGNALS + _CONTEXT)


def read_signal(study: Study) -> Inputs:
    """The measurements alone: OONI's counts or a table, and Tor's users."""
    return _read(study, _SIGNALS)


def _read(study: Study, kinds: Collection[str], given: Inputs | None = None) -> Inputs:
    if study.simulator:
        raw, regimes = simulate(study.simulator, study.rule.categories, study.tail, study.seed)
        return Inputs(counts=tidy(raw[~raw["country"].isin(study.exclude)]), regimes=regimes)

    assert study.data is not None
    files, passed_over = _find_files(study, kinds)
    check_size([path for paths in files.values() for path in paths])
    inputs = given or Inputs()
    if "table" in files:
        check_size(files["table"], TABLE_MEMORY)
        inputs = _of_table(read_sheet(files["table"][0]), study.exclude)
    if "exports" in files:
        inputs = _of_counts(_cached_exports(files["exports"], study.exclude))
    if "tor" in files:
        sheets = [read_sheet(path) for path in files["tor"]]
        inputs.users, inputs.users_kind, dropped, inputs.ends["users"] = read_users(
            sheets, study.exclude
        )
        inputs.dropped += dropped
    if "incidents" in files:
        inputs.incidents, inputs.incident_periods, dropped = read_incidents(
            files["incidents"], study.data.incident_period
        )
        inputs.local_incidents = study.data.local_incidents
        inputs.dropped += dropped
        if study.label_source == "incidents" and not inputs.local_incidents:
            local = int((~inputs.incidents["national"]).sum())
            inputs.dropped += Counter({"local incident, left out of the labels": local})
    if "regimes" in files:
        inputs.regimes = read_regimes(*files["regimes"])
    inputs.dropped += passed_over
    return inputs


def inputs_from_frame(frame: pd.DataFrame, study: Study) -> Inputs:
    """A ready-made table, an OONI export or Tor's users, checked as a file of them would be."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    sheet = Sheet.of(Path(FRAME), frame.reset_index(levels) if levels else frame)
    if not len(sheet):
        raise HeldOutError("No data: the DataFrame has no rows.")
    if sheet_kind(sheet) == "exports":
        inputs = _of_counts(combine([read_export(sheet, study.exclude)]))
    elif sheet_kind(sheet) == "tor":
        users, kind, dropped, _ = read_users([sheet], study.exclude)
        inputs = Inputs(users=users, users_kind=kind, dropped=dropped)
    else:
        inputs = _of_table(sheet, study.exclude)
    return _read(study, _CONTEXT, inputs)


def _of_table(sheet: Sheet, exclude: Collection[str]) -> Inputs:
    table, blank = read_table(sheet, exclude)
    return Inputs(table=table, dropped=sheet.dropped, blank_features=blank)


def _of_counts(found: Counts) -> Inputs:
    return Inputs(
        found.rows,
        dropped=found.dropped,
        named_countries=found.named_countries,
        doubts=found.doubts,
        ends={"counts": found.ends},
        summed_over=found.summed_over,
    )


def _find_files(study: Study, kinds: Collection[str]) -> tuple[dict[str, list[Path]], Counter[str]]:
    """The files of each kind that the study names, and the other files in its folders."""
    assert study.data is not None
    named = {kind: getattr(study.data, kind) for kind in kinds if getattr(study.data, kind)}
    places = {
        kind: [study.locate(name) for name in ([names] if isinstance(names, str) else names)]
        for kind, names in named.items()
    }
    every_place = {place.absolute(): place for some in places.values() for place in some}
    if study.data.checksums:
        pinned = pinned_files(study.data.checksums)
        verify([file for file in pinned if any(map(file.path.is_relative_to, every_place))])
    searched = {place for kind in ("exports", "tor", "incidents") for place in places.get(kind, ())}
    folders = {place: survey(place) for place in searched if place.is_dir()}

    files: dict[str, list[Path]] = {}
    for kind, some in places.items():
        files[kind] = []
        for place in some:
            held = folders.get(place, {place: kind})
            fitting = (kind, "empty") if kind == "exports" else (kind,)
            files[kind] += [file for file, found in held.items() if found in fitting]
        if not files[kind]:
            where = ", ".join(map(str, some))
            raise HeldOutError(f"No data: no file in {where} is {KINDS[kind]}.")

    used = {file.absolute() for some in files.values() for file in some}
    unasked = set(_CONTEXT).difference(kinds)
    strangers = sorted(
        f"file passed over: {file.relative_to(folder)} ({KINDS[kind]})"
        for folder, held in folders.items()
        for file, kind in held.items()
        if file.absolute() not in used and kind not in unasked
    )
    more = {"more files passed over": len(strangers[_STRANGERS_NAMED:])}
    return files, Counter(strangers[:_STRANGERS_NAMED]) + Counter(more)


def _cached_exports(paths: list[Path], exclude: list[str]) -> Counts:
    if sum(path.stat().st_size for path in paths) > _LARGEST_CACHED:
        return read_exports(paths, exclude)
    key = fingerprint(read_exports, [(str(path), sha256(path)) for path in paths], exclude)
    stored = cache_folder() / "counts" / f"{key}.arrow"
    # An entry that is missing or cut off is made again.
    with suppress(OSError, pa.ArrowException), pa.ipc.open_file(stored) as file:
        notes = json.loads(file.schema.metadata[b"notes"])
        dropped = Counter(notes.pop("dropped"))
        # A row that lay in the future when it was read may not any more.
        if notes.pop("read_on") == str(date.today()) or not dropped["dated in the future"]:
            return Counts(file.read_pandas(), dropped, **notes)
    found = read_exports(paths, exclude)
    notes = {name: value for name, value in vars(found).items() if name != "rows"}
    table = pa.Table.from_pandas(found.rows, nthreads=1).replace_schema_metadata(
        {"notes": json.dumps(notes | {"read_on": str(date.today())})}
    )
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with (
        replacing(stored) as scratch,
        pa.ipc.new_file(scratch, table.schema, options=options) as out,
    ):
        out.write_table(table, max_chunksize=2**18)
    return found
