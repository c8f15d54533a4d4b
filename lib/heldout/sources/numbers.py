"""Numbers as people and spreadsheets spell them."""

import math
import re
import string
import unicodedata
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from heldout.sources.sheets import Sheet

# As spreadsheets, pandas, R, databases and Stata (a point, and .a to .z) write a missing value.
MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n", "."}
MISSING |= {f".{letter}" for letter in string.ascii_lowercase}
_MAX_COUNT = 10**12
_MAX_NUMBER = float(np.finfo(np.float32).max)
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


def read_counts(sheet: Sheet, title: str) -> NDArray[np.signedinteger]:
    """One for each row, in 32 bits where four of them could still be added."""
    values = sheet.cast(title, "int64")
    if values is None or values.min() < 0 or values.max() > _MAX_COUNT:
        values = sheet.read(title, read_count, np.int64)
    return values.astype("i4" if values.max() < 2**29 else "i8")[sheet[title].codes]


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
    if value is None or not abs(value) < _MAX_NUMBER:
        raise ValueError(f"{cell!r} is not a finite number with {decimal!r} as its decimal mark")
    return value / scale


def is_numeric(sheet: Sheet, title: str) -> bool:
    """A column of notes or names holds no numbers; one stray word among numbers is a fault."""
    number = r"[-+]?([\d.,]*\d[\d.,]*(e[-+]?\d+)? ?%?|inf(inity)?)"
    return any(re.fullmatch(number, _tidy(c), re.I) for c in sheet[title].cells[:200].to_pylist())


def _decimal_mark(sheet: Sheet, titles: Sequence[str]) -> str:
    """The mark that some cell shows beyond doubt, as 0,5 and 1.2345 do and 1,234 does not."""
    for mark in ".,":
        decimals, grouped = rf"[{mark}]\d[^.,]*$", f"^{_GROUPED % f'[{mark}]'}$"
        if any((sheet[t].matches(decimals) & ~sheet[t].matches(grouped)).any() for t in titles):
            return mark
    marks = "," if sheet.separator == "," else "[.,]"
    for title in titles:
        doubtful = sheet[title].matches(rf"^-?\d{{1,3}}{marks}\d{{3}}$")
        if doubtful.any():
            sheet.refuse(
                int(doubtful[sheet[title].codes].argmax()),
                f"in {title}, {sheet[title].cells[int(doubtful.argmax())].as_py()!r} could hold "
                "decimals or thousands. Save it with a decimal point and no thousands separator",
            )
    return "."


def read_numbers(sheet: Sheet, titles: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    decimal = _decimal_mark(sheet, titles)
    numbers = {}
    for title in titles:
        values = sheet.cast(title, "float64", MISSING) if decimal == "." else None
        if values is None or (abs(values) >= _MAX_NUMBER).any():
            values = sheet.read(title, partial(read_number, decimal=decimal), float)
        numbers[title] = values[sheet[title].codes]
    return numbers
