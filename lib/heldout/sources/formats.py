"""A CSV, JSON or Parquet file as a sheet."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq

from heldout.errors import HeldOutError
from heldout.sources.delimited import read_csv
from heldout.sources.sheets import Sheet, column_key
from heldout.sources.storage import (
    JSON_MEMORY,
    MAX_JSON_BYTES,
    check_memory,
    decode,
    opened,
    plain_name,
    unpacked_size,
)

MAX_PARQUET_CELLS = 200_000_000
_BYTES_A_PARQUET_CELL = 40
WORKBOOKS = (".xlsx", ".xls", ".ods")


class NotAReply(HeldOutError):
    """JSON that is neither OONI's data nor one of its errors."""


def read_head(path: Path) -> str:
    with opened(path) as file:
        return decode(file.read(1000))


def read_sheet(path: Path, header_only: bool = False) -> Sheet:
    suffix = plain_name(path).suffix.lower()
    if suffix in WORKBOOKS:
        raise HeldOutError(f"{path}: workbooks are not read. Save the sheet as CSV.")
    if suffix == ".parquet":
        return _read_parquet(path, header_only)
    if suffix == ".json" or re.match(r'\s*(\{\s*"|\[\s*\{)', read_head(path)):
        return _read_json(path)
    return read_csv(path, header_only)


def _read_json(path: Path) -> Sheet:
    size = unpacked_size(path)
    if size > MAX_JSON_BYTES:
        limit = f"{MAX_JSON_BYTES // 2**20} MiB"
        raise HeldOutError(f"{path} is past the limit of {limit} for one JSON file. Use CSV.")
    check_memory(str(path), size * JSON_MEMORY)
    with opened(path) as file:
        text = decode(file.read())
    records = reply_records(str(path), text) if text.strip() else []
    sheet = Sheet.of(path, pd.DataFrame(records))
    sheet.place = lambda row: f"record {row + 1}"
    return sheet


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
        said = reply.get("error") or (
            "result" not in reply and (reply.get("msg") or reply.get("detail"))
        )
        if said:
            raise HeldOutError(f"{origin}: holds an error, not data: {str(said)[:200]!r}.")
        reply = reply.get("result")
    if not isinstance(reply, list) or not all(isinstance(record, dict) for record in reply):
        raise NotAReply(f"{origin}: expected a list of records, one a day.")
    return reply


def _read_parquet(path: Path, header_only: bool) -> Sheet:
    try:
        file = pq.ParquetFile(path)
        titles = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
        if header_only:
            return Sheet(path, titles)
        cells = file.metadata.num_rows * file.metadata.num_columns
        if cells > MAX_PARQUET_CELLS:
            raise HeldOutError(f"{path}: past the limit of {MAX_PARQUET_CELLS:,} cells.")
        check_memory(str(path), cells * _BYTES_A_PARQUET_CELL)
        return Sheet.of(path, file.read(titles))
    except (pa.ArrowException, OSError) as error:
        raise HeldOutError(f"{path}: not a readable Parquet table: {error}") from None
