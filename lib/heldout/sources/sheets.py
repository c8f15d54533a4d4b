"""A CSV, JSON or Parquet file as named columns of text that remember where each row came from."""

import csv
import io
import json
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from bs4 import UnicodeDammit
from numpy.typing import NDArray

from heldout.errors import HeldOutError

MAX_BYTES = 4 * 2**30
MAX_PARQUET_CELLS = 200_000_000
_HEADER_WITHIN_LINES = 50
# Small chunks are gone before the garbage collector walks them.
_ROWS_A_CHUNK = 500


@lru_cache(maxsize=1000)
def column_key(title: str) -> str:
    """Equal for "Anomaly Count", "anomalyCount" and "anomaly_count"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).casefold())


# A line that holds the most of these is the header; what stands above it is a title.
_LANDMARKS = {
    column_key(title)
    for title in (
        *("anomaly_count", "measurement_count", "measurement_start_day", "country", "date"),
        *("label", "start", "end", "start_date", "end_date", "code", "year", "probe_cc"),
    )
}


@dataclass
class Sheet:
    path: Path
    titles: list[str] = field(default_factory=list)
    columns: list[pa.Array] = field(default_factory=list)
    positions: Sequence[int] = ()
    unit: str = "line"
    separator: str = ","
    ends_in_mid_line: bool = False
    dropped: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.positions)

    def find(self, *names: str) -> str | None:
        """The title, as the file spells it, of the first of these columns that it has."""
        for name in names:
            found = [title for title in self.titles if column_key(title) == column_key(name)]
            if len(found) > 1:
                raise HeldOutError(f"{self.path}: more than one column is named {name}.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        title = self.find(*names)
        if title is None:
            raise HeldOutError(f"{self.path}: the column {' or '.join(names)} is missing.")
        return title

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.positions[row]}"

    def refuse(self, row: int, reason: str) -> NoReturn:
        if self.ends_in_mid_line and row == len(self) - 1:
            reason += ", so the file may be cut off"
        raise HeldOutError(f"{self.where(row)}: {reason}.")

    def cells(self, title: str) -> pa.Array:
        return self.columns[self.titles.index(title)]

    def distinct(self, title: str) -> list[str]:
        return [cell.strip() for cell in self.cells(title).unique().to_pylist()]

    def parse(self, title: str, read: Callable[[str], Any], dtype: Any = object) -> NDArray[Any]:
        """Read each distinct cell once. A ValueError is reported with its file and line."""
        encoded = self.cells(title).dictionary_encode()
        codes = encoded.indices.to_numpy()
        values: list[Any] = []
        try:
            for cell in encoded.dictionary.to_pylist():
                values.append(read(cell.strip()))
        except (ValueError, OverflowError) as error:
            self.refuse(int(np.argmax(codes == len(values))), f"in {title}, {error}")
        return np.array(values, dtype=dtype)[codes]


def check_size(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise HeldOutError(f"{path}: no such file.")
    size = sum(path.stat().st_size for path in paths)
    if size > MAX_BYTES:
        raise HeldOutError(
            f"{paths[0] if len(paths) == 1 else 'The input'} is {size / 2**30:.1f} GiB, past the "
            f"limit of {MAX_BYTES // 2**30} GiB. Use a shorter period or fewer countries."
        )


def read_text(path: Path) -> str:
    check_size([path])
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    return text or ""


def read_sheet(path: Path, header_only: bool = False) -> Sheet:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise HeldOutError(f"{path}: workbooks are not read. Save the sheet as CSV.")
    if path.suffix.lower() == ".parquet":
        return _read_parquet(path, header_only)
    text = read_text(path)
    if path.suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*\{)', text):
        return _read_json(path, text)
    return _read_csv(path, text, header_only)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    def landmarks(candidate: tuple[int, str]) -> int:
        cells = lines[candidate[0]][:10_000].split(candidate[1])
        return len(_LANDMARKS.intersection(map(column_key, cells))) if len(cells) > 1 else 0

    candidates = [
        (number, separator)
        for number, line in enumerate(lines)
        if re.search("count|date|year", column_key(line))
        for separator in ",;\t|"
    ]
    best = max(candidates, key=landmarks, default=None)
    if best is None or not landmarks(best):
        raise HeldOutError(
            f"{path}: no header found in the first {_HEADER_WITHIN_LINES} lines. Expected an OONI "
            "export (measurement_start_day, measurement_count, ...), a table (country, date, "
            "label) or an incident list (country, start, end)."
        )
    return best


def _read_csv(path: Path, text: str, header_only: bool) -> Sheet:
    if not text.strip():
        return Sheet(path)
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline=None)
    above, separator = _find_header(path, list(islice(stream, _HEADER_WITHIN_LINES)))
    stream.seek(0)
    reader = csv.reader(
        islice(stream, above, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    sheet = Sheet(path, separator=separator, ends_in_mid_line=text[-1] not in "\r\n")
    positions = array("i")
    chunks = []
    try:
        sheet.titles = [title.strip() for title in next(reader)]
        rows = _data_rows(sheet, reader, above, positions)
        while not header_only and (chunk := list(islice(rows, _ROWS_A_CHUNK))):
            chunks.append([_text_column(cells) for cells in zip(*chunk, strict=True)])
    except csv.Error as error:
        raise HeldOutError(
            f"{path}, line {above + reader.line_num}: {error}. A quote is misplaced, or the file "
            "is cut off."
        ) from None
    sheet.positions = positions
    sheet.columns = [pa.concat_arrays(parts) for parts in zip(*chunks, strict=True)]
    return sheet


def _data_rows(
    sheet: Sheet, reader: Any, above: int, positions: MutableSequence[int]
) -> Iterator[list[str]]:
    width = len(sheet.titles)
    named_width = max(place for place, title in enumerate(sheet.titles, 1) if title)
    short_line = 0
    for row in reader:
        line = above + reader.line_num
        # A full row that starts with a digit needs none of the slower checks.
        if len(row) != width or not row[0][:1].isdigit():
            first = next((cell.strip() for cell in row if cell.strip(" \t-=_*:\xa0")), "")
            if not first or first.startswith(("# ", "```")) or row == sheet.titles:
                continue
            if first.rstrip(":").casefold() in ("total", "totals", "grand total", "sum"):
                sheet.dropped["total row"] += 1
                continue
            if any(cell.strip() for cell in row[width:]):
                raise HeldOutError(
                    f"{sheet.path}, line {line}: {len(row)} cells, but the header has {width}."
                )
            short_line = line if len(row) < named_width else 0
            row = (row + [""] * width)[:width]
        positions.append(line)
        yield row
    if sheet.ends_in_mid_line and short_line and short_line == above + reader.line_num:
        raise HeldOutError(f"{sheet.path}, line {short_line}: the file is cut off in mid-line.")


def _text_column(cells: Sequence[str]) -> pa.Array:
    return pa.array(cells, pa.large_string())


def _read_json(path: Path, text: str) -> Sheet:
    records = reply_records(str(path), text) if text.strip() else []
    titles = list(dict.fromkeys(title for record in records for title in record))
    columns = [
        _text_column(["" if (cell := row.get(title)) is None else str(cell) for row in records])
        for title in titles
    ]
    return Sheet(path, titles, columns, range(1, len(records) + 1), unit="record")


def reply_records(origin: str, text: str) -> list[dict[str, Any]]:
    """The records of an aggregation reply, bare or wrapped in `body`, or of a plain JSON list."""
    try:
        reply = json.loads(text)
        if isinstance(reply, dict) and "body" in reply:
            reply = json.loads(reply["body"]) if isinstance(reply["body"], str) else reply["body"]
    except (ValueError, RecursionError) as error:
        raise HeldOutError(f"{origin}: not valid JSON, or cut off: {error}.") from None
    if isinstance(reply, dict):
        reply = {column_key(key): value for key, value in reply.items()}
        if "result" not in reply or reply.get("error"):
            said = reply.get("error") or reply.get("msg") or reply.get("detail") or "no result"
            raise HeldOutError(f"{origin}: holds an error, not data: {str(said)[:200]!r}.")
        reply = reply["result"]
    if not isinstance(reply, list) or not all(isinstance(record, dict) for record in reply):
        raise HeldOutError(f"{origin}: expected a list of records, one a day.")
    return reply


def _read_parquet(path: Path, header_only: bool) -> Sheet:
    import pyarrow.parquet as pq

    check_size([path])
    try:
        file = pq.ParquetFile(path)
        if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
            raise HeldOutError(f"{path}: past the limit of {MAX_PARQUET_CELLS:,} cells.")
        titles = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
        if header_only:
            return Sheet(path, titles)
        columns = [
            column.cast(pa.large_string()).fill_null("").combine_chunks()
            for column in file.read(titles).columns
        ]
    except pa.ArrowException as error:
        raise HeldOutError(f"{path}: not a readable Parquet table: {error}") from None
    return Sheet(path, titles, columns, range(1, file.metadata.num_rows + 1), unit="row")
