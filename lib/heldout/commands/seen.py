"""`heldout alerts --new FILE`: the alarms that have been told already."""

import io
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from heldout.commands.alerts import COLUMNS, NEAR_DAYS
from heldout.errors import HeldOutError
from heldout.events.alarms import FAR_STRONGER
from heldout.files import write_whole
from heldout.report.tables import to_csv
from heldout.sources.dates import read_days
from heldout.sources.formats import read_sheet
from heldout.sources.numbers import read_numbers

_KEY = ["signal", "country", "date"]


class Seen:
    """The file may have been through a spreadsheet, and its user's own columns are kept."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in ("", ".csv", ".txt"):
            raise HeldOutError(f"--new {path}: the file is written as CSV, so name it .csv.")
        self._path = path.resolve()
        is_filled = path.exists() and path.stat().st_size
        self._rows = _read(path) if is_filled else pd.DataFrame(columns=COLUMNS)

    def lacks(self, alarms: pd.DataFrame, since: datetime | None = None) -> pd.DataFrame:
        """Revised counts can move an alarm by a day or two, and it is still the same alarm."""
        now = _as_written(alarms).assign(score=alarms["score"].to_numpy())
        told = self._rows.loc[:, ~self._rows.columns.duplicated()]
        told = told.reindex(columns=[*_KEY, "score"], fill_value="")
        # A list from before there was a column for the signal speaks for every signal.
        for_any = told[told["signal"] == ""]
        told = pd.concat([told, *(for_any.assign(signal=name) for name in set(now["signal"]))])
        is_new = ~_among(now, told)
        gone = told[~_among(told, now)]
        if since:
            gone = gone[gone["date"] >= f"{since:%Y-%m-%d}"]
        pairs = now[is_new].reset_index().merge(gone, on=_KEY[:2], suffixes=("", "_told"))
        apart = (pd.to_datetime(pairs["date"]) - pd.to_datetime(pairs["date_told"])).dt.days.abs()
        is_same = (apart <= NEAR_DAYS) & (pairs["score"] < FAR_STRONGER * pairs["score_told"])
        return alarms[is_new & ~now.index.isin(pairs.loc[is_same, "index"])]

    def add(self, alarms: pd.DataFrame) -> None:
        if len(alarms) or not self._path.exists():
            new = _as_written(alarms)
            # A spreadsheet may leave several columns without a title, which `concat` cannot align.
            rows = self._rows.assign(**{name: "" for name in new if name not in self._rows})
            rows = pd.concat([rows, new.reindex(columns=rows.columns)])
            try:
                write_whole(self._path, rows.to_csv(index=False, lineterminator="\n"))
            except OSError as error:
                raise HeldOutError(
                    f"--new {self._path} cannot be written: {error.strerror or error}. These "
                    "alarms will be told again."
                ) from None


def _read(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path)
    if not all(map(sheet.find, COLUMNS[:4])):
        raise HeldOutError(
            f"--new {path} is not a list of alarms: it lacks one of the columns "
            f"{', '.join(COLUMNS[:4])}. It is left as it is."
        )
    ours = {sheet.find(name): name for name in COLUMNS}
    rows = pd.DataFrame(columns=[ours.get(title, title) for title in sheet.titles])
    if len(sheet):
        cells = [np.array(part.cells.to_pylist(), object)[part.codes] for part in sheet.columns]
        rows = pd.DataFrame(np.column_stack(cells), columns=rows.columns)
        rows["date"] = np.datetime_as_string(read_days(sheet, sheet.require("date")), "D")
        (rows["score"],) = read_numbers(sheet, [sheet.require("score")]).values()
    return rows


def _as_written(alarms: pd.DataFrame) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(to_csv(alarms)), dtype=object, keep_default_na=False)


def _among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    # A spreadsheet drops the apostrophe that keeps a name from being read as a formula.
    keys = [
        [(signal.lstrip("'"), *rest) for signal, *rest in part[_KEY].to_numpy()]
        for part in (rows, others)
    ]
    known = set(keys[1])
    return np.array([key in known for key in keys[0]], bool)
