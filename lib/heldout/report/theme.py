"""One look for every figure, and a figure's form in a page."""

import html
import json
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from heldout.report import text

# From Okabe and Ito's colour-blind-safe set; all of them show on light and dark pages.
KIND_COLOURS = {"measured": "#1f87c9", "simulated": "#c0609a", "published": "#d98a00"}
GREY = "#8a8f98"
SYMBOLS = ["circle", "square", "triangle-up", "x", "star", "cross"]
CONFIG = {"displayModeBar": False, "responsive": True, "showSendToCloud": False}
_CLEAR = "rgba(0,0,0,0)"


def _template(kind: str) -> dict[str, Any]:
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
            "colorway": [KIND_COLOURS[kind], "#009e73", GREY, "#d55e00", "#56b4e9"],
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#767b84"},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "hovermode": "closest",
            "dragmode": False,
            "xaxis": axis,
            "yaxis": axis,
        }
    }


def specification(figure: go.Figure, kind: str) -> dict[str, Any]:
    """The themed figure as plain JSON, rounded so that it is the same on any CPU."""
    figure.layout.template = _template(kind)
    figure.layout.height = figure.layout.height or 380
    rounded = json.loads(figure.to_json(), parse_float=lambda digits: round(float(digits), 4) + 0.0)
    return dict(rounded, config=CONFIG)


def figure_block(spec: dict[str, Any], name: str, caption: str, alt: str) -> str:
    """Quarto Markdown. site/charts.js draws the figure; without scripts the alt text stands in."""
    data = json.dumps(spec, separators=(",", ":"), sort_keys=True).replace("<", "\\u003c")
    described = html.escape(html.unescape(alt)).replace("{", "&#123;")
    return (
        f"::: {{#fig-{name}}}\n```{{=html}}\n"
        f'<div class="chart" role="img" aria-label="{described}" '
        f'style="--height:{spec["layout"]["height"]}px"><p class="chart-alt">{described}</p>'
        f'<script type="application/json">{data}</script></div>\n'
        f"```\n\n{caption}\n:::\n"
    )


def figure_output(
    figure: go.Figure, label: str, title: str, caption: str, alt: str, kinds: Sequence[str]
) -> dict[str, Any]:
    """JupyterLab draws the first of these, and Quarto takes the second."""
    spec = specification(figure, kinds[0])
    words = " ".join([f"**{title}**" if title else "", caption, text.badges(kinds)]).strip()
    block = figure_block(spec, label, words, alt)
    return {"application/vnd.plotly.v1+json": spec, "text/markdown": block}
