"""The charts of a country's page, from the numbers that the results hold."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import pandas as pd
from markupsafe import Markup

from heldout.report import figures, still, theme
from heldout.report.country_facts import Facts
from heldout.report.figure_table import csv_link
from heldout.report.signal_chart import signal_chart


def chart(spec: dict[str, Any], name: str, alt: str, kind: str) -> Markup:
    values = csv_link(spec, name, kind)
    return Markup(f'<div class="chart">{still.draw(spec, name, alt)}{values}</div>')


def series(values: Sequence[float | None], first: str, step_days: int = 1) -> pd.Series:
    """A week's value stands at its middle."""
    start = pd.Timestamp(first) + timedelta(step_days // 2)
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=f"{step_days}D"), float)


def close_view(event: Facts, **marks: Any) -> dict[str, Any]:
    first, shares = event["around"]["first"], event["around"]["shares"]
    lines = {name: 100 * series(days, first) for name, days in shares.items()}
    # A rush of tests in the weeks after would flatten the event itself.
    start = pd.Timestamp(event["date"])
    top = max(250, *(line[start : start + timedelta(4)].fillna(0).max() for line in lines.values()))
    axis = "Each day, as a share of the usual level"
    look: dict[str, Any] = {"usual": 100, "percent": True, "top": top, "height": 110}
    return signal_chart(lines, axis, events=[start], **look, **marks)


def scores_chart(timeline: Mapping[str, Any], kind: str) -> dict[str, Any]:
    scores = 100 * series(timeline["scores"], timeline["first_day"], timeline["step_days"])
    axis = "Mean score in each week, out of 100"
    spec = figures.timeline_parts(scores.to_dict(), threshold=50, axis=axis)
    spec["layout"]["template"] = theme.template(kind)
    return spec
