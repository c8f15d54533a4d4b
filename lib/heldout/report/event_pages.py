"""The figures, tables and sentences of the events chapter. Mappings are by a signal's name."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from heldout.errors import HeldOutError
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Gate
from heldout.events.trial import Tally, Trial
from heldout.panel.grid import Floats
from heldout.report import figures, tables, text
from heldout.report.theme import GREY

Trials = Mapping[str, Trial]
# With an idea, and without it.
Pairs = Mapping[str, tuple[Tally, Tally]]
Curves = Mapping[str, Mapping[float, Tally]]
# Only one signal has these rivals, so a table of all signals leaves them to its figure.
_ONLY_DRAWN = ("Label rule", "Baseline")
_KINDS = {"full": "full shutdowns", "service": "service blocks"}
_NOTHING = "has too few events that move the signal to learn from"


def found_against_alarms(trial: Trial, curves: Curves, tor: Tally | None) -> go.Figure:
    lines = {title: list(curve.values()) for title, curve in curves.items()}
    if tor and trial.signal.name == "tor":
        lines["Tor's own setting"] = [tor]
    points = {
        title: {round(t.alarms.value / trial.country_years, 2): t.found for t in tallies}
        for title, tallies in lines.items()
    }
    ticks = list(curves["Ours"])
    figure = figures.curves(points, "Alarms a country a year", "Events found", ticks=ticks)
    faint = {"line": {"color": GREY, "dash": "dot"}, "marker": {"color": GREY, "size": 4}}
    return figure.update_traces(faint, selector={"name": "Chance"})


def years_table(
    whole: Trials, tests: Trials, scores: Mapping[str, Mapping[str, Floats]], budget: float
) -> pd.DataFrame:
    rows = {}
    for name, trial in whole.items():
        years = set(trial.dates.year)
        tested = set(tests[name].dates.year) if name in tests else set()
        periods = {", the test": tested}
        if tested != years:
            periods |= {
                ", used for the design": years - tested,
                ", all": years if tested else set(),
            }
        for role, chosen in periods.items():
            if not chosen:
                continue
            part, span = trial.during(chosen), dict.fromkeys([min(chosen), max(chosen)])
            tallies = {t: part.at_budget(score, budget) for t, score in scores[name].items()}
            found = {t: tally.found for t, tally in tallies.items() if t not in _ONLY_DRAWN}
            found["Chance"] = part.chance(tallies["Ours"]).found
            matched = f"{tallies['Ours'].matched.value:.0f} of {tallies['Ours'].alarms.value:.0f}"
            rows[f"{trial.signal.title}, {' to '.join(map(str, span))}{role}"] = (
                {"Events": len(part.events)}
                | {title: tables.count(count) for title, count in found.items()}
                | {"Matched": matched}
            )
    return tables.rows_of(rows, "Signal")


def kinds_table(
    tests: Trials, ours: Mapping[str, Tally], traces: Mapping[str, tuple[pd.Series, float]]
) -> pd.DataFrame:
    rows = {}
    for name, trial in tests.items():
        events = ours[name].events.assign(traced=traces[name][0])
        for kind, part in events.groupby(events["extent"].map(_KINDS).fillna("other events")):
            rows[f"{trial.signal.title}: {kind}"] = {
                "Events": len(part),
                "Leave a trace": int(part["traced"].sum()),
                "Found": tables.count(trial.count(part)),
            }
    return tables.rows_of(rows, "Kind")


def among(events: pd.DataFrame, cases: Sequence[str]) -> pd.Series:
    """Which events start within a week of a case, given as "CC YYYY-MM-DD"."""
    near = pd.Series(False, events.index)
    for case in cases:
        country, _, written = case.partition(" ")
        if pd.isna(day := pd.to_datetime(written, format="%Y-%m-%d", errors="coerce")):
            raise HeldOutError(f'known_cases: write {case!r} as "CC YYYY-MM-DD".')
        near |= (events["country"] == country) & ((events["start"] - day).abs().dt.days <= 7)
    return near


def _against(name: str, pairs: Pairs, tests: Trials) -> str:
    with_it, without = (text.count(tally.found) for tally in pairs[name])
    title, events = tests[name].signal.title, text.of(len(tests[name].events), "event")
    return f"{with_it} with it and {without} without, of {events} in {title}"


def _outcome(pairs: Pairs) -> str:
    signs = {(with_it.found - without.found).sign for with_it, without in pairs.values()}
    if {1, -1} <= signs:
        return "helps on one signal and hurts on another"
    where = " on one signal" * (0 in signs)
    wording = {1: f"finds more events{where}", -1: f"finds fewer events{where}"}
    return wording.get(sum(signs), "makes no clear difference")


def effect(idea: str, pairs: Pairs, tests: Trials) -> str:
    if not pairs:
        return f"{idea} cannot be tested: this study {_NOTHING}."
    each = [
        f"{_against(name, pairs, tests)}, a difference of "
        + text.with_interval(with_it.found - without.found, lambda n: text.count(n, signed=True))
        for name, (with_it, without) in pairs.items()
    ]
    return f"{idea} {_outcome(pairs)}. We find {'; and '.join(each)}."


def headline(idea: str, pairs: Pairs) -> str:
    return f"At finding shutdowns and blocks, {idea} {_outcome(pairs)}." if pairs else ""


def gains_figure(gains: Mapping[str, Mapping[str, Estimate]], tests: Trials) -> go.Figure:
    series = {
        trial.signal.title: {idea: gain[name] for idea, gain in gains.items() if name in gain}
        for name, trial in tests.items()
    }
    return figures.intervals(series, "More events found")


def control_row(ours: Tally, chance: Tally, gate: Gate) -> dict[str, Any]:
    return {
        "Events": len(ours.events),
        "Ours": tables.count(ours.found),
        "Chance": tables.count(chance.found),
        "Gate": text.verdict(gate.promoted, gate.close),
    }


def summary(trial: Trial, curves: Curves, traced: pd.Series) -> dict[str, Any]:
    parts = ("alarms", "found", "matched")
    return {
        "first": trial.dates[0],
        "last": trial.dates[-1],
        "country_years": trial.country_years,
        "events": len(trial.events),
        "without_trace": int((~traced).sum()),
        "by_budget": {
            title: {f"{b:g}": {part: getattr(t, part) for part in parts} for b, t in curve.items()}
            for title, curve in curves.items()
        },
    }
