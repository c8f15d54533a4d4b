"""Single events and alarms that a reader can follow, each chosen by a rule."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from heldout.events.detector import Reading
from heldout.events.trial import Trial
from heldout.panel.labels import incident_days
from heldout.report import figures

EXTENTS = {"full": "a full shutdown", "service": "a service block", "throttling": "a slowdown"}
_DAYS_SHOWN = 45


@dataclass(frozen=True)
class Case:
    country: str
    signal: str
    # The event's first day, or the alarm's where there is no event.
    start: pd.Timestamp
    what: str
    highest: float
    alarm: pd.Timestamp | None
    reason: str
    figure: go.Figure


class Cases:
    """Each method gives None where the trial has no such case."""

    def __init__(self, trial: Trial, reading: Reading, budget: float) -> None:
        self._trial, self._reading = trial, reading
        self._threshold = trial.threshold(reading.scores, budget)
        tally = trial.at_setting(reading.scores, self._threshold)
        self._raised = tally.raised
        self._events = tally.events.assign(
            highest=np.nanmax(reading.scores[trial.windows], axis=1),
            usual=trial.signal.usual[tally.events["row"], tally.events["day"]],
        )

    def clearest(self, full: bool) -> Case | None:
        """The found event with the highest score, among full shutdowns or among the others."""
        events = self._events.query("found > 0 and (extent == 'full') == @full")
        return self._event(events.sort_values("highest", kind="stable"))

    def missed(self) -> Case | None:
        """The best-measured event below the threshold; a full shutdown if there is one."""
        events = self._events[self._events["highest"] < self._threshold]
        events = events.assign(full=events["extent"] == "full")
        return self._event(events.sort_values(["full", "usual"]))

    def unexplained(self) -> Case | None:
        """The highest alarm outside every listed incident, local ones included."""
        trial = self._trial
        listed = incident_days(trial.inputs.incidents, trial.signal.grid) | trial.near_event
        scores = np.where(self._raised & ~listed, self._reading.scores, 0)
        row, day = divmod(int(scores.argmax()), scores.shape[1])
        return self._case(row, day, np.array([day]), "") if scores.any() else None

    def _event(self, ranked: pd.DataFrame) -> Case | None:
        if not len(ranked):
            return None
        event, window = ranked.iloc[-1], self._trial.windows[1][ranked.index[-1]]
        return self._case(
            event["row"], event["day"], window, EXTENTS.get(event["extent"], "an event")
        )

    def _case(self, row: int, day: int, window: np.ndarray, what: str) -> Case:
        signal, scores = self._reading.signal, self._reading.scores
        dates, shown = signal.dates, slice(max(day - _DAYS_SHOWN, 0), day + _DAYS_SHOWN)
        alarm = np.zeros(scores.shape, bool)
        alarm[row, window] = self._raised[row, window]
        told = self._reading.describe(alarm)
        figure = figures.timeline(
            pd.Series(scores[row], dates)[shown].round(1),
            dates[shown][self._raised[row, shown]],
            [dates[day]] if what else (),
            round(self._threshold, 1),
            "How unusual the day is",
        )
        return Case(
            country=signal.grid.countries[row],
            signal=signal.title,
            start=dates[day],
            what=what,
            highest=float(np.nanmax(scores[row, window])),
            alarm=told["date"].iloc[0] if len(told) else None,
            reason="".join(told["reason"]),
            figure=figure,
        )
