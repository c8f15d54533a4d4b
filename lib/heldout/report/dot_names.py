"""Names for chosen dots of a scatter plot: each in a free place, with a line to its own dot."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from heldout.report.axes import LETTER, PHONE_WIDTH
from heldout.report.still import LINE_HEIGHT, Plot
from heldout.report.theme import specification

_WIDTHS = (PHONE_WIDTH, 800)
# From a dot to the near end of its name, in pixels, shortest first.
_OFFSETS = [
    (round(length * math.cos(turn)), round(length * math.sin(turn)))
    for length, turn in product((16, 26, 38, 52), np.radians(range(0, 360, 30)))
]
Box = tuple[float, float, float]  # a name's left end, right end and level


def _box(dot: NDArray[np.float64], offset: tuple[int, int], name: str) -> Box:
    (x, y), width = dot + offset, LETTER * len(name)
    return (x, x + width, y) if offset[0] >= 0 else (x - width, x, y)


def _cost(dots: NDArray[np.float64], own: int, offset: tuple[int, int], box: Box) -> float:
    """Other dots that the name would stand on or beside, or that its line would cross."""
    left, right, level = box
    x, y = np.delete(dots, own, axis=0).T
    beside = (left - 10 < x) & (x < right + 10) & (abs(y - level) < LINE_HEIGHT)
    line = dots[own] + np.linspace(0.3, 1, 8)[:, None] * offset
    crossed = (np.hypot(x - line[:, :1], y - line[:, 1:]) < 5).any(axis=0)
    return float(3 * beside.sum() + crossed.sum() + math.hypot(*offset) / 40)


def add_names(figure: go.Figure, points: pd.DataFrame, names: Mapping[str, str]) -> None:
    """`points` has the `x` and `y` of every dot. One place must suit a phone and a desktop."""
    spec = specification(figure, "measured")
    plot = Plot(spec["data"], spec["layout"], "")
    shares = np.array([[*map(plot.axes[side].share, points[side])] for side in "xy"], float).T
    screens = {width: (shares - [0, 1]) * [width, -plot.height] for width in _WIDTHS}
    taken: dict[int, list[Box]] = {width: [] for width in _WIDTHS}
    for key, name in names.items():
        own, costs = list(points.index).index(key), dict.fromkeys(_OFFSETS, 0.0)
        for offset, (width, dots) in product(_OFFSETS, screens.items()):
            left, right, level = box = _box(dots[own], offset, name)
            is_outside = left < 0 or right > width + 8 or not 4 < level < plot.height - 8
            clashes = sum(
                left < b + 6 and a - 6 < right and abs(level - c) < LINE_HEIGHT + 2
                for a, b, c in taken[width]
            )
            costs[offset] += 1000 * is_outside + 100 * clashes + _cost(dots, own, offset, box)
        # Rounded, so that a last bit does not break a tie another way on another CPU.
        ax, ay = best = min(costs, key=lambda offset: round(costs[offset], 2))
        for width, dots in screens.items():
            taken[width].append(_box(dots[own], best, name))
        # plotly takes an annotation's place on a log axis in powers of ten.
        x, y = (plot.axes[side].number(points[side][key]) for side in "xy")
        leader = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": "#767b84", "standoff": 2}
        side = "left" if ax >= 0 else "right"
        figure.add_annotation(text=name, x=x, y=y, ax=ax, ay=ay, xanchor=side, **leader)
