"""A plotly axis, worked out without plotly.js: its range, its ticks, and where a value falls."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from heldout.report.text import MINUS

# What a 390 px screen leaves for a plot, and the width of a letter in it. Ticks are chosen to fit.
PHONE_WIDTH = 300
LETTER = 7.4
_EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)
_MOST_TICKS = 6
Tick = tuple[Any, str]


class Undrawable(Exception):
    """The figure uses a part of plotly that only plotly.js can draw."""


def plain_number(value: float) -> str:
    return f"{round(value, 10) + 0.0:,.10g}".replace("-", MINUS)


def log_ticks(low: float, high: float) -> list[float]:
    """Round numbers between two positive values, as many as a phone has room for."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for leads in ((1, 2, 5), (1, 3), (1,)):
        round_numbers = (float(f"{lead}e{power}") for power in powers for lead in leads)
        ticks = [tick for tick in round_numbers if low <= tick <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks if len(ticks) > 1 else _linear_ticks(low, high)


def _linear_ticks(low: float, high: float) -> list[float]:
    if low == high:
        return [low]
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if (high - low) / (n * power) <= _MOST_TICKS)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _date_ticks(low: float, high: float) -> list[Tick]:
    first, last = (_EPOCH + days * _DAY for days in (low, high))
    if high - low < 100:
        step = next(n for n in (1, 2, 7, 14, 28) if (high - low) / n <= 4)
        days = (_EPOCH + n * _DAY for n in range(math.ceil(low), math.floor(high) + 1, step))
        return [(day.isoformat(), f"{day.day} {day:%b}") for day in days]
    months = (high - low) / 30.5
    step = next((n for n in (1, 2, 3, 6, 12) if months / n <= 4.5), 12 * math.ceil(months / 54))
    starts = (
        datetime(month // 12, month % 12 + 1, 1)
        for month in range(first.year * 12, last.year * 12 + 12)
        if month % step == 0
    )
    return [(day.isoformat(), f"{day:%b %Y}" if step < 12 else f"{day:%Y}") for day in starts]


class Axis:
    """`values` are all that the axis must have room for."""

    def __init__(self, layout: Mapping[str, Any], values: Iterable[Any]) -> None:
        self.layout = layout
        values = [value for value in values if value is not None]
        guess = "date" if any(isinstance(value, str) for value in values) else "linear"
        self.type = layout.get("type", guess)
        if self.type not in ("linear", "log", "date"):
            raise Undrawable(f"a {self.type} axis")
        self.low, self.high = self._range([n for n in map(self.number, values) if n is not None])

    def number(self, value: Any) -> float | None:
        """A value in units that are evenly spaced along the axis."""
        if value is None or (self.type == "log" and isinstance(value, int | float) and value <= 0):
            return None
        try:
            if self.type == "date":
                return (datetime.fromisoformat(value) - _EPOCH) / _DAY
            return math.log10(value) if self.type == "log" else value + 0.0
        except TypeError, ValueError:
            raise Undrawable(f"{value!r} on a {self.type} axis") from None

    def _range(self, numbers: list[float]) -> tuple[float, float]:
        if ends := self.layout.get("range"):
            # plotly takes a log axis's range in powers of ten.
            low, high = ends if self.type == "log" else map(self.number, ends)
            if low is None or high is None or low == high:
                raise Undrawable("a range with one end")
            return low, high
        if self.layout.get("rangemode") == "tozero" and self.type == "linear":
            numbers = [*numbers, 0]
        low, high = min(numbers, default=0), max(numbers, default=1)
        room = (high - low) * (0.01 if self.type == "date" else 0.05) or 1
        return low - room, high + room

    def share(self, value: Any) -> float | None:
        """How far along the axis a value lies: 0 at its start, and 1 at its end."""
        number = self.number(value)
        return None if number is None else (number - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's share and label."""
        if self.layout.get("visible") is False:
            return []
        placed = ((self.share(value), label) for value, label in self._ticks())
        return [(at, label) for at, label in placed if at is not None and -1e-9 <= at <= 1 + 1e-9]

    def labels(self) -> list[tuple[float, str]]:
        return self.ticks() if self.layout.get("showticklabels", True) else []

    def _ticks(self) -> Iterable[Tick]:
        low, high = sorted((self.low, self.high))
        values = self.layout.get("tickvals")
        if values is None:
            if self.type == "date":
                return _date_ticks(low, high)
            values = (
                log_ticks(10**low, 10**high) if self.type == "log" else _linear_ticks(low, high)
            )
        labels = self.layout.get("ticktext") or [
            value if self.type == "date" else plain_number(value) for value in values
        ]
        suffix = self.layout.get("ticksuffix", "")
        return [(value, f"{label}{suffix}") for value, label in zip(values, labels, strict=False)]
