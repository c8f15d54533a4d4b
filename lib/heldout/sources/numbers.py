"""Numbers as people and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from heldout.sources.sheets import Sheet

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_MAX_COUNT = 10**12
_GROUPED = r"-?[1-9]\d{0,2}(%s\d{3})+"


def _tidy(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    cell = re.sub(r"(?<=\d)[ '\u2019](?=\d{3})", "", cell)
    return re.sub(r"^\((.+)\)$|^([\d.,]+)-$", r"-\1\2", cell)


@lru_cache(maxsize=100_000)
def read_count(cell: str) -> int:
    text = _tidy(cell)
    # A count has no fraction, so 1.234 and 1,234 can only be thousands.
    grouped = re.fullmatch(_GROUPED % "[.,]", text)
    try:
        value = float(re.sub("[.,]", "", text) if grouped else text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not value.is_integer() or value > _MAX_COUNT:
        raise ValueError(f"{cell!r} is not a count")
    if value < 0:
        raise ValueError(f"the count {cell} is negative")
    return int(value)


def read_number(cell: str, decimal: str) -> float:
    if cell.casefold() in MISSING:
        return math.nan
    text = _tidy(cell)
    scale = 100 if text.endswith("%") else 1
    thousands = "," if decimal == "." else "."
    whole, mark, fraction = text.removesuffix("%").partition(decimal)
    if re.fullmatch(_GROUPED % re.escape(thousands), whole):
        whole = whole.replace(thousands, "")
    try:
        value = float(whole + ("." if mark else "") + fraction) if thousands not in whole else None
    except ValueError:
        value = None
    if value is None or not abs(value) < np.finfo(np.float32).max:
        raise ValueError(f"{cell!r} is not a finite number with {decimal!r} as its decimal mark")
    return value / scale


def is_numeric(sheet: Sheet, title: str) -> bool:
    """A column of notes or names holds no numbers; one stray word among numbers is a fault."""
    filled = [cell for cell in sheet.distinct(title)[:200] if cell.casefold() not in MISSING]
    number = r"[-+]?([\d.,]*\d[\d.,]*(e[-+]?\d+)? ?%?|inf(inity)?)"
    return any(re.fullmatch(number, _tidy(cell), re.I) for cell in filled)


def _first_match(sheet: Sheet, title: str, pattern: str, unless: str = "") -> int:
    cells = pc.utf8_trim_whitespace(sheet.cells(title))
    found = pc.match_substring_regex(cells, pattern)
    if unless:
        found = pc.and_not(found, pc.match_substring_regex(cells, unless))
    return int(pc.index(found, True).as_py())


def _decimal_mark(sheet: Sheet, titles: Sequence[str]) -> str:
    """The mark that some cell shows beyond doubt, as 0,5 and 1.2345 do and 1,234 does not."""
    for mark in ".,":
        grouped = "^" + _GROUPED % re.escape(mark) + "$"
        if any(
            _first_match(sheet, t, rf"{re.escape(mark)}\d[^.,]*$", grouped) >= 0 for t in titles
        ):
            return mark
    doubtful = "," if sheet.separator == "," else "[.,]"
    for title in titles:
        row = _first_match(sheet, title, rf"^-?\d{{1,3}}{doubtful}\d{{3}}$")
        if row >= 0:
            sheet.refuse(
                row,
                f"in {title}, {sheet.cells(title)[row].as_py()!r} could hold decimals or "
                "thousands. Save it with a decimal point and no thousands separator",
            )
    return "."


def read_numbers(sheet: Sheet, titles: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    decimal = _decimal_mark(sheet, titles)
    plain = r"^(-?\d{1,30}(\.\d+)?(e-\d+)?)?$" if decimal == "." else r"^(-?\d{1,30})?$"
    numbers = {}
    for title in titles:
        cells = sheet.cells(title)
        if pc.all(pc.match_substring_regex(cells, plain)).as_py():
            filled = pc.if_else(pc.equal(cells, ""), None, cells)
            numbers[title] = filled.cast("float64").to_numpy(zero_copy_only=False)
        else:
            numbers[title] = sheet.parse(title, partial(read_number, decimal=decimal), float)
    return numbers
