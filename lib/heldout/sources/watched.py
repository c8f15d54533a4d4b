"""Everything at a path that can be watched: a study's signals, and any tables of daily counts."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from heldout.errors import HeldOutError
from heldout.sources.coverage import latest_downloads
from heldout.sources.discovery import KINDS, survey
from heldout.sources.formats import read_sheet
from heldout.sources.inputs import Inputs, read_signal
from heldout.sources.storage import TABLE_MEMORY, check_size, plain_name
from heldout.sources.studies import bundled_studies, load_study
from heldout.sources.tables import read_table
from heldout.study import Study

_MEASURED = ("exports", "tor", "table")
_READ_HERE = (f"({KINDS['unlabelled']})", f"({KINDS['alarms']})")
# These headings do not say what was counted, so the file's name does.
_NAMELESS = {"count", "counts", "value", "values", "n", "total", "number"}


def read_watched(source: str, changes: Mapping[str, Any]) -> tuple[Study, Inputs]:
    """In a folder, each table of counts is a signal, whether or not a study file names it."""
    folder = Path(source)
    has_study_file, kinds, faults = (folder / "study.toml").is_file(), {}, []
    try:
        kinds = survey(folder) if folder.is_dir() and source not in bundled_studies() else {}
    except HeldOutError as error:
        if not has_study_file:
            raise
        faults = [f"the files that study.toml does not name, since {error}"]
    tables = [file for file, kind in kinds.items() if kind == "unlabelled"]
    has_study = has_study_file or any(k in _MEASURED for k in kinds.values())
    has_study |= any(f"data.{kind}" in changes for kind in _MEASURED)
    study = load_study(tables[0] if tables and not has_study else source, dict(changes))
    inputs, named = Inputs(), []
    if has_study or not tables:
        inputs, named = read_signal(study), _named_places(study)
    inputs.unread += faults
    unread = [file for file in kinds if not any(map(file.resolve().is_relative_to, named))]
    # The study's reader has passed over the tables that are read here.
    for reason in [reason for reason in inputs.dropped if reason.endswith(_READ_HERE)]:
        del inputs.dropped[reason]
    inputs.dropped.update(
        f"file passed over: {file.relative_to(folder)} ({KINDS[kinds[file]]})"
        for file in unread
        if kinds[file] not in ("unlabelled", "alarms", "incidents", "regimes")
    )
    own = study.data and study.data.table and has_study and study.locate(study.data.table).resolve()
    _add_tables(inputs, [file for file in tables if file.resolve() != own], study.exclude)
    return study, inputs


def _named_places(study: Study) -> list[Path]:
    data = study.data
    names = [*data.exports, *data.tor, *filter(None, [data.table])] if data else []
    return [study.locate(name).resolve() for name in names]


def _add_tables(inputs: Inputs, paths: Sequence[Path], exclude: Collection[str]) -> None:
    """Files with the same columns are one table. One that cannot be read is named, and no more."""
    check_size(paths, TABLE_MEMORY)
    alike: dict[tuple[str, ...], dict[Path, pd.DataFrame]] = {}
    for path in paths:
        try:
            sheet = read_sheet(path)
            rows, _ = read_table(sheet, exclude)
        except HeldOutError as error:
            inputs.unread.append(str(error))
            continue
        stem = plain_name(path).stem
        if len(nameless := [name for name in rows if name.casefold() in _NAMELESS]) == 1:
            rows = rows.rename(columns={nameless[0]: stem if stem not in rows else path.name})
        alike.setdefault(tuple(rows), {})[path] = rows
        inputs.dropped += sheet.dropped
    for files in alike.values():
        name = str(next(iter(files)))
        rows = pd.concat([part.assign(file=n) for n, part in enumerate(files.values())])
        rows = rows.reset_index(drop=True)
        try:
            inputs.tables[name], inputs.ends[name] = latest_downloads(
                rows, partial(_file_of, list(files), rows["file"]), Counter()
            )
        except HeldOutError as error:
            inputs.unread.append(str(error))


def _file_of(paths: Sequence[Path], numbers: pd.Series, row: int) -> str:
    return str(paths[numbers[row]])
