"""What happened in each country, as the result stores it for the country pages and the endpoints.

Results are published, so they hold no daily series: only weekly means, and the days around an event
as shares of the usual level. Of a listed event they hold the country, the date and the kind.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from heldout.events.alarms import QUIET_DAYS
from heldout.events.detector import Reading, Series
from heldout.events.trial import KINDS, WINDOW, Tally, Trial
from heldout.panel.grid import Floats
from heldout.report.country_facts import AROUND_DAYS

Record = dict[str, Any]
# Where fewer tests than this get through as a rule, a share of that level is mostly noise.
_LEAST_OPEN = 0.1


def alarm_record(
    whole: Mapping[str, Trial],
    tests: Mapping[str, Trial],
    readings: Mapping[str, Reading],
    budget: float,
) -> Record:
    """`signals` has each signal's totals. The other parts are by country.

    `whole` holds each signal's trial over all its days, and `tests` the part of it that the
    chapter's totals count. The threshold is the test's.
    """
    record: Record = {"signals": {}, "countries": {}, "listed": {}, "unwatched": {}}
    for name, trial in whole.items():
        stories = _Stories(trial, tests.get(name), readings[name], budget)
        record["signals"][name] = stories.totals()
        for row, code in enumerate(trial.signal.grid.countries):
            if trial.signal.monitored[row].any():
                record["countries"].setdefault(code, {})[name] = stories.country(row)
            else:
                record["unwatched"].setdefault(code, {})[name] = stories.why_unwatched(code)
        for event in stories.ledger.itertuples():
            told = {part: getattr(event, part) for part in ("date", "kind", "outcome", "reason")}
            around = stories.around(event.row, event.day) if event.outcome != "merged" else None
            entry = {"signal": name} | told | {"around": around}
            record["listed"].setdefault(event.country, []).append(entry)
    return record


def _rounded(values: Any) -> list[float | None]:
    """Two figures, or a whole number, are all that a chart can show."""
    return [
        None
        if np.isnan(value)
        else round(value)
        if value >= 10
        else round(value, 2 + (value < 0.1))
        for value in map(float, values)
    ]


def _weekly(days: Floats) -> list[float | None]:
    return _rounded(pd.Series(days).groupby(np.arange(len(days)) // 7).mean())


def _counts(tally: Tally, trial: Trial, code: str | None = None) -> dict[str, int]:
    """Of one country, or of all."""
    rows = slice(None) if code is None else trial.signal.grid.countries.get_loc(code)
    events = tally.events if code is None else tally.events[tally.events["country"] == code]
    return {
        "events": len(events),
        "found": int(events["found"].sum()),
        "alarms": int(tally.raised[rows].sum()),
        "matched": int((tally.raised[rows] & trial.near_event[rows]).sum()),
    }


class _Stories:
    """One signal's part of the record."""

    def __init__(self, trial: Trial, test: Trial | None, reading: Reading, budget: float) -> None:
        self._trial, self._test, self._reading, self._budget = trial, test, reading, budget
        self._signal = trial.signal
        self._threshold = (test or trial).threshold(reading.scores, budget)
        self._tally = trial.at_setting(reading.scores, self._threshold)
        self._tested = test and test.at_setting(reading.scores, self._threshold)
        self._episodes = reading.episodes(self._threshold).round({"score": 1, "peak_score": 1})
        self.ledger = trial.ledger(reading.scores, self._threshold)

    def totals(self) -> Record:
        signal, trial, test = self._signal, self._trial, self._test
        first, last = signal.dates[[0, -1]]
        periods = trial.inputs.incident_periods
        assert periods is not None
        periods = periods[(periods["start"] <= last) & (periods["end"] >= first)]
        totals = {
            "title": signal.title,
            "unit": signal.unit,
            "source": {"tor": trial.inputs.users_kind, "ooni": "ooni"}.get(signal.name),
            "span": [first, last],
            "lists": [[max(a, first), min(b, last)] for a, b in periods.to_numpy(object)],
            "first": trial.dates[0],
            "last": trial.dates[-1],
            "threshold": round(self._threshold, 2),
            "budget": self._budget,
            "countries": len(trial.bootstrap.countries),
        } | _counts(self._tally, trial)
        if not (test and self._tested):
            return totals | {"test": None}
        period = {"first": test.dates[0], "last": test.dates[-1]}
        is_part = len(test.dates) < len(trial.dates)
        return totals | {"test": period | {"is_part": is_part} | _counts(self._tested, test)}

    def why_unwatched(self, code: str) -> str:
        """The reason that holds on most days."""
        spans = self._signal.unmonitored_spans(code)
        days = (spans["end"] - spans["start"]).dt.days + 1
        return str(days.groupby(spans["reason"]).sum().idxmax())

    def country(self, row: int) -> Record:
        signal, trial, code = self._signal, self._trial, self._signal.grid.countries[row]
        days, counts = signal.dates[signal.monitored[row]], _counts(self._tally, trial, code)
        assert trial.inputs.incidents is not None
        listed = trial.inputs.incidents[trial.inputs.incidents["country"] == code]
        local = ~listed["national"] & listed["start"].between(*signal.dates[[0, -1]])
        alarms = self._episodes[self._episodes["country"] == code].drop(columns="country")
        gaps = signal.unmonitored_spans(code).rename(columns={"start": "first", "end": "last"})
        weekly = {"first": signal.dates[0], "mean": _weekly(signal.count[row])}
        if share := self._most_changed(row, slice(None)):
            weekly |= {"blocked_of": share.name, "blocked": _weekly(share.value[row])}
        return {
            "first": days[0],
            "last": days[-1],
            "monitored_days": len(days),
            "unmonitored": gaps.to_dict("records"),
            "events": counts["events"],
            "found": counts["found"],
            "local_events": int(local.sum()),
            "test": self._test and self._tested and _counts(self._tested, self._test, code),
            "alarms": [
                alarm | self._against_the_list(row, alarm["date"], listed)
                for alarm in alarms.to_dict("records")
            ],
            "threshold": round(self._threshold, 2),
            "weekly": weekly,
        }

    def _most_changed(self, row: int, days: slice) -> Series | None:
        """The blocked share with the highest score on those days."""
        shares = [
            change
            for change in self._reading.changes
            if not change.series.is_count and np.isfinite(change.series.value[row, days]).any()
        ]
        highest = [np.nan_to_num(change.score[row, days]).max() for change in shares]
        return shares[int(np.argmax(highest))].series if shares else None

    def around(self, row: int, day: int) -> Record | None:
        """The days around an event's start, as shares of the level that was usual until then."""
        signal = self._signal
        if row < 0 or not signal.monitored[row, day]:
            return None
        first = max(day - AROUND_DAYS, 0)
        shown = slice(first, day + AROUND_DAYS + 1)
        name = signal.unit[:1].upper() + signal.unit[1:]
        shares = {name: signal.count[row, shown] / signal.usual[row, day]}
        if share := self._most_changed(row, slice(max(day + WINDOW[0], 0), day + WINDOW[-1] + 1)):
            is_open = 1 - share.value[row]
            if (usual := pd.Series(is_open[first:day]).dropna().median()) >= _LEAST_OPEN:
                shares[f"Unblocked share of {share.name}"] = is_open[shown] / usual
        return {
            "first": signal.dates[first],
            "shares": {name: _rounded(days) for name, days in shares.items()},
        }

    def _against_the_list(self, row: int, date: pd.Timestamp, listed: pd.DataFrame) -> Record:
        """Whether an alarm is `matched`, and the listed event that is `near` it, counted or not."""
        trial, day = self._trial, self._signal.dates.get_loc(date)
        if not trial.covered[day]:
            return {"matched": None, "near": None}
        matched = bool(trial.near_event[row, day])
        if matched:
            starts = trial.events.loc[trial.events["row"] == row, "start"]
            listed = listed[listed["national"] & listed["start"].isin(starts)]
        week = pd.Timedelta(days=QUIET_DAYS)
        near = listed[(listed["start"] <= date + week) & (listed["end"] >= date - week)]
        if near.empty:
            return {"matched": matched, "near": None}
        event = min(
            near.assign(late=(date - near["start"]).dt.days).itertuples(),
            key=lambda one: (one.late not in WINDOW, abs(one.late), not one.national, one.extent),
        )
        kind, reason = KINDS.get(event.extent, "not stated"), self._why_no_match(event)
        told = {"date": event.start, "kind": kind, "national": event.national}
        return {"matched": matched, "near": told | {"reason": None if matched else reason}}

    def _why_no_match(self, event: Any) -> str:
        if not event.national and event.late in WINDOW:
            return "only national events are scored"
        if event.late > QUIET_DAYS:
            return "it began long before the alarm, and only an event's start is scored"
        if event.late not in WINDOW:
            side, limit = ("after", -WINDOW[0]) if event.late < 0 else ("before", WINDOW[-1])
            return f"it began {abs(event.late)} days {side} the alarm, and we allow only {limit}"
        if self._signal.why_unmonitored(event.country, event.start):
            return "it began on a day that was not monitored"
        return "it began within a week of an earlier event, and only the first start is scored"
