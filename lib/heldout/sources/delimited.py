"""CSV files. Arrow splits the cells; this finds the header and the rows that are not data."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from joblib import Parallel, delayed
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from heldout.errors import HeldOutError
from heldout.sources.sheets import Column, Sheet, column_key
from heldout.sources.storage import decode, opened

BLOCK_BYTES = 2**22
THREADS = 2
_HEADER_WITHIN_LINES, _HEAD_BYTES = 50, 2**18
# The line that holds the most of these is the header; what stands above it is a title.
_LANDMARKS = {
    column_key(title)
    for title in (
        *("anomaly_count", "measurement_count", "measurement_start_day", "country", "date"),
        *("label", "start", "end", "start_date", "end_date", "code", "year", "probe_cc"),
    )
}
# A row is known by its first cell that is not blank.
_BLANK, _REMARK, _TOTAL = r"^[-=_*: ]*$", r"^(# |```)", r"^((grand )?totals?|sum):?$"


def read_csv(path: Path, header_only: bool = False) -> Sheet:
    blocks = _blocks(path, header_only)
    first = next(blocks, b"")
    if not first or first.isspace():
        return Sheet(path)
    lines = [line.decode() for line in islice(io.BytesIO(first), _HEADER_WITHIN_LINES + 1)]
    above, separator = _find_header(path, lines[:_HEADER_WITHIN_LINES])
    sheet = Sheet(path, separator=separator)
    sheet.titles = _titles(path, lines[above:], separator)
    if header_only:
        return sheet

    def body() -> Iterator[bytes]:
        for block in chain([b"".join(first.split(b"\n", above + 1)[above + 1 :])], blocks):
            sheet.ends_in_mid_line = not block.endswith(b"\n")
            # Arrow takes a quote for one only at the very start of a cell.
            spaced = f'{separator} "'.encode()
            yield block.replace(spaced, spaced.replace(b" ", b"")) if is_spaced else block

    is_spaced = f"{separator} " in lines[above]
    if len(first) < BLOCK_BYTES:
        split = [_split(block, sheet) for block in body()]
    else:
        split = Parallel(THREADS, backend="threading")(delayed(_split)(b, sheet) for b in body())
    if any(is_doubtful for _, is_doubtful in split):
        _check_rows(sheet, above)
    parts = [columns for columns, _ in split if columns]
    while parts and parts[0]:
        sheet.columns.append(Column.joined([columns.pop(0) for columns in parts]))
    kept = _drop_rows_without_data(sheet)
    # The line finder outlives the cells, so it holds none of them.
    sheet.place = partial(_line, path, separator, len(sheet.titles), above, kept)
    return sheet


def _blocks(path: Path, start_only: bool = False) -> Iterator[bytes]:
    """The file as UTF-8 with plain line ends, in blocks of whole rows."""
    with opened(path) as file:
        if start_only:
            yield _plain(file.read(_HEAD_BYTES))
            return
        while block := file.read(BLOCK_BYTES):
            is_wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            pieces = [block, file.read() if is_wide else file.readline()]
            quotes = sum(piece.count(b'"') for piece in pieces if b'"' in piece)
            while quotes % 2 and (line := file.readline()):
                pieces.append(line)
                quotes += line.count(b'"')
            yield _plain(b"".join(pieces))


def _plain(block: bytes) -> bytes:
    block = block if block.isascii() else decode(block).encode()
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    def landmarks(candidate: tuple[int, str]) -> int:
        cells = lines[candidate[0]][:10_000].split(candidate[1])
        return len(_LANDMARKS.intersection(map(column_key, cells)))

    candidates = [
        (number, separator)
        for number, line in enumerate(lines)
        if re.search("count|date|year|start", line, re.I)
        for separator in ",;\t|"
        if separator in line
    ]
    best = max(candidates, key=landmarks, default=None)
    if best is None or not landmarks(best):
        raise HeldOutError(
            f"{path}: no header found in the first {_HEADER_WITHIN_LINES} lines. Expected an OONI "
            "export (measurement_start_day, measurement_count, ...), Tor's users (date, country, "
            "users), a table (country, date, label) or an incident list (country, start, end)."
        )
    return best


def _titles(path: Path, lines: list[str], separator: str) -> list[str]:
    """As many as the first row has cells, where only a trailing separator makes the difference."""
    rows = csv.reader(lines[:2], delimiter=separator, skipinitialspace=True)
    try:
        titles, first = ([cell.strip() for cell in next(rows, [])] for _ in range(2))
    except csv.Error as error:
        raise HeldOutError(f"{path}: its first rows are not CSV: {error}.") from None
    if len(first) > len(titles) and not any(first[len(titles) :]):
        return titles + [""] * (len(first) - len(titles))
    return titles if any(titles[len(first) :]) else titles[: len(first)]


def _split(block: bytes, sheet: Sheet) -> tuple[list[Column], bool]:
    """A block's columns, and whether it holds anything that `_check_rows` must judge."""
    uneven = []

    def skip(row: Any) -> str:
        uneven.append(row.number)
        return "skip"

    if not block.strip(b"\n"):
        return [], False
    names = list(map(str, range(len(sheet.titles))))
    table = arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
        arrow_csv.ParseOptions(
            delimiter=sheet.separator, newlines_in_values=True, invalid_row_handler=skip
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
            check_utf8=False,
        ),
    )
    columns = list(map(Column.of, table.columns)) if len(table) else []
    # Arrow lets an unclosed quote swallow the lines after it.
    open_quote = b'"' in block and (
        block.count(b'"') % 2 == 1 or any(column.matches("\n").any() for column in columns)
    )
    return columns, bool(uneven) or open_quote


