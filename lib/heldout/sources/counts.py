"""OONI exports in; one row a country, day and series out."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from heldout.errors import HeldOutError
from heldout.sources.coverage import early_ends
from heldout.sources.delimited import THREADS
from heldout.sources.exports import UNCATEGORISED, Export, country_in_name, read_export
from heldout.sources.formats import read_sheet
from heldout.sources.screening import EARLIEST
from heldout.sources.sheets import locate_row

_KEY = ["country", "date", "series"]
_COUNTS = ["measurements", "tested", "blocked"]
# A row's country, day and series are one integer, which sorts as they do.
_SHIFTS = {"country": 48, "day": 32, "series": 0}
_NO_END, _DAY = 2**16, np.timedelta64(1, "D")
Rows = dict[str, NDArray[Any]]


@dataclass
class Counts:
    rows: pd.DataFrame  # country, date, series, measurements, tested, blocked
    dropped: Counter[str]
    named_countries: dict[str, str] = field(default_factory=dict)  # by the file's name
    doubts: list[str] = field(default_factory=list)
    ends: dict[str, str] = field(default_factory=dict)  # of the countries whose files end early
    summed_over: list[str] = field(default_factory=list)


def tidy(raw: pd.DataFrame) -> pd.DataFrame:
    """For counts that need no checking, as the simulator's."""
    counts = raw[_KEY].assign(
        measurements=raw["measurement_count"],
        tested=raw["measurement_count"] - raw["failure_count"],
        blocked=raw["anomaly_count"] + raw["confirmed_count"],
    )
    for name in ("country", "series"):
        counts[name] = counts[name].astype("category").cat.remove_unused_categories()
    return counts.sort_values(_KEY, ignore_index=True)


