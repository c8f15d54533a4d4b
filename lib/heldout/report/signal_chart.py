"""A signal's measurements over time, with recorded events, alarms and unmonitored days marked.

`signal_chart` gives plotly's JSON, which report/still.py draws in a page. `standalone` makes one
SVG file of such charts.
"""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.report.axes import LETTER
from heldout.report.still import Plot, Spec
from heldout.report.theme import GREEN, GREY, KIND_COLOURS, RED, template

_HALF_A_DAY = pd.Timedelta(hours=12)
_SECOND_LINE = {"measured": "#8f6fd6", "simulated": "#56b4e9"}
_WIDTH, _MARGIN, _PLOT_LEFT = 760, 20, 90
_STYLE = """
text { fill: #1d2127; font-size: 13px; }
text { font-family: Helvetica, Arial, "Liberation Sans", "DejaVu Sans", sans-serif; }
.title { font-size: 19px; font-weight: bold; }
.quiet, .ticks text { fill: #5a6069; }
.lines path { stroke-linecap: round; stroke-linejoin: round; }
.grid { stroke: #e3e5e8; }
.zero { stroke: #8a8f98; }
"""


def _moment(day: Any) -> str:
    return str(pd.Timestamp(day).isoformat())


def _line(name: str, values: pd.Series, **look: Any) -> dict[str, Any]:
    heights = [float(value) if np.isfinite(value) else None for value in values.astype(float)]
    days = [*map(_moment, values.index)]
    return {"x": days, "y": heights, "mode": "lines", "name": html.escape(name), "line": look}


def _shapes(name: str, spans: Iterable[tuple[Any, Any]], **look: Any) -> Iterator[dict[str, Any]]:
    for n, (first, last) in enumerate(spans):
        place = {"x0": _moment(first), "x1": _moment(last), "y0": 0, "y1": 1, "yref": "paper"}
        yield place | {"name": name, "showlegend": n == 0} | look


def signal_chart(
    lines: Mapping[str, pd.Series],
    axis: str,
    *,
    usual: pd.Series | float | None = None,
    events: Iterable[Any] = (),
    alarms: Iterable[Any] = (),
    unmonitored: Iterable[tuple[Any, Any]] = (),
    event_name: str = "Recorded event",
    percent: bool = False,
    span: tuple[Any, Any] | None = None,
    top: float = np.inf,
    height: int = 170,
    kind: str = "measured",
) -> dict[str, Any]:
    """One or two `lines`, each by date. Alarms sit on the first, at its nearest date.

    `unmonitored` holds first and last days. Marks outside `span`, by default the first line's
    dates, are left out. With `percent`, the values are out of 100. A line runs off the chart
    above `top`, unless an alarm needs the room.
    """
    main = next(iter(lines.values())).astype(float)
    first, last = map(pd.Timestamp, span or main.index[[0, -1]])
    left, right = first - _HALF_A_DAY, last + _HALF_A_DAY

    def shown(days: Iterable[Any]) -> list[pd.Timestamp]:
        return [day for day in map(pd.Timestamp, days) if first <= day <= last]

    data = [
        _line(name, values, color=colour, width=1.8)
        for (name, values), colour in zip(
            lines.items(), (KIND_COLOURS[kind], _SECOND_LINE[kind])[: len(lines)], strict=True
        )
    ]
    data[0]["showlegend"] = len(lines) > 1 or usual is not None
    if usual is not None:
        level = pd.Series(usual, main.index)
        data.append(_line("Usual level", level, color=GREY, dash="dot", width=1.5))
    if raised := shown(alarms):
        heights = main.reindex(raised, method="nearest").fillna(0).tolist()
        top = max(top, *heights)
        data.append(
            {
                "x": [*map(_moment, raised)],
                "y": heights,
                "mode": "markers",
                "marker": {"symbol": "triangle-down", "size": 11, "color": RED},
                "name": "Alarm",
                "hovertext": [f"Alarm on {day:%Y-%m-%d}" for day in raised],
                "hoverinfo": "text",
            }
        )
    gaps = [
        (max(pd.Timestamp(a) - _HALF_A_DAY, left), min(pd.Timestamp(b) + _HALF_A_DAY, right))
        for a, b in unmonitored
    ]
    shade = {"fillcolor": "rgba(138,143,152,0.25)", "line": {"width": 0}}
    dashed = {"color": GREEN, "dash": "dash", "width": 1.5}
    shapes = [
        *_shapes("Not monitored", (gap for gap in gaps if gap[0] < gap[1]), type="rect", **shade),
        *_shapes(
            html.escape(event_name), ((day, day) for day in shown(events)), type="line", line=dashed
        ),
    ]
    highest = max((y for trace in data for y in trace["y"] if y is not None), default=0) or 1
    return {
        "data": data,
        "layout": {
            "template": template(kind),
            "xaxis": {"type": "date", "range": [_moment(left), _moment(right)]},
            "yaxis": {
                "title": {"text": html.escape(axis)},
                "range": [0, 1.06 * min(highest, top)],
                "ticksuffix": "%" * percent,
            },
            "shapes": shapes,
            "showlegend": True,
            # plotly's height includes the axis below the plot.
            "height": height + 60,
        },
    }


def standalone(charts: Sequence[Spec], title: str, source: str, subtitle: str = "") -> str:
    """One SVG that needs no other file: the charts one below the other, on white."""
    parts, y = [], _MARGIN

    def write(words: str, role: str, letters: int, step: int) -> None:
        nonlocal y
        for line in textwrap.wrap(words, letters):
            y += step
            parts.append(f'<text class="{role}" x="{_MARGIN}" y="{y}">{html.escape(line)}</text>')

    write(title, "title", 62, 24)
    write(subtitle, "quiet", 100, 19)
    width = _WIDTH - _PLOT_LEFT - 2 * _MARGIN
    for n, chart in enumerate(charts):
        plot = Plot(chart["data"], chart["layout"], f"chart{n}", width)
        y += 10
        write(html.unescape(chart["layout"]["yaxis"]["title"]["text"]), "axis", 100, 18)
        x = float(_WIDTH)
        for sample, name in plot.legend_keys():
            room = 36 + LETTER * len(html.unescape(name))
            x, y = (_MARGIN, y + 20) if x + room > _WIDTH else (x, y)
            parts.append(
                f'<g transform="translate({x + 10:.0f} {y - 4})">{sample}'
                f'<text x="14" y="4">{html.escape(html.unescape(name))}</text></g>'
            )
            x += room
        box = f'x="{_PLOT_LEFT}" y="{y + 16}" width="{width}" height="{plot.height}"'
        parts.append(f"<svg {box}>{plot.svg()}</svg>")
        y += plot.height + 42
    write(source, "quiet", 100, 18)
    size = f'width="{_WIDTH}" height="{y + _MARGIN}"'
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y + _MARGIN}" '
        f'role="img"><title>{html.escape(title)}</title><style>{_STYLE}</style>'
        f'<rect {size} fill="#fff"></rect>'
        # As an attribute, because programs that make a PNG do not all read it from a style.
        + "".join(parts).replace("<svg ", '<svg overflow="visible" ')
        + "</svg>\n"
    )
    # XML has no way to write most control characters.
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", drawing)
