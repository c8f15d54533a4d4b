"""`heldout alerts`: the days on which something changed, without labels."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from heldout.countries import country_code
from heldout.errors import HeldOutError
from heldout.events.alarms import YEAR, Alarms
from heldout.events.detector import Detector
from heldout.events.signals import KNOWN_DAYS, USUAL_DAYS, WORLD, Signal, signals
from heldout.sources.inputs import Inputs

# The thresholds that spend each budget on the two signals of ooni-2022. A test keeps them true.
BUDGETS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 12)
THRESHOLDS = {
    "tor": (7.88, 5.21, 4.12, 3.39, 2.79, 2.24, 1.66, 1.24),
    "ooni": (10.11, 8.04, 6.52, 5.19, 4.34, 3.47, 2.64, 2.09),
}
# With this many alarms to spend, a file is large enough to be held to the budget.
_ENOUGH_ALARMS = 30


def alerts(
    inputs: Inputs,
    per_year: float = 1,
    countries: Sequence[str] = (),
    since: datetime | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Alarms in order of date, and notes for the user. All countries serve as the comparison."""
    if not BUDGETS[0] <= per_year <= BUDGETS[-1]:
        raise HeldOutError(f"--per-year must lie between {BUDGETS[0]} and {BUDGETS[-1]}.")
    try:
        countries = [country_code(name) for name in countries]
    except ValueError as error:
        raise HeldOutError(f"--country: {error}.") from None
    # Today's counts are still coming in, and would look like a fall.
    watched = signals(inputs.before(pd.Timestamp(datetime.now(UTC).date())))
    if not watched:
        raise HeldOutError(
            "Alarms need daily counts of OONI tests or Tor users, from before today."
        )
    if not any(signal.monitored.any() for signal in watched.values()):
        raise HeldOutError(" ".join(map(_why_unmonitored, watched.values())))
    found = []
    notes = inputs.doubts + [reason for reason in inputs.dropped if "passed over" in reason]
    for signal in watched.values():
        reading = Detector().read(signal)
        alarms, years = Alarms(reading.scores, signal.monitored), signal.monitored.sum() / YEAR
        threshold = threshold_for(signal, per_year)
        if per_year * years >= _ENOUGH_ALARMS:
            threshold = max(threshold, alarms.threshold(per_year * years))
        wanted = signal.grid.countries.isin(countries or signal.grid.countries)[:, None]
        wanted = wanted & (signal.dates >= (since or signal.dates[0]))
        found.append(reading.describe(alarms.at(threshold) & wanted))
        notes += _notes(signal, countries, len(found[-1]), threshold)
    rows = pd.concat(found).sort_values(["date", "country"], ignore_index=True)
    return rows.assign(
        date=rows["date"].dt.strftime("%Y-%m-%d"), score=rows["score"].round(1)
    ), notes


def threshold_for(signal: Signal, per_year: float) -> float:
    """Fixed beforehand: a quantile of a file's own scores would force alarms on a calm one."""
    known = THRESHOLDS.get(signal.name, THRESHOLDS["ooni"])
    return float(np.interp(np.log(per_year), np.log(BUDGETS), known))


def _why_unmonitored(signal: Signal) -> str:
    if signal.grid.days <= KNOWN_DAYS:
        return (
            f"Too little history: a day is judged against at least {KNOWN_DAYS} earlier ones. "
            f"Give {USUAL_DAYS} days or more."
        )
    return f"No country has the {signal.least} {signal.unit} a day that it takes to be monitored."


def _notes(
    signal: Signal, countries: Sequence[str], alarms: int, threshold: float
) -> Iterator[str]:
    if not signal.monitored.any():
        yield _why_unmonitored(signal)
        return
    monitored = signal.grid.countries[signal.monitored.any(axis=1)]
    shown = monitored.intersection(countries) if countries else monitored
    yield (
        f"{signal.title}, {signal.dates[0]:%Y-%m-%d} to {signal.dates[-1]:%Y-%m-%d}. Countries "
        f"monitored: {len(shown)}. Alarms: {alarms}, at a score of {threshold:.1f} or more."
    )
    if missing := sorted(set(countries) - set(monitored)):
        yield f"Not monitored, with under {signal.least} {signal.unit} a day: {', '.join(missing)}."
    if signal.grid.days < USUAL_DAYS:
        yield (
            f"Little history: {signal.grid.days} days say little of a country's noise, so expect "
            "more alarms than the budget. Twelve weeks are best."
        )
    if len(monitored) < WORLD:
        yield (
            f"With fewer than {WORLD} countries, a worldwide move or a gap in the data looks like "
            "a local one. Give all countries, and choose with --country."
        )
