"""`heldout alerts`: the days on which something changed, without labels."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from heldout.commands.watch_notes import input_notes, signal_notes, why_unwatched
from heldout.countries import country_code
from heldout.errors import HeldOutError
from heldout.events.budgets import BUDGETS, STRONG_BUDGET, threshold_for
from heldout.events.detector import Detector, Reading
from heldout.events.signals import Signal, signals
from heldout.sources.inputs import Inputs

COLUMNS = ["country", "date", "score", "reason", "signal", "end", "ongoing"]
COLUMNS += ["peak_date", "peak_score", "strength", "also"]
NEAR_DAYS = 2


def alerts(
    inputs: Inputs,
    per_year: float = 1,
    countries: Sequence[str] = (),
    since: datetime | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Alarms in order of date, and notes for the user. All countries serve as the comparison."""
    countries = [code_of(name, "--country") for name in countries]
    watched = watched_signals(inputs, per_year)
    last = max(signal.dates[-1] for signal in watched if signal.monitored.any())
    if since and since > last:
        raise HeldOutError(
            f"The data ends on {last:%Y-%m-%d}, before --since {since:%Y-%m-%d}. Nothing is known "
            "of those days."
        )
    readings = [Detector().read(signal) for signal in watched]
    found, notes = [], input_notes(inputs)
    for reading in readings:
        rows = graded_episodes(reading, per_year)
        rows = rows[rows["country"].isin(countries)] if countries else rows
        others = [other for other in readings if other is not reading]
        rows = rows.assign(also=[_moved_too(others, per_year, *key) for key in _keys(rows)])
        threshold = threshold_for(reading.signal, per_year)
        notes += signal_notes(reading.signal, rows, threshold, countries, since)
        found.append(rows[rows["date"] >= since] if since else rows)
    rows = pd.concat(found).sort_values(["date", "country", "signal"], ignore_index=True)
    days = {name: rows[name].dt.strftime("%Y-%m-%d") for name in ("date", "end", "peak_date")}
    return rows.assign(**days).round(1)[COLUMNS], notes


def code_of(name: str, option: str) -> str:
    try:
        return country_code(name)
    except ValueError as error:
        raise HeldOutError(f"{option}: {error}.") from None


def watched_signals(inputs: Inputs, per_year: float) -> list[Signal]:
    """Some country is monitored in at least one of them."""
    if not BUDGETS[0] <= per_year <= BUDGETS[-1]:
        raise HeldOutError(f"--per-year must lie between {BUDGETS[0]} and {BUDGETS[-1]}.")
    # Today's counts are still coming in, and would look like a fall.
    watched = list(signals(inputs.before(pd.Timestamp(datetime.now(UTC).date()))).values())
    if not any(signal.monitored.any() for signal in watched):
        reasons = [*map(why_unwatched, watched), *input_notes(inputs)]
        need = ["Alarms need daily counts by country, from before today."] * (not watched)
        raise HeldOutError(" ".join(need + reasons))
    return watched


def graded_episodes(reading: Reading, per_year: float) -> pd.DataFrame:
    signal = reading.signal
    rows = reading.episodes(threshold_for(signal, per_year))
    is_strong = rows["score"] >= threshold_for(signal, STRONG_BUDGET)
    return rows.assign(signal=signal.name, strength=np.where(is_strong, "strong", "weak"))


def _keys(rows: pd.DataFrame) -> list[tuple[str, pd.Timestamp]]:
    return list(zip(rows["country"], rows["date"], strict=True))


def _moved_too(others: Sequence[Reading], per_year: float, code: str, day: pd.Timestamp) -> str:
    def moved(reading: Reading) -> bool:
        grid = reading.signal.grid
        if code not in grid.countries:
            return False
        place = (day - grid.first_day).days
        near = slice(max(place - NEAR_DAYS, 0), max(place + NEAR_DAYS + 1, 0))
        scores = reading.scores[grid.countries.get_loc(code), near]
        return bool((scores >= threshold_for(reading.signal, per_year)).any())

    return "; ".join(reading.signal.name for reading in others if moved(reading))
