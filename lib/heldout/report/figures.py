"""The book's few kinds of figure, for plotly. report/still.py can draw all of them."""

import html
import textwrap
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from heldout.countries import country_name
from heldout.evaluation.bootstrap import Estimate
from heldout.report import text
from heldout.report.axes import log_ticks, plain_number
from heldout.report.dot_names import add_names
from heldout.report.figure_table import stated
from heldout.report.still import LINE_HEIGHT
from heldout.report.theme import GREEN, GREY, KIND_COLOURS, RED, SYMBOLS

Range = tuple[float, float, float]  # a value, and its interval's ends
Tails = Mapping[str, Sequence[str]]
_TIP_LETTERS = 44
_DOTTED = {"color": GREY, "dash": "dot", "width": 1.5}


def _floats(values: Any) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in np.asarray(values, float)]


def _wrapped(words: object, width: int) -> str:
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(str(words), width))


def _rounded(value: float) -> str:
    return text.number(value, 1 if abs(value) >= 1 else 2).removesuffix(".0")


def _ranges(ranges: Iterable[Estimate | Range], scale: float) -> Any:
    """(3, ranges): values, low ends and high ends."""
    triples = [(r.value, *r.interval) if isinstance(r, Estimate) else r for r in ranges]
    return scale * np.array(triples, float).reshape(-1, 3).T


def _whiskers(ranges: Any, thickness: float) -> dict[str, Any]:
    value, low, high = ranges
    reaches = {"array": _floats(high - value), "arrayminus": _floats(value - low)}
    return reaches | {"width": 0, "thickness": thickness}


def _tip(names: Iterable[str], values: Mapping[str, str]) -> str:
    """What a mark stands for, and then each value after its axis's title, which has its unit."""
    lines = [": ".join(filter(None, pair)) for pair in values.items()]
    heading = ", ".join(filter(None, map(str, names)))
    return "<br>".join(_wrapped(line, _TIP_LETTERS) for line in [heading, *lines] if line)


def _spans(ranges: Any, scale: float) -> list[str]:
    written = (map(partial(text.number, digits=1 if scale > 1 else 2), r) for r in ranges.T)
    return ["{} ({} to {})".format(*parts) for parts in written]


def _with_ends(title: str, ranges: Any) -> dict[str, Any]:
    title = title or "Value"
    return dict(zip((title, f"{title}, low", f"{title}, high"), map(_floats, ranges), strict=True))


def _figure(traces: Sequence[Any], x_title: str, y_title: str) -> go.Figure:
    titles = {"xaxis_title": x_title, "yaxis_title": y_title}
    return go.Figure(traces, layout={"template": {}} | titles)


def _log_axis(values: Any, ticks: Sequence[float] = ()) -> tuple[float, dict[str, Any]]:
    """A log axis, and the place on it, a little before the least value, that stands for zero."""
    values = np.asarray(values, float)
    positive = [*values[values > 0], *(tick for tick in ticks if tick > 0)] or [1.0]
    least, most = min(positive), max(positive)
    zero = float(f"{least / max(2, (most / least) ** 0.12):.2g}")
    marked = [tick for tick in ticks if tick > 0] or log_ticks(least, most)
    labels = {zero: "0"} if (values <= 0).any() else {}
    labels |= {float(tick): plain_number(tick) for tick in marked}
    return zero, {"type": "log", "tickvals": list(labels), "ticktext": list(labels.values())}


