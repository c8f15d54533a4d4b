"""Any table as named columns of text that remember where each row came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from heldout.errors import HeldOutError

# Stands for the path of data that is given in memory.
FRAME = "DataFrame"


@lru_cache(maxsize=1000)
def column_key(title: str) -> str:
    """Equal for "Anomaly Count", "anomalyCount" and "anomaly_count"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).casefold())


@dataclass(frozen=True)
class Column:
    """Each distinct cell once, so that ten million rows take a byte or two each."""

    cells: pa.Array
    codes: NDArray[np.unsignedinteger]  # each row's place in `cells`

    @classmethod
    def of(cls, values: pa.ChunkedArray) -> Self:
        if not pa.types.is_dictionary(values.type) or values.null_count:
            values = values.cast(pa.large_string()).fill_null("").dictionary_encode()
        encoded = values.combine_chunks()
        cells = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string()))
        return cls(cells, encoded.indices.to_numpy().astype(np.min_scalar_type(len(cells))))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        whole = cls.of(pa.chunked_array([part.cells for part in parts]))
        places = np.split(whole.codes, np.cumsum([len(part.cells) for part in parts[:-1]]))
        codes = [place.take(part.codes) for place, part in zip(places, parts, strict=True)]
        return cls(whole.cells, np.concatenate(codes))

    def only(self, rows: NDArray[np.bool_]) -> Self:
        codes, used = pd.factorize(self.codes[rows])
        return type(self)(self.cells.take(used), codes.astype(self.codes.dtype))

    def matches(self, pattern: str) -> NDArray[np.bool_]:
        """For each distinct cell."""
        found = pc.match_substring_regex(self.cells, pattern, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)


@dataclass
class Sheet:
    path: Path
    titles: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    # Where a row is in its file. Finding a line reads the file again, so only errors ask.
    place: Callable[[int], str] = field(default=lambda row: f"row {row + 1}")
    separator: str = ","
    ends_in_mid_line: bool = False
    dropped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, path: Path, table: pa.Table | pd.DataFrame) -> Self:
        try:
            if isinstance(table, pd.DataFrame):
                mixed = [c.astype("str") if c.dtype == object else c for _, c in table.items()]
                table = pa.table(list(map(pa.array, mixed)), list(map(str, table.columns)))
            columns = list(map(Column.of, table.columns)) if len(table) else []
        except pa.ArrowException as error:
            raise HeldOutError(f"{path}: a column holds no text or numbers: {error}") from None
        return cls(path, [title.strip() for title in table.column_names], columns)

    def __len__(self) -> int:
        return len(self.columns[0].codes) if self.columns else 0

    def __getitem__(self, title: str) -> Column:
        return self.columns[self.titles.index(title)]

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

    def refuse(self, row: int, reason: str) -> NoReturn:
        if self.ends_in_mid_line and row == len(self) - 1:
            reason += ", so the file may be cut off"
        raise HeldOutError(f"{self.path}, {self.place(row)}: {reason}.")

    def cast(self, title: str, kind: str, missing: Collection[str] = ()) -> NDArray[Any] | None:
        """The distinct cells as Arrow reads them, or None where one is spelled some other way."""
        cells = self[title].cells
        if missing:
            cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(missing)), None, cells)
        with suppress(pa.ArrowInvalid):
            return cells.cast(kind).to_numpy(zero_copy_only=False)
        return None

    def read(self, title: str, read: Callable[[str], Any], dtype: Any = object) -> NDArray[Any]:
        """The distinct cells, each read once. A ValueError is reported with its file and line."""
        values: list[Any] = []
        try:
            for cell in self[title].cells.to_pylist():
                values.append(read(cell))
        except (ValueError, OverflowError) as error:
            self.refuse(int(np.argmax(self[title].codes == len(values))), f"in {title}, {error}")
        return np.array(values, dtype=dtype)

    def parse(self, title: str, read: Callable[[str], Any], dtype: Any = object) -> NDArray[Any]:
        """One value for each row."""
        return self.read(title, read, dtype)[self[title].codes]


def locate_row(places: Sequence[tuple[Path, int, Callable[[int], str]]], row: int) -> str:
    """Where a row of several files, laid end to end, is. Each is a path, a length and a `place`."""
    for path, length, place in places:
        if row < length:
            return f"{path}, {place(row)}"
        row -= length
    raise IndexError(row)
