"""What a study's data holds, and what was dropped on the way."""

from typing import Any

from heldout.panel.build import build_panel
from heldout.panel.faults import faulty_tests
from heldout.sources.inputs import read_inputs
from heldout.study import Study


def check(study: Study) -> dict[str, Any]:
    inputs = read_inputs(study)
    panel = build_panel(inputs, study.rule, study.label_source)
    dates = panel.rows["date"]
    shortfall = panel.shortfall()
    return panel.totals() | {
        "dropped": dict(sorted(inputs.dropped.items())),
        "kind": study.kind,
        "labels": study.label_source,
        "dates": [f"{day:%Y-%m-%d}" for day in (dates.min(), dates.max())] if len(dates) else [],
        "features": panel.all_features,
        "suspect_tests": [] if inputs.counts is None else faulty_tests(inputs.counts),
        "problems": [shortfall] if shortfall else [],
    }


def describe(report: dict[str, Any]) -> str:
    origin = {
        "rule": "made by the rule",
        "incidents": "from the incident list",
        "table": "from the table",
    }
    lines = [
        f"Rows       {report['rows']:,} country-days ({report['kind']}), "
        f"{' to '.join(report['dates']) or 'no dates'}",
        f"Labelled   {report['labelled']:,} ({origin[report['labels']]})",
        f"Positives  {report['positives']:,}",
        f"Countries  {report['countries']:,} with a labelled row",
        f"Features   {len(report['features'])}",
        *(f"Dropped    {count:,}: {reason}" for reason, count in report["dropped"].items()),
        *(f"Suspect    {fault['test']}: {fault['fault']}" for fault in report["suspect_tests"]),
        *(f"Problem    {problem}" for problem in report["problems"]),
    ]
    return "\n".join(lines)
