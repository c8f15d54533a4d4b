"""One look for every figure, and a figure's form in a page."""

import base64
import html
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from heldout.report import still, text
from heldout.report.axes import Undrawable
from heldout.report.figure_table import csv_link

# From Okabe and Ito's colour-blind-safe set; all of them show on light and dark pages.
KIND_COLOURS = {"measured": "#1f87c9", "simulated": "#c0609a", "published": "#d98a00"}
GREY = "#8a8f98"
GREEN = "#009e73"
RED = "#d55e00"
HEIGHT = 380
SYMBOLS = ["circle", "square", "triangle-up", "x", "star", "cross"]
CONFIG = {"displayModeBar": False, "responsive": True, "showSendToCloud": False}
_CLEAR = "rgba(0,0,0,0)"
_SOURCES = {
    "measured": "our calculation from this study's data",
    "simulated": "made-up data",
    "published": "Voidly Research",
}


def template(kind: str) -> dict[str, Any]:
    axis = {
        "gridcolor": "rgba(138,143,152,0.2)",
        "zerolinecolor": GREY,
        "automargin": True,
        # Dragging would trap a phone's scrolling.
        "fixedrange": True,
        "title": {"standoff": 8},
    }
    return {
        "layout": {
            "colorway": [KIND_COLOURS[kind], GREEN, GREY, RED, "#56b4e9", "#8f6fd6"],
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#767b84"},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "title": {"font": {"size": 13}, "x": 0, "yref": "paper", "automargin": True},
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            "dragmode": False,
            "xaxis": axis,
            "yaxis": axis,
        }
    }


def _steady(value: Any) -> Any:
    """Plain lists of numbers, rounded so that they are the same on any CPU."""
    match value:
        case {"bdata": packed, "dtype": dtype}:
            shape = [int(size) for size in value.get("shape", "-1").split(",")]
            return _steady(np.frombuffer(base64.b64decode(packed), dtype).reshape(shape).tolist())
        case dict():
            return {key: _steady(item) for key, item in value.items()}
        case list():
            return [_steady(item) for item in value]
        case float() if not np.isfinite(value):
            return None
        case float():
            return round(value, 3) if abs(value) >= 1 else float(f"{round(value, 10):.4g}") + 0.0
    return value


def specification(figure: go.Figure, kind: str) -> dict[str, Any]:
    """The themed figure as plain JSON."""
    spec = _steady(json.loads(figure.to_json()))
    spec["layout"] = {"height": HEIGHT} | spec["layout"] | {"template": template(kind)}
    return dict(spec, config=CONFIG)


def chart(spec: Mapping[str, Any], name: str, alt: str) -> str:
    """A figure as HTML. site/charts.js fetches plotly.js on request, or if nothing is drawn."""
    try:
        drawing = still.draw(spec, name, alt)
    except Undrawable:
        drawing = f'<p class="chart-alt">{still.safe(alt)}</p>'
    data = json.dumps(spec, separators=(",", ":"), sort_keys=True).replace("<", "\\u003c")
    return f'<div class="chart">{drawing}<script type="application/json">{data}</script></div>'


def source_line(kinds: Sequence[str]) -> str:
    sources = (f"{text.badges([kind])} {_SOURCES[kind]}" for kind in dict.fromkeys(kinds))
    return f'<span class="source">Source: {"; ".join(sources)}.</span>'


def figure_output(
    figure: go.Figure, label: str, title: str, caption: str, alt: str, kinds: Sequence[str]
) -> dict[str, Any]:
    """JupyterLab draws the first of these, and Quarto takes the second.

    The title stands above the figure. Without one, the caption takes its place.
    """
    spec = specification(figure, kinds[0])
    link = csv_link(spec, label, kinds[0])
    for trace in spec["data"]:
        if isinstance(trace.get("meta"), dict) and "columns" in trace["meta"]:
            del trace["meta"]
    above, below = (title, caption) if title else (caption, "")
    described = html.unescape(re.sub("</?[a-z][^>]*>", "", alt))
    block = (
        f'::: {{#fig-{label} fig-cap-location="top"}}\n'
        f"```{{=html}}\n{chart(spec, label, described)}{link}\n```\n\n"
        f"::: {{.chart-note}}\n{below} {source_line(kinds)}\n:::\n\n{above}\n:::\n"
    )
    return {"application/vnd.plotly.v1+json": spec, "text/markdown": block}
