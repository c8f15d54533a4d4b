"""Alarms against recorded events: what each detector finds, and what it raises to find them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import HeldOutError, Unsupported
from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Condition, Gate
from heldout.evaluation.loaded import LoadedStudy
from heldout.events.alarms import QUIET_DAYS, YEAR, Alarms
from heldout.events.signals import Flags, Signal, signals
from heldout.events.simulator import simulate_events
from heldout.panel.grid import Floats, ratio
from heldout.sources.inputs import Inputs

# The days around an event's start on which an alarm finds it.
WINDOW = np.arange(-1, 3)
KINDS = {"full": "full shutdown", "service": "service block", "throttling": "slowdown"}


@dataclass(frozen=True)
class Fold:
    """One model's scores for every country. They count for the countries that it held out."""

    held_out: Flags
    scores: Floats


@dataclass(frozen=True)
class Tally:
    """The `events` of a trial, with the share of each that is `found`, and the alarms raised."""

    events: pd.DataFrame
    raised: Flags
    alarms: Estimate
    found: Estimate
    # Alarms that fall in some event's window.
    matched: Estimate


class Trial:
    """One signal against the recorded events, on the monitored days that the lists cover."""

    def __init__(
        self,
        signal: Signal,
        inputs: Inputs,
        seed: int,
        draws: int,
        years: Iterable[int] | None = None,
    ) -> None:
        assert inputs.incidents is not None and inputs.incident_periods is not None
        self.signal, self.inputs, self._draws = signal, inputs, draws
        dates = signal.dates
        self.covered = np.zeros(len(dates), bool)
        for period in inputs.incident_periods.itertuples():
            self.covered |= (dates >= period.start) & (dates <= period.end)
        chosen = dates.year.isin(dates.year if years is None else list(years))
        self._period = self.covered & chosen
        self.counted = signal.monitored & self._period
        self.country_years = float(self.counted.sum() / YEAR)
        self.dates = dates[self.counted.any(axis=0)]
        self._watched = self.counted.any(axis=1)
        self.bootstrap = Bootstrap(signal.grid.countries[self._watched], seed, draws)
        self.listed = _listed(inputs.incidents, signal, self._period)
        events = self.listed.query("in_period and monitored and not merged")
        self.events = events[["country", "start", "extent", "row", "day"]].reset_index(drop=True)
        days = self.events["day"].to_numpy()[:, None] + WINDOW
        self.windows = self.events["row"].to_numpy()[:, None], days.clip(0, len(dates) - 1)
        self.near_event = np.zeros(self.counted.shape, bool)
        self.near_event[self.windows] = True

    def during(self, years: Iterable[int]) -> Trial:
        return Trial(self.signal, self.inputs, self.bootstrap.seed, self._draws, years)

    def against(self, incidents: pd.DataFrame) -> Trial:
        """The same signal and days, with another list of events."""
        inputs = replace(self.inputs, incidents=incidents)
        return Trial(self.signal, inputs, self.bootstrap.seed, self._draws, self.dates.year)

    def _alarms(self, scores: Floats) -> Alarms:
        return Alarms(scores, self.counted, self.signal)

    def threshold(self, scores: Floats, budget: float) -> float:
        """It sees every country's scores over the whole period, and no event."""
        return float(self._alarms(scores).threshold(budget * self.country_years))

    def at_setting(self, scores: Floats, threshold: float) -> Tally:
        return self._tally(self._alarms(scores).at(threshold))

    def at_budget(self, scores: Floats | Sequence[Fold], budget: float) -> Tally:
        return self.at_budgets(scores, [budget])[budget]

    def at_budgets(
        self, scores: Floats | Sequence[Fold], budgets: Sequence[float]
    ) -> dict[float, Tally]:
        """A fold's threshold comes from its own model, which saw no event of its countries."""
        everyone = np.ones(len(self.counted), bool)
        raised = np.zeros((len(budgets), *self.counted.shape), bool)
        for fold in [Fold(everyone, scores)] if isinstance(scores, np.ndarray) else scores:
            alarms = self._alarms(fold.scores)
            thresholds = alarms.threshold(np.array(budgets) * self.country_years)
            for flags, threshold in zip(raised, thresholds, strict=True):
                flags[fold.held_out] = alarms.at(threshold)[fold.held_out]
        return dict(zip(budgets, map(self._tally, raised), strict=True))

    def over_seeds(self, by_seed: Sequence[Sequence[Fold]], budget: float) -> Tally:
        """The mean tally. Its `raised` are those of the first seed."""
        tallies = [self.at_budget(folds, budget) for folds in by_seed]
        found = np.mean([tally.events["found"] for tally in tallies], axis=0)
        totals = (
            self.bootstrap.over_seeds(getattr(tally, name) for tally in tallies)
            for name in ("alarms", "found", "matched")
        )
        return Tally(self.events.assign(found=found), tallies[0].raised, *totals)

    def chance(self, tally: Tally) -> Tally:
        """The same alarms, averaged over every shift along each country's counted days."""
        place = self.counted.cumsum(axis=1)
        shares = []
        for (row,), days in zip(*self.windows, strict=True):
            targets = place[row, days[self.counted[row, days]]]
            shifts = (targets[:, None] - place[row, tally.raised[row]]) % place[row, -1]
            shares.append(len(np.unique(shifts)) / place[row, -1])
        near = ratio((self.near_event & self.counted).sum(axis=1), self.counted.sum(axis=1))
        events = self.events.assign(found=np.array(shares, float))
        matched = self._total(near * tally.raised.sum(axis=1))
        return Tally(events, tally.raised, tally.alarms, self.count(events), matched)

    def count(self, events: pd.DataFrame) -> Estimate:
        """How many of a tally's events, or of a part of them, were found.

        A resample holds more events or fewer, so its share found is scaled to their true number.
        """
        rows, size = events["row"].to_numpy(), len(self.counted)
        found = self._total(np.bincount(rows, events["found"], size))
        listed = self._total(np.bincount(rows, minlength=size))
        return found * len(events) / listed if len(events) else found

    def ledger(self, scores: Floats, threshold: float, everything: bool = False) -> pd.DataFrame:
        """What became of each listed national event of the period, or of `everything` listed."""
        raised, told = self._alarms(scores).at(threshold), []
        listed = self.listed[self.listed["in_period"] | everything]
        for event in listed.itertuples():
            if not event.monitored:
                told.append(
                    ("not monitored", self.signal.why_unmonitored(event.country, event.start))
                )
            elif not event.in_period:
                told.append(("not monitored", "outside the days that are scored"))
            elif event.merged:
                told.append(
                    ("merged", "counted with the event before, as it starts within a week of it")
                )
            else:
                days = (event.day + WINDOW).clip(0, self.signal.grid.days - 1)
                near = scores[event.row, days], raised[event.row, days]
                told.append(_outcome(*near, days - event.day, threshold))
        kinds = listed["extent"].map(KINDS).fillna("not stated")
        ledger = listed[["country"]].assign(date=listed["start"], kind=kinds)
        ledger = ledger.join(pd.DataFrame(told, listed.index, ["outcome", "reason"]))
        return ledger.join(listed[["row", "day"]]).reset_index(drop=True)

    def within(self, scores: Floats, allowed: Estimate) -> tuple[Estimate, Estimate]:
        """Events found and alarms raised, with the threshold set again in each resample."""
        alarms = self._alarms(scores)
        ladder = np.append(np.inf, alarms.threshold(allowed.value * 2 ** (np.arange(-32, 33) / 16)))
        tallies = [self._tally(alarms.at(threshold)) for threshold in ladder]
        raised = np.array([tally.alarms.samples for tally in tallies])
        found = np.array([tally.found.samples for tally in tallies])
        step = (np.maximum.accumulate(raised) <= allowed.samples).sum(axis=0) - 1
        step[0] = 33  # On the data as it is, the ladder's middle is the exact threshold.
        samples = np.arange(len(step))
        return Estimate(found[step, samples]), Estimate(raised[step, samples])

    def gate(
        self, scores: Floats, rival: Tally, alarm_share: float, name: str = "Tor's rule"
    ) -> Gate:
        """As many events as the rival, with a share of its alarms."""
        found, alarms = self.within(scores, rival.alarms * alarm_share)
        lead, share = found - rival.found, alarms / rival.alarms
        return Gate(
            [
                Condition(f"Events found beyond those of {name}", lead, 0, unit="count"),
                Condition(
                    f"Alarms as a share of those of {name}",
                    share,
                    alarm_share,
                    at_most=True,
                    unit="percent",
                ),
            ]
        )

    def _total(self, by_row: NDArray[Any]) -> Estimate:
        return Estimate(self.bootstrap.weights @ by_row[self._watched])

    def _tally(self, raised: Flags) -> Tally:
        events = self.events.assign(found=raised[self.windows].any(axis=1).astype(float))
        alarms, matched = (
            self._total(days.sum(axis=1)) for days in (raised, raised & self.near_event)
        )
        return Tally(events, raised, alarms, self.count(events), matched)


