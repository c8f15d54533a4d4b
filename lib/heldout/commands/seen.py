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
        self._path, self._rows = path.resolve(), pd.DataFrame(columns=COLUMNS)
        if not (path.exists() and path.stat().st_size):
            return
        sheet = read_sheet(path)
        if not all(map(sheet.find, COLUMNS[:4])):
            raise HeldOutError(
                f"--new {path} is not a list of alarms: it lacks one of the columns "
                f"{', '.join(COLUMNS[:4])}. It is left as it is."
            )
        if len(sheet):
            ours = {sheet.find(name): name for name in COLUMNS}
            cells = {
                n: np.array(column.cells.to_pylist(), object)[column.codes]
                for n, column in enumerate(sheet.columns)
            }
            self._rows = pd.DataFrame(cells).set_axis(
                [ours.get(t, t) for t in sheet.titles], axis=1
            )
            self._rows = self._rows.loc[
                :, [bool(t) or any(cells[n]) for n, t in enumerate(sheet.titles)]
            ]
            days = read_days(sheet, sheet.require("date"))
            self._rows["date"] = np.datetime_as_string(days, "D")
            (self._rows["score"],) = read_numbers(sheet, [sheet.require("score")]).values()

    def lacks(self, alarms: pd.DataFrame, since: datetime | None = None) -> pd.DataFrame:
        """Revised counts can move an alarm by a day or two, and it is still the same alarm."""
        now = _as_written(alarms).assign(score=alarms["score"].to_numpy())
        told = self._rows.reindex(columns=[*_KEY, "score"]).fillna({"signal": ""})
        # A list from before there was a column for the signal speaks for every signal.
        for_any = told[told["signal"] == ""]
        told = pd.concat([told, *(for_any.assign(signal=name) for name in set(now["signal"]))])
        is_new = ~_among(now, told)
        gone = told[
            ~_among(told, now) & (told["date"] >= f"{since or datetime.min:%Y-%m-%d}".zfill(10))
        ]
        pairs = now[is_new].reset_index().merge(gone, on=_KEY[:2], suffixes=("", "_told"))
        apart = (pd.to_datetime(pairs["date"]) - pd.to_datetime(pairs["date_told"])).dt.days.abs()
        is_same = (apart <= NEAR_DAYS) & (pairs["score"] < FAR_STRONGER * pairs["score_told"])
        return alarms[is_new & ~now.index.isin(pairs.loc[is_same, "index"])]

    def add(self, alarms: pd.DataFrame) -> None:
        if len(alarms) or not self._path.exists():
            rows = pd.concat([self._rows, _as_written(alarms)])
            write_whole(self._path, rows.to_csv(index=False, lineterminator="\n"))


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