def intervals(
    series: Mapping[str, Mapping[str, Estimate | Range]], axis: str, scale: float = 1
) -> go.Figure:
    """Dots and whiskers, a row for each key. Titles sit above their rows, which suits phones."""
    figure = _figure([], axis, "")
    below_title, rules = {}, [0]  # in pixels from the top
    for row in dict.fromkeys(row for values in series.values() for row in values):
        title = _wrapped(row, 46)
        corner = {"xanchor": "left", "yanchor": "top", "align": "left", "showarrow": False}
        figure.add_annotation(text=title, x=0, xref="paper", y=rules[-1] + 3, **corner)
        below_title[row] = rules[-1] + LINE_HEIGHT * (title.count("<br>") + 1) + 12
        rules.append(below_title[row] + 13 * len(series))
    for place, (name, values) in enumerate(series.items()):
        ranges = _ranges(values.values(), scale)
        figure.add_scatter(
            x=_floats(ranges[0]),
            y=[below_title[row] + 13 * place for row in values],
            error_x=_whiskers(ranges, thickness=2),
            name=name,
            mode="markers",
            marker={"size": 10, "symbol": SYMBOLS[place % len(SYMBOLS)]},
            hovertext=[
                _tip([row, name], {axis: span})
                for row, span in zip(values, _spans(ranges, scale), strict=True)
            ],
            hoverinfo="text",
            meta=stated({"Row": map(str, values)} | _with_ends(axis, ranges)),
        )
    figure.update_yaxes(
        tickvals=rules, showticklabels=False, zeroline=False, range=[rules[-1] + 1, 0]
    )
    return figure.update_layout(height=rules[-1] + 61, showlegend=len(series) > 1)


