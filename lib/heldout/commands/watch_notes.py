"""What was not watched, and why, so that a list without alarms never passes for "all is well"."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from heldout.events.detector import LEAST_TESTS
from heldout.events.levels import KNOWN_DAYS, USUAL_DAYS, WORLD
from heldout.events.signals import ENDED, GAP, Signal, unwatched_columns
from heldout.sources.inputs import Inputs

# Tor publishes a day late, and at no fixed hour.
_DAYS_BEHIND = 3
_LEFT_OUT = ("unknown country", "no category", "dated", "excluded", "file of an excluded")


def input_notes(inputs: Inputs) -> list[str]:
    notes = inputs.doubts + [reason for reason in inputs.dropped if "passed over" in reason]
    notes += [f"Not watched: {reason}" for reason in inputs.unread]
    columns: dict[str, list[str]] = {}
    for table in (inputs.table, *inputs.tables.values()):
        for name, fault in ({} if table is None else unwatched_columns(table)).items():
            columns.setdefault(fault, []).append(name)
    for reason in inputs.dropped:
        if name := reason.partition("column without numbers: ")[2]:
            columns.setdefault("it holds no numbers", []).append(name)
    notes += [f"Not watched: {_listed(names)} ({why})." for why, names in columns.items() if why]
    notes += [
        f"Not watched: each {axis} on its own, since their tests are added up. To watch one, give "
        "an export of it alone."
        for axis in inputs.summed_over
    ]
    if left_out := [reason for reason in inputs.dropped if reason.startswith(_LEFT_OUT)]:
        codes = [reason[17:-1] for reason in left_out if reason.startswith(_LEFT_OUT[0])]
        others = [reason for reason in left_out if not reason.startswith(_LEFT_OUT[0])]
        kinds = [f"no known country ({_listed(codes)})"] * bool(codes) + others
        notes.append(f"Rows left out: {'; '.join(kinds)}.")
    return notes


def why_unwatched(signal: Signal) -> str:
    if signal.grid.days <= KNOWN_DAYS:
        reason = (
            f"Too little history: a day is judged against at least {KNOWN_DAYS} earlier ones. "
            f"Give {USUAL_DAYS} days or more."
        )
    elif np.isnan(signal.usual).all():
        reason = f"No {USUAL_DAYS} days in a row hold {KNOWN_DAYS} with data. Give daily counts."
    else:
        reason = f"No country has the {signal.least} {signal.unit} a day that it takes."
    return f"Not watched: {signal.title}. {reason}"


def signal_notes(
    signal: Signal,
    episodes: pd.DataFrame,
    threshold: float,
    countries: Sequence[str],
    since: datetime | None,
) -> Iterator[str]:
    """`episodes` are those of the chosen countries, whenever they began."""
    first, last = signal.dates[[0, -1]]
    if not signal.monitored.any():
        yield why_unwatched(signal)
        return
    if since and since > last:
        yield f"{signal.title}: the data ends on {last:%Y-%m-%d}, before {since:%Y-%m-%d}."
        return
    shown = signal.dates >= (since or first)
    monitored = signal.grid.countries[signal.monitored[:, shown].any(axis=1)]
    earlier = episodes["date"] < (since or first)
    yield (
        f"{signal.title}, {first:%Y-%m-%d} to {last:%Y-%m-%d}. Countries monitored: "
        f"{len(monitored.intersection(countries) if countries else monitored)}. Alarms: "
        f"{(~earlier).sum()}, at a score of {threshold:.1f} or more."
    )
    if len(lasting := episodes[earlier & (episodes["end"] >= (since or first))]):
        began = lasting["country"] + lasting["date"].dt.strftime(" (from %Y-%m-%d)")
        yield f"Earlier episodes last into these days: {_listed(began)}."
    if (gaps := signal.gaps & shown).any():
        yield (
            f"Most countries have no data on {_spans(signal.dates[gaps])}. That is taken as a gap "
            "in the data, so a blackout there raises no alarm."
        )
    yield from _unmonitored(signal, countries or list(signal.grid.countries))
    if rare := [
        name
        for name, (_, tested) in (signal.shares | signal.minor_shares).items()
        if tested.any() and not (tested[signal.monitored] >= LEAST_TESTS).any()
    ]:
        yield f"Not watched: {_listed(rare)} (under {LEAST_TESTS} tests a day where monitored)."
    if (behind := (pd.Timestamp(datetime.now(UTC).date()) - last).days) > _DAYS_BEHIND:
        yield f"The data is {behind:,} days old, and says nothing of the days since."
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


def _unmonitored(signal: Signal, countries: Sequence[str]) -> Iterator[str]:
    """As of the last day, which is the one that a daily reader asks about."""
    by_reason: dict[str, list[str]] = {}
    for code in countries:
        by_reason.setdefault(signal.why_unmonitored(code, signal.dates[-1]), []).append(code)
    for reason, codes in by_reason.items():
        if reason == ENDED:
            ends = [f"{code} on {pd.Timestamp(signal.ends[code]):%Y-%m-%d}" for code in codes]
            whose = (
                "1 country's file ends" if len(codes) == 1 else f"{len(codes)} countries' files end"
            )
            yield f"{whose} early, so a blackout since then cannot be seen: {_listed(ends)}."
        elif reason not in ("", GAP):
            yield f"Not monitored on the last day ({reason}): {_listed(codes)}."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _spans(days: pd.DatetimeIndex) -> str:
    runs = days.to_series().groupby((days.to_series().diff().dt.days != 1).cumsum())
    ends = runs.agg(["first", "last"]).map(lambda day: f"{day:%Y-%m-%d}").to_numpy()
    return _listed(" to ".join(dict.fromkeys(pair)) for pair in ends)
