"""What a study's data holds, and what was dropped on the way."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pandas as pd

from heldout.panel.build import assemble_panel, grid_labels
from heldout.panel.faults import faulty_tests
from heldout.panel.features import MEANINGS, feature_counts
from heldout.panel.grid import Grid
from heldout.panel.leaks import label_leak, telltale_features
from heldout.panel.table import Panel
from heldout.sources.counts import country_blocks
from heldout.sources.inputs import Inputs, read_inputs
from heldout.study import Study

_ROWS_AT_ONCE = 250_000
_FILES_SHOWN = 10


def check(study: Study) -> dict[str, Any]:
    inputs = read_inputs(study)
    if inputs.counts is None:
        panel, suspects = assemble_panel(inputs, study.rule, study.label_source), []
    else:
        with ThreadPoolExecutor(1) as beside:
            faults = beside.submit(faulty_tests, inputs.counts)
            panel, suspects = _without_feature_values(inputs, study), faults.result()
    telltales = telltale_features(panel) if inputs.table is not None else {}
    doubts = [
        f"The feature {name} alone gives every label." for name in telltales if not telltales[name]
    ]
    problems = [label_leak(panel) if telltales else None, panel.shortfall()]
    if study.label_source == "incidents" and (unlisted := int((~panel.labelled).sum())):
        covered = " and ".join(map(" to ".join, _periods(inputs))) or "no day"
        note = (
            f"{unlisted:,} rows have no label, as the incident lists cover only {covered}. If they "
            "cover more, state it in data.incident_period."
        )
        if panel.labelled.any():
            doubts.append(note)
        else:
            problems = [note]
    return panel.totals() | {
        "dropped": dict(sorted(inputs.dropped.items())),
        "kind": study.kind,
        "labels": study.label_source,
        "dates": _span(panel.rows["date"]),
        "features": panel.all_features,
        "countries_from_names": inputs.named_countries,
        "tor": _tor(inputs),
        "incidents": _incidents(inputs),
        "suspect_tests": suspects,
        "doubts": inputs.doubts + doubts,
        "problems": list(filter(None, problems)),
    }


def _without_feature_values(inputs: Inputs, study: Study) -> Panel:
    """The panel's rows, a few countries at a time. Its features would triple time and memory."""
    assert inputs.counts is not None
    parts = []
    for counts in country_blocks(inputs.counts, _ROWS_AT_ONCE):
        grid = Grid.spanning(counts)
        is_row = grid.sums(feature_counts(counts, study.rule), "tested")[0] >= study.rule.row_tests
        labels = grid_labels(replace(inputs, counts=counts), grid, study.rule, study.label_source)
        parts.append(grid.rows(is_row).assign(label=labels[is_row]))
    return Panel(pd.concat(parts, ignore_index=True), pd.DataFrame(columns=list(MEANINGS)))


def _span(days: pd.Series) -> list[str]:
    return [f"{day:%Y-%m-%d}" for day in (days.min(), days.max())] if len(days) else []


def _periods(inputs: Inputs) -> list[list[str]]:
    assert inputs.incident_periods is not None
    return [_span(period) for _, period in inputs.incident_periods.iterrows()]


def _tor(inputs: Inputs) -> dict[str, Any] | None:
    if inputs.users is None:
        return None
    return {
        "kind": inputs.users_kind,
        "rows": len(inputs.users),
        "countries": inputs.users["country"].nunique(),
        "dates": _span(inputs.users["date"]),
    }


def _incidents(inputs: Inputs) -> dict[str, Any] | None:
    if inputs.incidents is None:
        return None
    national = int(inputs.incidents["national"].sum())
    return {"events": len(inputs.incidents), "national": national, "periods": _periods(inputs)}


def describe(report: dict[str, Any]) -> str:
    origin = {
        "rule": "made by the rule",
        "incidents": "from the incident list",
        "table": "from the table",
    }
    lines = []
    if report["features"]:
        lines += [
            f"Rows       {report['rows']:,} country-days ({report['kind']}), "
            f"{' to '.join(report['dates']) or 'no dates'}",
            f"Labelled   {report['labelled']:,} ({origin[report['labels']]})",
            f"Positives  {report['positives']:,}",
            f"Countries  {report['countries']:,} with a labelled row",
            f"Features   {len(report['features'])}",
        ]
    if tor := report["tor"]:
        lines.append(
            f"Tor        {tor['kind']} users on {tor['rows']:,} country-days in "
            f"{tor['countries']} countries, {' to '.join(tor['dates'])}"
        )
    if listed := report["incidents"]:
        lines.append(
            f"Incidents  {listed['events']:,}, of which {listed['national']:,} national, covering "
            f"{' and '.join(map(' to '.join, listed['periods'])) or 'no day'}"
        )
    # A code in lower case may be a word, as in data_to.csv, so those come first.
    named = sorted(report["countries_from_names"].items(), key=lambda x: f"{x[1]}." in x[0])
    lines += [f"Named      {code}, by the name of {path}" for path, code in named[:_FILES_SHOWN]]
    if rest := named[_FILES_SHOWN:]:
        lines.append(f"Named      {len(rest):,} more files give a country; --json lists them")
    lines += [
        *(f"Dropped    {count:,}: {reason}" for reason, count in report["dropped"].items()),
        *(f"Suspect    {fault['test']}: {fault['fault']}" for fault in report["suspect_tests"]),
        *(f"Doubt      {doubt}" for doubt in report["doubts"]),
        *(f"Problem    {problem}" for problem in report["problems"]),
    ]
    return "\n".join(lines)
