"""Tables as Markdown, which JupyterLab and Quarto both show, each with a CSV of what it shows."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import pandas as pd

from heldout.countries import countries, country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.report import text

Number = Estimate | float | None
# A sign before a number, at the start of a phrase such as "+3.1 points".
_OPENING_SIGN = re.compile(r"^[+-](?=\d[\d.,]*%?(?: [\w(]|$))")


@dataclass(frozen=True)
class Cell:
    """Markup that is shown as it is, and what the CSV holds for it.

    Each of the `parts`, such as an interval's ends, gets a column of its own there.
    """

    shown: str
    value: Any
    kind: str | None = None
    unit: str = ""
    parts: Mapping[str, Any] = field(default_factory=dict)


def _as_shown(number: str) -> float | int | None:
    """Reading back what the page shows is what keeps a CSV from rounding in another way."""
    digits = number.replace(text.MINUS, "-").replace(",", "").removesuffix("%")
    return None if number == text.UNDEFINED else float(digits) if "." in digits else int(digits)


def ranged(
    form: Callable[[Any], str], value: Number, ends: Sequence[float] = (), unit: str = ""
) -> Cell:
    """A number as `form` writes it, above its interval where it has one."""
    main = form(value)
    spelt = [form(end) for end in (value.interval if isinstance(value, Estimate) else ends)]
    if not spelt or text.UNDEFINED in (main, *spelt):
        return Cell(main, _as_shown(main), unit=unit)
    low, high = spelt
    # A dash between signed numbers would read as a minus.
    span = f"{low}\u2013{high}" if low[0].isdigit() and high[0].isdigit() else f"{low} to {high}"
    parts = {"low": _as_shown(low), "high": _as_shown(high)}
    return Cell(f'{main} <span class="interval">{span}</span>', _as_shown(main), None, unit, parts)


def noted(cell: Cell, note: str, **parts: Any) -> Cell:
    shown = f'{cell.shown} <span class="remark">{note}</span>'
    return replace(cell, shown=shown, parts={**cell.parts, **parts})


def score(value: Number, ends: Sequence[float] = ()) -> Cell:
    """F1, AUC or the like, given from 0 to 1 and shown out of 100."""
    return ranged(text.score, value, ends)


def percent(share: Number, digits: int = 0) -> Cell:
    return ranged(partial(text.percent, digits=digits), share, unit="%")


def count(value: Number, signed: bool = False) -> Cell:
    return ranged(partial(text.count, signed=signed), value)


def gain(difference: Number) -> Cell:
    """A paired difference, given from 0 to 1 and shown in points."""
    cell = ranged(text.points, difference, unit="points")
    if isinstance(difference, Estimate) and cell.parts and not difference.sign:
        return noted(cell, "inconclusive", reading="inconclusive")
    return cell


def published(value: Cell | float | str | None, digits: int = 3) -> Cell:
    cell = as_cell(value, digits)
    return replace(cell, shown=cell.shown and text.published(cell.shown), kind="published")


def country(code: str) -> Cell:
    """A country's name, linked to its page. Quarto makes the address relative."""
    name = country_name(code)
    link = f'<a href="/countries/{code}.html">{text.escape(name)}</a>'
    return Cell(link if code in countries() else text.escape(name), name)


def as_cell(value: Any, digits: int) -> Cell:
    match value:
        case Cell():
            return value
        case _ if pd.api.types.is_bool(value):
            return as_cell("yes" if value else "no", digits)
        case Integral():
            return count(int(value))
        case Estimate() | Real():
            return ranged(partial(text.number, digits=digits), value)  # type: ignore[arg-type]
    return Cell("", None) if value is None else Cell(text.escape(value), str(value))


def _cells(table: pd.DataFrame, digits: int) -> list[tuple[str, list[Cell]]]:
    """Each column's title and cells. A named index comes first; "country" holds codes."""
    if table.index.name == "country":
        table = table.sort_index(key=lambda codes: codes.map(country_name))
        titles = [("Country", [country(code) for code in table.index])]
    else:
        titles = [(table.index.name, table.index)] if table.index.name else []
    return [
        (str(title), [as_cell(value, digits) for value in column])
        for title, column in [*titles, *table.items()]
    ]


def _unsigned(value: Any) -> Any:
    """So that a spreadsheet does not take "+3.1 points" for a formula."""
    if not isinstance(value, str):
        return value
    return _OPENING_SIGN.sub(lambda sign: text.MINUS * (sign[0] == "-"), value)


def _plain(columns: Sequence[tuple[str, list[Cell]]]) -> pd.DataFrame:
    """Values without markup. A unit or kind that a whole column shares joins its title."""
    titles, values = [], []
    for title, cells in columns:
        filled = [cell for cell in cells if cell.value is not None]
        extras = {part: [cell.parts.get(part) for cell in cells] for c in cells for part in c.parts}
        for trait in ("unit", "kind"):
            found = {getattr(cell, trait) for cell in filled}
            if len(found) > 1:
                extras[trait] = [getattr(cell, trait) or None for cell in cells]
            elif (shared := next(iter(found), None)) and shared not in title.lower():
                title = f"{title} ({shared})"
        titles += [title, *(f"{title}, {part}" for part in extras)]
        values += [[_unsigned(cell.value) for cell in cells], *extras.values()]
    return pd.DataFrame(zip(*values, strict=True), columns=titles, dtype=object)


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so it gets an apostrophe."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{cell}" if risky else cell

    def made_safe(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column):
            return column
        return pd.Series([inert(cell) for cell in column], column.index, dtype=object)

    safe = table.rename(columns=inert).apply(made_safe)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def csv_link(table: pd.DataFrame, name: str, role: str = "csv") -> str:
    address = "data:text/csv;base64," + base64.b64encode(to_csv(table).encode("utf-8-sig")).decode()
    return f'<a class="{role}" download="{name}.csv" href="{address}">Download CSV</a>'


def _pipe_table(columns: Sequence[tuple[str, list[Cell]]]) -> str:
    is_text = [any(isinstance(cell.value, str) for cell in cells) for _, cells in columns]
    lines = [
        [text.escape(title) for title, _ in columns],
        [":--" if words else "--:" for words in is_text],
        *zip(*([cell.shown for cell in cells] for _, cells in columns), strict=True),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def rows_of(rows: dict[Any, dict[str, Any]], title: str) -> pd.DataFrame:
    """A table from a mapping of row titles to rows, which keeps whole numbers whole."""
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=title), dtype=object)


def table_output(
    table: pd.DataFrame, label: str, caption: str, kinds: Sequence[str], digits: int = 2
) -> tuple[str, pd.DataFrame]:
    """The table as it stands in a page, and its plain values."""
    columns = _cells(table, digits)
    marked = [cell.kind for _, cells in columns for cell in cells if cell.kind]
    values = _plain(columns)
    link = csv_link(values.assign(**{"Kind of data": kinds[0]}), label)
    badges = text.badges([*kinds, *marked])
    markdown = f"{_pipe_table(columns)}\n\n: {caption} {badges} {{#tbl-{label}}}\n\n{link}"
    return markdown, values