def country_blocks(counts: pd.DataFrame, rows: int = 1) -> Iterator[pd.DataFrame]:
    """Whole countries, about `rows` rows at a time. These are views, where a groupby would copy."""
    codes = counts["country"].cat.codes.to_numpy()
    starts = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]])
    starts = starts[np.unique(starts // rows, return_index=True)[1]]
    return (counts.iloc[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True))


def read_exports(paths: Sequence[Path], exclude: Collection[str] = ()) -> Counts:
    def read(path: Path) -> Export | str | HeldOutError:
        try:
            is_named = country_in_name(path) in exclude
            if is_named and not read_sheet(path, header_only=True).find("probe_cc", "country"):
                return "file of an excluded country"
            sheet = read_sheet(path)
            return read_export(sheet, exclude) if len(sheet) else "empty file"
        except HeldOutError as error:
            # Raised in the files' order, whichever thread meets its fault first.
            return error

    workers = Parallel(min(THREADS, len(paths)), backend="threading")
    results = workers(map(delayed(read), paths))
    if errors := [result for result in results if isinstance(result, HeldOutError)]:
        raise errors[0]
    exports = [result for result in results if isinstance(result, Export)]
    if not exports:
        raise HeldOutError(
            f"No data: {paths[0] if len(paths) == 1 else 'every export'} is empty or excluded. "
            "A day without measurements is unknown, not clean."
        )
    counts = combine(exports)
    counts.dropped.update(result for result in results if isinstance(result, str))
    return counts


def combine(exports: list[Export]) -> Counts:
    """This empties the exports as it goes, so that no row is held twice."""
    doubts, ends, summed_over = _check_grain(exports), _early_ends(exports), []
    dropped = sum((export.dropped for export in exports), Counter[str]())
    locate = partial(locate_row, [(e.path, len(e.wanted), e.place) for e in exports])
    names = {
        part: np.unique(np.concatenate([export.keys[part][0] for export in exports]))
        for part in ("country", "series")
    }
    rows = _sorted_rows(exports, names)
    if not len(rows["key"]):
        raise HeldOutError(f"No data: every row was dropped ({', '.join(dropped)}).")

    def once(identity: list[str]) -> None:
        _drop_repeats(rows, identity, partial(_disagreement, names, locate), dropped)

    if "slice" in rows:
        once(["key", "grain", "slice"])
        starts = np.flatnonzero(~_same_as_before(rows, ["key", "grain"]))
        if len(starts) < len(rows["key"]):
            summed_over = sorted({axis for export in exports for axis in export.grain} - {"hour"})
        sums = {name: np.add.reduceat(rows[name], starts, dtype="i8") for name in _COUNTS}
        rows = {name: rows[name][starts] for name in ("key", "origin")} | sums
    once(["key"])
    del rows["origin"]
    _drop_totals(rows, names["series"], dropped)
    named = {str(e.path): e.named_country for e in exports if e.named_country}
    return Counts(_as_frame(rows, names), dropped, named, doubts, ends, summed_over)


def _early_ends(exports: list[Export]) -> dict[str, str]:
    """Among the exports of sites, if there are any, since their tests are what is counted."""

    def has_sites(export: Export) -> bool:
        names, series = export.keys["series"]
        return any(name.isupper() for name in names[pd.unique(series)])

    files = []
    for export in list(filter(has_sites, exports)) or exports:
        (codes, country), (days, day) = export.keys["country"], export.keys["day"]
        if export.wanted.any():
            # `heldout fetch` asks for every country's days up to the same one.
            is_fetched = re.search(r"_\d{4}-\d\d-\d\d_\d+d_", export.path.name)
            last = _NO_END if is_fetched else days[pd.unique(day[export.wanted])].max()
            files.append((codes[pd.unique(country[export.wanted])], EARLIEST + last * _DAY))
    return early_ends(files)


def _sorted_rows(exports: list[Export], names: Rows) -> Rows:
    lengths = [len(export.wanted) for export in exports]
    key = np.zeros(sum(lengths), "i8")
    for export, own in zip(exports, np.split(key, np.cumsum(lengths[:-1])), strict=True):
        for part, shift in _SHIFTS.items():
            values, codes = export.keys.pop(part)
            own += ((names[part].searchsorted(values) if part in names else values) << shift)[codes]
        own[~export.wanted] = -1
    finer = {}
    if any(export.grain for export in exports):
        grains = sorted({export.grain for export in exports})
        slices = [np.zeros(len(e.wanted), "u8") if e.slices is None else e.slices for e in exports]
        finer["slice"] = np.concatenate(slices)
        finer["grain"] = np.array([grains.index(e.grain) for e in exports], "u1").repeat(lengths)
    order = np.lexsort([*finer.values(), key]) if finer else key.argsort(kind="stable")
    order = order[np.count_nonzero(key < 0) :].astype("i4")
    rows = {"origin": order, "key": key[order]} | {name: v[order] for name, v in finer.items()}
    del key, own
    for name in _COUNTS:
        rows[name] = np.concatenate([export.counts.pop(name) for export in exports])[order]
    return rows


def _same_as_before(rows: Rows, names: list[str]) -> NDArray[np.bool_]:
    same = np.ones(len(rows["key"]), bool)
    same[0] = False
    for name in names:
        same[1:] &= rows[name][1:] == rows[name][:-1]
    return same


def _drop(rows: Rows, unwanted: NDArray[np.bool_], reason: str, dropped: Counter[str]) -> None:
    if unwanted.any():
        dropped[reason] += int(unwanted.sum())
        for name in rows:
            rows[name] = rows[name][~unwanted]


def _drop_repeats(
    rows: Rows, identity: list[str], explain: Callable[..., str], dropped: Counter[str]
) -> None:
    repeated = _same_as_before(rows, identity)
    if repeated.any() and (clashes := repeated & ~_same_as_before(rows, _COUNTS)).any():
        row = clashes.argmax()
        raise HeldOutError(explain(rows["key"][row], sorted(rows["origin"][row - 1 : row + 1])))
    _drop(rows, repeated, "repeated row", dropped)


def _disagreement(names: Rows, locate: Callable[[int], str], key: int, origins: list[int]) -> str:
    country, day, series = _as_frame({"key": np.array([key])}, names).iloc[0]
    one, other = map(locate, origins)
    advice = (
        "Is the column that tells them apart missing, such as category_code or test_name?"
        if one.rpartition(",")[0] == other.rpartition(",")[0]
        else "OONI rescores old measurements: keep one export."
    )
    return f"{one} and {other} disagree about {country}, {series}, on {day:%Y-%m-%d}. {advice}"


def _drop_totals(rows: Rows, series: NDArray[np.object_], dropped: Counter[str]) -> None:
    is_category = np.array([name.isupper() and name != UNCATEGORISED for name in series])
    if UNCATEGORISED in series and is_category.any():
        codes = rows["key"].astype("u4")
        totals = (series == UNCATEGORISED)[codes]
        days = rows["key"] >> _SHIFTS["day"]
        totals[totals] = np.isin(days[totals], days[is_category[codes]])
        _drop(rows, totals, "total of a day that is also given by category", dropped)


def _as_frame(rows: Rows, names: Rows) -> pd.DataFrame:
    def named(part: str, codes: NDArray[Any]) -> pd.Categorical:
        used = np.zeros(len(names[part]), bool)
        used[codes] = True
        renumbered = (used.cumsum() - 1).astype(np.min_scalar_type(-len(used)))[codes]
        return pd.Categorical.from_codes(renumbered, list(names[part][used]), validate=False)

    # In place, as a copy of ten million keys would set the peak of memory.
    key = rows.pop("key")
    series = named("series", key.astype("u4"))
    key >>= _SHIFTS["day"]
    country = named("country", key.astype("u4") >> 16)
    key &= 2**16 - 1
    key += EARLIEST.astype(int)
    key *= 86_400
    columns = {"country": country, "date": key.view("datetime64[s]"), "series": series}
    return pd.DataFrame(columns | {n: rows.pop(n).astype("i8") for n in list(rows)}, copy=False)


def _coarse_grain(days: NDArray[np.datetime64]) -> str | None:
    """The longer period that these days may stand for. OONI's weeks start on Sunday."""
    if (days == days.astype("datetime64[M]")).all():
        return "month"
    if len(days) > 1 and (days + _DAY == (days + _DAY).astype("datetime64[M]")).all():
        return "month"
    is_every_seventh = len(days) > 2 and (np.diff(days) == 7 * _DAY).all()
    return "week" if is_every_seventh or np.is_busday(days, weekmask="Sun").all() else None


def _check_grain(exports: list[Export]) -> list[str]:
    """Refuse weeks and months, and name the files that are too short to tell."""
    doubtful = [(e.path, e.doubtful_days) for e in exports if e.doubtful_days is not None]
    if not doubtful:
        return []
    together = np.unique(np.concatenate([days for _, days in doubtful]))
    all_coarse = len(together) > 1 and _coarse_grain(together)
    doubts = []
    for path, days in doubtful:
        if not (grain := all_coarse or _coarse_grain(days)):
            continue
        # Beside daily exports, a few scattered Sundays are a country that seldom tests.
        is_scattered = len(days) < 4 and (np.diff(days) > 7 * _DAY).all()
        if all_coarse or not (len(days) == 1 or (grain == "week" and is_scattered)):
            raise HeldOutError(
                f"{path}: its rows are {grain}s, not days. Export it again with time_grain=day. "
                "If they are days after all, add a column time_grain that says day."
            )
        # A folder with one export for each day has its share of Sundays.
        if len(days) > 1 or not np.isin([days[0] - _DAY, days[0] + _DAY], together).any():
            doubts.append(f"{path} is read as days, though each of its days starts a {grain}.")
    return doubts
