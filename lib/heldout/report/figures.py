"""The book's few kinds of figure."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.report.theme import GREY, KIND_COLOURS, SYMBOLS

Range = tuple[float, float, float]  # a value, and its interval's ends
Tails = Mapping[str, Sequence[str]]


def _floats(values: Any) -> list[float | None]:
    """Plotly would pack an array into binary, which can be neither rounded nor read."""
    return [None if np.isnan(value) else float(value) for value in np.asarray(values, float)]


def _whiskers(ranges: Sequence[Estimate | Range], scale: float) -> tuple[Any, dict[str, Any], Any]:
    triples = [(r.value, *r.interval) if isinstance(r, Estimate) else r for r in ranges]
    value, low, high = scale * np.array(triples, float).reshape(-1, 3).T
    bars = {"array": _floats(high - value), "arrayminus": _floats(value - low), "width": 0}
    return (
        _floats(value),
        bars | {"thickness": 1.5},
        list(zip(_floats(low), _floats(high), strict=True)),
    )


def _hover(axis: str, scale: float) -> str:
    digits = ".1f" if scale > 1 else ".3f"
    return f"%{{{axis}:{digits}}} (%{{customdata[0]:{digits}}} to %{{customdata[1]:{digits}}})"


def _figure(traces: Sequence[Any], x_title: str, y_title: str) -> go.Figure:
    figure = go.Figure(traces, layout={"template": {}})
    return figure.update_layout(xaxis_title=x_title, yaxis_title=y_title)


def intervals(
    series: Mapping[str, Mapping[str, Estimate | Range]], axis: str, scale: float = 1
) -> go.Figure:
    """Dots and whiskers, a row for each key. Titles sit above their rows, which suits phones."""
    rows = list(dict.fromkeys(row for values in series.values() for row in values))
    step = 0.5 / len(series)
    traces = []
    for place, (name, values) in enumerate(series.items()):
        x, bars, ends = _whiskers(list(values.values()), scale)
        traces.append(
            go.Scatter(
                x=x,
                y=[
                    rows.index(row) + 0.65 + place * step * 0.9 - 0.1 * (len(series) > 1)
                    for row in values
                ],
                error_x=bars,
                customdata=ends,
                text=[html.escape(row, quote=False) for row in values],
                hovertemplate="%{text}<br>" + _hover("x", scale),
                name=name,
                mode="markers",
                marker={"size": 9, "symbol": SYMBOLS[place]},
            )
        )
    figure = _figure(traces, axis, "")
    for place, row in enumerate(rows):
        title = html.escape(row, quote=False)
        figure.add_annotation(text=title, x=0, xref="paper", y=place + 0.25, showarrow=False)
    figure.update_yaxes(visible=False, range=[len(rows) + 0.1, 0])
    height = 60 + 30 * (len(series) > 1) + len(rows) * (32 + 12 * len(series))
    return figure.update_layout(height=height, showlegend=len(series) > 1)


def curves(
    series: Mapping[str, Mapping[Any, Estimate | Range]],
    x_title: str,
    y_title: str,
    scale: float = 1,
    ticks: Sequence[float] | None = None,
) -> go.Figure:
    """Lines through estimates. With `ticks`, the x axis is logarithmic and is marked there."""
    traces = []
    for place, (name, values) in enumerate(series.items()):
        y, bars, ends = _whiskers(list(values.values()), scale)
        # On a crowded line only some whiskers are drawn. Hovering shows every interval.
        for side in ("array", "arrayminus"):
            every = len(values) // 8 or 1
            bars[side] = [
                reach * (n % every == 0 or n >= len(values) - 2) if reach else reach
                for n, reach in enumerate(bars[side])
            ]
        traces.append(
            go.Scatter(
                x=_floats(list(values)),
                y=y,
                error_y=bars | {"thickness": 1},
                customdata=ends,
                hovertemplate="At %{x:.3~g}: " + _hover("y", scale),
                name=name,
                mode="lines+markers",
                marker={"symbol": SYMBOLS[place], "size": 7},
            )
        )
    figure = _figure(traces, x_title, y_title)
    return figure.update_xaxes(type="log", tickvals=list(ticks)) if ticks else figure


def add_published(figure: go.Figure, values: Mapping[Any, float], name: str) -> go.Figure:
    return figure.add_scatter(
        x=[float(x) for x in values],
        y=list(values.values()),
        name=name,
        mode="markers",
        marker={
            "color": KIND_COLOURS["published"],
            "symbol": "diamond-open",
            "size": 11,
            "line_width": 2,
        },
        hovertemplate="At %{x}: %{y:.3f}",
    )


def _by_tail(codes: pd.Index, tails: Tails) -> dict[str, pd.Index]:
    """Each country once. One that is in both tails is drawn with the first."""
    groups = {}
    for name, tail in tails.items():
        groups[f"{name.capitalize()} tail"], codes = (
            codes[codes.isin(tail)],
            codes[~codes.isin(tail)],
        )
    return groups | {"Other countries": codes}


def country_scatter(
    x: pd.Series,
    y: pd.Series,
    x_title: str,
    y_title: str,
    tails: Tails,
    y_range: tuple[pd.Series, pd.Series] | None = None,
    diagonal: bool = False,
    log_x: bool = False,
) -> go.Figure:
    """A dot for each country, its shape and colour showing its tail."""
    traces = []
    shared = x.dropna().index.intersection(y.dropna().index)
    for place, (name, codes) in enumerate(_by_tail(shared, tails).items()):
        trace = go.Scatter(
            x=_floats(x[codes]),
            y=_floats(y[codes]),
            text=[country_name(code) for code in codes],
            hovertemplate=(
                f"%{{text}}<br>{x_title}: %{{x:.3~r}}<br>{y_title}: %{{y:.3~r}}<extra></extra>"
            ),
            name=name,
            mode="markers",
            marker={"symbol": SYMBOLS[place], "size": 8, "opacity": 0.8},
            zorder=-place,
        )
        if y_range:
            ranges = list(zip(y[codes], y_range[0][codes], y_range[1][codes], strict=True))
            faint = {"thickness": 1, "color": "rgba(138,143,152,0.4)"}
            trace.error_y = _whiskers(ranges, 1)[1] | faint
        traces.append(trace)
    figure = _figure(traces, x_title, y_title)
    if log_x:
        figure.update_xaxes(type="log", tickvals=[1, 3, 10, 30, 100, 300, 1000, 3000])
    if diagonal:
        end = float(max(x.max(), y.max()))
        line = {"color": GREY, "dash": "dot", "width": 1}
        figure.add_shape(type="line", x0=0, y0=0, x1=end, y1=end, line=line)
    return figure


def with_slider(frames: Mapping[Any, go.Figure], prefix: str, start: Any) -> go.Figure:
    """Figures that differ only in their y values, as one figure with a slider."""
    steps = [
        {"label": str(label), "method": "restyle", "args": [{"y": [list(t.y) for t in frame.data]}]}
        for label, frame in frames.items()
    ]
    slider = {
        "steps": steps,
        "active": list(frames).index(start),
        "currentvalue": {"prefix": prefix},
        "pad": {"t": 55},
        "bgcolor": GREY,
    }
    return go.Figure(frames[start]).update_layout(sliders=[slider], height=480)