def trials(inputs: Inputs, seed: int, draws: int, only: str | None = None) -> dict[str, Trial]:
    """One for each signal that watches some recorded event, or for the `only` one wanted."""
    if inputs.incidents is None:
        raise Unsupported("This study has no list of events to find: see data.incidents.")
    watched = signals(inputs)
    if not watched:
        raise Unsupported("The table has no column that counts tests, such as measurement_count.")
    if only is not None and only not in watched:
        raise HeldOutError(f"This study has no signal {only!r}. It has: {', '.join(watched)}.")
    wanted = list(watched) if only is None else [only]
    every = {name: Trial(watched[name], inputs, seed, draws) for name in wanted}
    if not any(len(trial.events) for trial in every.values()):
        raise Unsupported(
            "No national event in the list starts on a monitored day, which is one with a median "
            "of 10 Tor users, or 100 tests, over the 28 days before."
        )
    return {name: trial for name, trial in every.items() if len(trial.events)}


def study_trials(data: LoadedStudy, only: str | None = None) -> dict[str, Trial]:
    """The simulated study has no events, so some are planted in signals of their own."""
    study = data.settings
    inputs = simulate_events(study.seed) if study.simulator else data.inputs
    return trials(inputs, study.seed, study.bootstrap_draws, only)


def _listed(incidents: pd.DataFrame, signal: Signal, period: Flags) -> pd.DataFrame:
    """Every national event, with its `row` and `day` in the signal, and what may rule it out."""
    grid = signal.grid
    events = incidents.loc[incidents["national"].astype(bool), ["country", "start", "extent"]]
    events = events.sort_values(["country", "start", "extent"], ignore_index=True)
    row = grid.countries.get_indexer(events["country"])
    day = (events["start"] - grid.first_day).dt.days
    nearest = day.clip(0, grid.days - 1)
    monitored = (row >= 0) & (day == nearest) & signal.monitored[row, nearest]
    merged = day[monitored].groupby(events["country"]).diff() <= QUIET_DAYS
    return events.assign(
        row=row,
        day=day,
        in_period=(day == nearest) & period[nearest],
        monitored=monitored,
        merged=merged.reindex(events.index, fill_value=False),
    )


def _outcome(scores: Floats, raised: Flags, offsets: Floats, threshold: float) -> tuple[str, str]:
    """From the days of one event's window."""
    if raised.any():
        when = {-1: "the day before", 0: "that day", 1: "the next day", 2: "two days later"}
        return "found", f"an alarm came {when[offsets[raised][0]]}"
    if (highest := np.nan_to_num(scores).max()) >= threshold:
        return "missed", "the score passed the threshold, but as part of an earlier change"
    if np.isinf(threshold):
        return "missed", "the budget allows no alarm"
    return "missed", f"the score reached {max(highest, 0):.3g}, and an alarm needs {threshold:.3g}"