def curves(
    series: Mapping[str, Mapping[Any, Estimate | Range]],
    x_title: str,
    y_title: str,
    scale: float = 1,
    ticks: Sequence[float] | None = None,
) -> go.Figure:
    """Lines through estimates. With `ticks`, the x axis is logarithmic and is marked there."""
    figure, zero = _figure([], x_title, y_title), -np.inf
    if ticks:
        zero, axis = _log_axis([x for values in series.values() for x in values], ticks)
        figure.update_xaxes(axis)
    for place, (name, values) in enumerate(series.items()):
        x, ranges = np.array(list(values), float), _ranges(values.values(), scale)
        # On a crowded line only some whiskers are drawn. Hovering shows every interval.
        order = np.arange(len(x))
        # Short lines are set slightly apart, so that their whiskers do not hide each other.
        placed, aside = np.maximum(x, zero), 0.009 * (place - (len(series) - 1) / 2)
        if 1 < len(x) <= 8:
            low, high = placed.min(), placed.max()
            placed = placed * (high / low) ** aside if ticks else placed + (high - low) * aside
        drawn = (order % (len(x) // 8 or 1) == 0) | (order >= len(x) - 2)
        figure.add_scatter(
            x=_floats(placed),
            y=_floats(ranges[0]),
            error_y=_whiskers(np.where(drawn, ranges, ranges[0]), thickness=1),
            name=name,
            mode="lines+markers",
            marker={"symbol": SYMBOLS[place % len(SYMBOLS)], "size": 7 if len(x) < 16 else 4},
            hovertext=[
                _tip([name], {x_title: _rounded(at), y_title: span})
                for at, span in zip(x, _spans(ranges, scale), strict=True)
            ],
            hoverinfo="text",
            meta=stated({x_title: _floats(x)} | _with_ends(y_title, ranges)),
        )
    return figure


def add_published(figure: go.Figure, values: Mapping[Any, float], name: str) -> go.Figure:
    x_title, y_title = (figure.layout[axis].title.text or "" for axis in ("xaxis", "yaxis"))
    columns: dict[str, Any] = {x_title: map(float, values), y_title: _floats([*values.values()])}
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
        hovertext=[
            _tip([name, "published"], {x_title: _rounded(float(x)), y_title: _rounded(y)})
            for x, y in values.items()
        ],
        hoverinfo="text",
        meta=stated(columns | {"Kind of data": ["published"] * len(values)}),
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


def _country_tips(true: pd.DataFrame, x_title: str, y_title: str) -> pd.Series:
    """Countries with the same values share one dot, so its tip names them all."""
    written = true.map(_rounded).astype(str)
    tips = pd.Series("", true.index, dtype=object)
    for (x, y), same in written.groupby(["x", "y"]):
        names = sorted(map(country_name, same.index))
        tips[same.index] = _tip([text.listing(names)], {x_title: x, y_title: y})
    return tips


def country_scatter(
    x: pd.Series,
    y: pd.Series,
    x_title: str,
    y_title: str,
    tails: Tails,
    y_range: tuple[pd.Series, pd.Series] | None = None,
    diagonal: bool = False,
    log_x: bool = False,
    log: bool = False,
    name: Iterable[str] = (),
) -> go.Figure:
    """A dot for each country, its shape and colour showing its tail.

    `log` makes both axes logarithmic. The countries in `name` have their names beside their dots.
    """
    figure = _figure([], x_title, y_title)
    true = pd.DataFrame({"x": x, "y": y}, dtype=float).dropna()
    drawn, logarithmic = true.copy(), ["x", "y"] if log else ["x"] if log_x else []
    zero, axis = _log_axis(true[logarithmic].to_numpy().ravel())
    drawn[logarithmic] = true[logarithmic].clip(lower=zero)
    figure.update_layout({f"{side}axis": axis for side in logarithmic})
    tips = _country_tips(true, x_title, y_title)
    for place, (group, codes) in enumerate(_by_tail(true.index, tails).items()):
        columns: dict[str, Any] = {
            "Country": map(country_name, codes),
            x_title: _floats(true["x"][codes]),
        }
        ends = [true["y"][codes], *(end[codes] for end in y_range or ())]
        columns |= _with_ends(y_title, ends) if y_range else {y_title: _floats(ends[0])}
        trace = go.Scatter(
            x=_floats(drawn["x"][codes]),
            y=_floats(drawn["y"][codes]),
            hovertext=list(tips[codes]),
            meta=stated(columns),
            hoverinfo="text",
            name=group,
            mode="markers",
            marker={"symbol": SYMBOLS[place], "size": 8, "opacity": 0.8},
            zorder=-place,
        )
        if y_range:
            # An interval that reaches zero runs to the least value that the log axis shows.
            floor = drawn[logarithmic].min().min() if log else None
            low, high = (end[codes].clip(lower=floor) for end in y_range)
            trace.error_y = _whiskers((drawn["y"][codes], low, high), 1) | {
                "color": "rgba(138,143,152,0.22)"
            }
        figure.add_trace(trace)
    if diagonal and len(drawn):
        start, end = float(drawn.min().min()) if logarithmic else 0, float(drawn.max().max())
        figure.add_shape(type="line", x0=start, y0=start, x1=end, y1=end, line=_DOTTED)
    if named := [code for code in dict.fromkeys(name) if code in drawn.index]:
        add_names(figure, drawn, {code: country_name(code) for code in named})
    return figure


def _movers_view(change: pd.Series, most: int, barely: float) -> tuple[dict[str, Any], ...]:
    """What plotly's "update" takes: changes to the one trace, and to the layout."""
    change = change.dropna().sort_index().round(6)
    moved = change[change.abs() >= barely]
    shown = moved[moved.abs().nlargest(most).index].sort_values(kind="stable")
    dots = {
        "x": _floats(shown),
        "y": list(range(len(shown))),
        "error_x.array": _floats(-shown.clip(upper=0)),
        "error_x.arrayminus": _floats(shown.clip(lower=0)),
        "text": [text.number(value, 1, signed=True) for value in shown],
        # A number goes above its dot, on the side of zero, where there is always room.
        "textposition": ["top right" if value < 0 else "top left" for value in shown],
    }
    layout = {
        "yaxis.tickvals": dots["y"],
        "yaxis.ticktext": [_wrapped(country_name(code), 16) for code in shown.index],
        "title.text": f"{len(change) - len(moved)} of {len(change)} countries move by less than "
        f"{barely:g} point{'s' * (barely != 1)}.<br>Of the others, {(moved > 0).sum()} rise and "
        f"{(moved < 0).sum()} fall.",
    }
    return {key: [values] for key, values in dots.items()}, layout


def movers(
    changes: Mapping[Any, pd.Series], axis: str, start: Any, most: int = 10, barely: float = 1
) -> go.Figure:
    """The countries that change most, with a button for each label. `changes` are in points."""
    views = {label: _movers_view(change, most, barely) for label, change in changes.items()}
    buttons = [
        {"label": str(label), "method": "update", "args": list(view)}
        for label, view in views.items()
    ]
    menu = {"buttons": buttons, "active": list(views).index(start), "x": 1, "xanchor": "right"}
    shown = [dots["x"][0] for dots, _ in views.values()]
    ends = [0, *(x for values in shown for x in values)]
    room, count = max(0.08 * (max(ends) - min(ends)), barely), max(1, *map(len, shown))
    figure = _figure([], axis, "").add_scatter(
        error_x={"width": 0, "thickness": 4}, mode="markers+text", marker_size=10, hoverinfo="skip"
    )
    figure.update_xaxes(range=[min(ends) - room, max(ends) + room])
    figure.update_yaxes(range=[count - 0.5, -0.8], showgrid=False, zeroline=False)
    figure.update_layout(updatemenus=[menu], showlegend=False, height=70 + 34 * count)
    figure.plotly_update(*views[start])
    table = pd.DataFrame(changes).dropna(how="all").sort_index().round(6)
    columns = {f"{axis}, at {label}": _floats(column) for label, column in table.items()}
    figure.update_traces(meta=stated({"Country": map(country_name, table.index)} | columns))
    return figure


def _iso(day: Any) -> str:
    return f"{pd.Timestamp(day):%Y-%m-%d}"


def timeline_parts(
    scores: Mapping[Any, float | None],
    alarms: Iterable[Any] = (),
    events: Iterable[Any] | Mapping[Any, str] = (),
    threshold: float | None = None,
    axis: str = "Score",
) -> dict[str, Any]:
    """`timeline` as plain JSON, which is many times quicker to make than a plotly figure."""
    days, values = [*map(pd.Timestamp, scores)], [*scores.values()]
    line = {"y": _floats(values), "mode": "lines", "line": {"width": 1.5}, "showlegend": False}
    if len(steps := {later - day for day, later in pairwise(days)}) == 1:
        line |= {"x0": _iso(days[0]), "dx": 1000 * steps.pop().total_seconds()}
    else:
        line["x"] = [_iso(day) for day in days]
    data = [line | {"name": axis}]
    if raised := [pd.Timestamp(day) for day in alarms]:
        # Where a score stands for a week, an alarm sits at its week's.
        heights = _floats(pd.Series(values, days, float).reindex(raised, method="nearest"))
        dots = {"x": [*map(_iso, raised)], "y": [height or threshold or 0 for height in heights]}
        marker = {"symbol": "triangle-down", "size": 11, "color": RED}
        tips = {"hovertext": [f"Alarm on {day}" for day in map(_iso, raised)], "hoverinfo": "text"}
        data.append(dots | {"mode": "markers", "marker": marker, "name": "Alarm"} | tips)
    shapes, notes = [], []
    labels = events if isinstance(events, Mapping) else dict.fromkeys(events, "")
    for n, (start, label) in enumerate(labels.items()):
        day = _iso(start)
        rule = {"x0": day, "x1": day, "y0": 0, "y1": 1, "yref": "paper", "name": "Recorded event"}
        dashed = {"color": GREEN, "dash": "dash", "width": 1.5}
        shapes.append(rule | {"type": "line", "line": dashed, "showlegend": n == 0})
        if label:
            is_late = bisect_right(days, pd.Timestamp(start)) > len(days) / 2
            side = (
                {"xanchor": "right", "xshift": -9} if is_late else {"xanchor": "left", "xshift": 9}
            )
            top = {"y": 1, "yref": "paper", "yanchor": "top", "showarrow": False}
            notes.append({"text": _wrapped(label, 19), "x": day} | top | side)
    if threshold is not None:
        rule = {"x0": 0, "x1": 1, "xref": "paper", "y0": threshold, "y1": threshold}
        key = {"name": "Threshold", "showlegend": True}
        shapes.append(rule | {"type": "line", "line": _DOTTED} | key)
    layout = {
        "xaxis": {"type": "date"},
        "yaxis": {"title": {"text": axis}, "rangemode": "tozero"},
        "showlegend": bool(raised or shapes),
    }
    return {
        "data": data,
        "layout": layout | {"shapes": shapes, "annotations": notes, "height": 260},
    }


def timeline(
    scores: pd.Series,
    alarms: Iterable[Any] = (),
    events: Iterable[Any] | Mapping[Any, str] = (),
    threshold: float | None = None,
    axis: str = "Score",
) -> go.Figure:
    """Scores by date. `alarms` and `events` are dates; a mapping gives each event a label."""
    return go.Figure(timeline_parts(scores.sort_index().to_dict(), alarms, events, threshold, axis))