def _rows(path: Path, separator: str, above: int, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row under the header with its line's number, which Arrow does not give."""
    lines = (line.decode() for block in _blocks(path) for line in block.splitlines(keepends=True))
    trimmed = (line.rstrip(" \n") + "\n" if line.strip(" \n") else line for line in lines)
    reader = csv.reader(
        islice(trimmed, above + 1, None), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = above + 2
    try:
        for row in reader:
            yield line, row
            line = above + 2 + reader.line_num
    except csv.Error as error:
        raise HeldOutError(
            f"{path}, line {line}: {error}. A quote is misplaced, or the file is cut off."
        ) from None


def _check_rows(sheet: Sheet, above: int) -> None:
    width = len(sheet.titles)
    rows = _rows(sheet.path, sheet.separator, above, strict=True)
    for line, row in rows:
        if len(row) == width:
            continue
        first = next((cell for cell in map(str.strip, row) if not re.match(_BLANK, cell)), "")
        if re.match(_TOTAL, first, re.I):
            sheet.dropped["total row"] += 1
        elif first and not re.match(_REMARK, first):
            fault = f"{len(row)} cells, but the header has {width}"
            if len(row) < width and sheet.ends_in_mid_line and next(rows, None) is None:
                fault = "the file is cut off in mid-line"
            raise HeldOutError(f"{sheet.path}, line {line}: {fault}.")


def _drop_rows_without_data(sheet: Sheet) -> NDArray[np.bool_] | None:
    """Blank rows, remarks, totals and a repeated header. Returns which rows stay, unless all do."""
    not_data = f"{_BLANK}|{_REMARK}|{_TOTAL}"
    titles = [f"^\ufeff?{re.escape(title)}$" for title in sheet.titles]
    if not len(sheet) or not sheet.columns[0].matches(f"{not_data}|{titles[0]}").any():
        return None
    blank, header = np.ones((2, len(sheet)), bool)
    kept = ~blank
    for title, column in zip(titles, sheet.columns, strict=True):
        kept |= blank & ~column.matches(not_data)[column.codes]
        totals = blank & column.matches(_TOTAL)[column.codes]
        sheet.dropped += Counter({"total row": int(totals.sum())})
        blank &= column.matches(_BLANK)[column.codes]
        header &= column.matches(title)[column.codes]
    kept &= ~header
    sheet.columns = [column.only(kept) for column in sheet.columns]
    return kept


def _line(path: Path, separator: str, width: int, above: int, kept: Any, row: int) -> str:
    record = row if kept is None else int(np.flatnonzero(kept)[row])
    full = (line for line, cells in _rows(path, separator, above, False) if len(cells) == width)
    return f"line {next(islice(full, record, None))}"
