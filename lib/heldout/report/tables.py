"""Tables as Markdown, which JupyterLab and Quarto both show, each with a CSV download."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import pandas as pd

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.report import text


@dataclass(frozen=True)
class Cell:
    """Markup that is shown as it is, and the value behind it."""

    shown: str
    value: Any
    kind: str | None = None


def interval_note(low: str, high: str, note: str = "") -> str:
    # A dash between signed numbers would read as a minus.
    span = f"{low}\u2013{high}" if low[0].isdigit() and high[0].isdigit() else f"{low} to {high}"
    return f' <span class="interval"><span class="ends">{span}</span>{note}</span>'


def gain(difference: Estimate) -> Cell:
    """A paired difference, shown in points."""
    if math.isnan(difference.value):
        return Cell(text.UNDEFINED, difference)
    note = "" if difference.sign else ", inconclusive"
    low, high = map(text.points, difference.interval)
    return Cell(text.points(difference.value) + interval_note(low, high, note), difference)


def published(value: float | str | None, digits: int = 3) -> Cell:
    return Cell("" if value is None else text.published(value, digits), value, "published")


def shown(value: Any, digits: int) -> str:
    match value:
        case Cell():
            return value.shown
        case Estimate() if not math.isnan(value.value):
            low, high = (text.number(end, digits) for end in value.interval)
            return text.number(value, digits) + interval_note(low, high)
        case _ if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        case Integral():
            return text.number(int(value), 0)
        case Estimate():
            return text.UNDEFINED
        case Real():
            return text.number(float(value), digits)
    return "" if value is None else text.escape(value)


def with_row_titles(table: pd.DataFrame) -> pd.DataFrame:
    """The index as a first column. One named "country" holds codes, and becomes names."""
    if table.index.name == "country":
        table = table.rename(index=country_name).rename_axis("Country").sort_index()
    return table.reset_index() if table.index.name else table


def plain(table: pd.DataFrame) -> pd.DataFrame:
    """Values without markup, an interval's ends in columns of their own."""
    columns = {}
    for title, column in table.items():
        values = [cell.value if isinstance(cell, Cell) else cell for cell in column]
        is_published = all(isinstance(cell, Cell) and cell.kind for cell in column) and len(column)
        title = f"{title} (published)" if is_published and "ublished" not in title else title
        columns[title] = [v.value if isinstance(v, Estimate) else v for v in values]
        if any(isinstance(value, Estimate) for value in values):
            ends = [v.interval if isinstance(v, Estimate) else (None, None) for v in values]
            columns[f"{title}, low"], columns[f"{title}, high"] = map(list, zip(*ends, strict=True))
    rounded = pd.DataFrame(columns, dtype=object)
    return rounded.map(lambda v: round(v, 4) + 0.0 if isinstance(v, float) else v)


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so it gets an apostrophe."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{cell}" if risky else cell

    safe = table.rename(columns=inert).apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert)
    )
    return str(safe.to_csv(index=False, lineterminator="\n"))


def pipe_table(table: pd.DataFrame, digits: int = 2) -> str:
    def is_numeric(column: pd.Series) -> bool:
        values = [cell.value if isinstance(cell, Cell) else cell for cell in column]
        return not any(isinstance(v, str) or pd.api.types.is_bool(v) for v in values)

    lines = [
        [text.escape(title) for title in table],
        ["--:" if is_numeric(column) else ":--" for _, column in table.items()],
        *([shown(cell, digits) for cell in row] for row in table.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def download_link(table: pd.DataFrame, name: str) -> str:
    content = base64.b64encode(to_csv(table).encode("utf-8-sig")).decode()
    return (
        f'<a class="csv" download="{name}.csv" href="data:text/csv;base64,{content}">'
        "Download CSV</a>"
    )


def rows_of(rows: dict[Any, dict[str, Any]], title: str) -> pd.DataFrame:
    """A table from a mapping of row titles to rows, which keeps whole numbers whole."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=title), dtype=object)


def table_output(
    table: pd.DataFrame, label: str, caption: str, kinds: Sequence[str], digits: int = 2
) -> tuple[str, pd.DataFrame]:
    """The table as it stands in a page, and its plain values."""
    table = with_row_titles(table)
    cells = [cell for cell in table.to_numpy().flat if isinstance(cell, Cell)]
    badges = text.badges([*kinds, *(cell.kind for cell in cells if cell.kind)])
    values = plain(table)
    link = download_link(values.assign(**{"Kind of data": kinds[0]}), label)
    return f"{pipe_table(table, digits)}\n\n: {caption} {badges} {{#tbl-{label}}}\n\n{link}", values
