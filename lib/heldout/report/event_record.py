"""Our scores and alarms as the result stores them, for the country pages and the endpoints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from heldout.events.alarms import Alarms
from heldout.events.detector import Reading
from heldout.events.trial import Trial


def alarm_record(
    trials: Mapping[str, Trial], readings: Mapping[str, Reading], budget: float
) -> dict[str, Any]:
    """`signals` has each signal's totals, and `countries` each country's part of each signal."""
    record: dict[str, Any] = {"signals": {}, "countries": {}}
    for name, trial in trials.items():
        signal, scores = trial.signal, readings[name].scores
        threshold = trial.threshold(scores, budget)
        tally = trial.at_setting(scores, threshold)
        raised = Alarms(scores, signal.monitored).at(threshold)
        alarms = readings[name].describe(raised)
        alarms["score"] = alarms["score"].round(1)
        alarms["matched"] = np.where(trial.covered, trial.near_event, np.array(None))[raised]
        weekly = pd.DataFrame(scores.T).groupby(np.arange(signal.grid.days) // 7).max().round(1)
        for row in np.flatnonzero(signal.monitored.any(axis=1)):
            code, days = signal.grid.countries[row], signal.dates[signal.monitored[row]]
            found = tally.events.loc[tally.events["row"] == row, "found"]
            weeks = weekly[row].loc[
                weekly[row].first_valid_index() : weekly[row].last_valid_index()
            ]
            own = alarms[alarms["country"] == code].drop(columns="country")
            record["countries"].setdefault(code, {})[name] = {
                "first": days[0],
                "last": days[-1],
                "monitored_days": len(days),
                "events": len(found),
                "found": int(found.sum()),
                "alarms": own.to_dict("records"),
                "threshold": round(threshold, 2),
                "weekly": {"first": signal.dates[7 * weeks.index[0]], "highest": weeks.tolist()},
            }
        record["signals"][name] = {
            "title": signal.title,
            "first": trial.dates[0],
            "last": trial.dates[-1],
            "threshold": round(threshold, 2),
            "budget": budget,
            "countries": len(trial.bootstrap.countries),
            "events": len(trial.events),
        } | {part: round(getattr(tally, part).value) for part in ("alarms", "matched", "found")}
    return record
