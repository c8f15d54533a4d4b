"""Draws a plotly figure's JSON as HTML and SVG, so that a page shows it without scripts.

Positions across are percentages and text is never scaled, so one drawing suits every width.
Text takes the page's colour, so it suits both themes too.
"""

import html
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from heldout.report.axes import LETTER, PHONE_WIDTH, Axis, Undrawable

Spec = Mapping[str, Any]
LINE_HEIGHT = 15
# Outlines 10 px wide, by plotly's names.
_SYMBOLS = {
    "circle": "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "square": "M-4.5-4.5h9v9h-9z",
    "diamond": "M0-6L6 0L0 6L-6 0z",
    "triangle-up": "M0-6L6 4H-6z",
    "triangle-down": "M0 6L6-4H-6z",
    "cross": "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z",
    "x": "M0-3l3-3 3 3-3 3 3 3-3 3-3-3-3 3-3-3 3-3-3-3 3-3z",
    "star": "M0-7L2-2H7L3 1 4 6 0 3-4 6-3 1-7-2H-2z",
}
_DASHES = {"solid": None, "dot": "2 4", "dash": "6 4", "longdash": "10 4", "dashdot": "6 4 2 4"}
# A figure with any other key goes to plotly.js, so that no part of it is silently left out.
_KNOWN = {
    "layout": "template height xaxis yaxis shapes annotations showlegend legend margin title "
    "updatemenus hovermode width",
    "axis": "title type range rangemode tickvals ticktext ticksuffix tickmode visible zeroline "
    "showgrid showticklabels anchor domain",
    "trace": "type x y x0 dx mode name marker line error_x error_y text textposition hovertext "
    "hoverinfo hovertemplate customdata showlegend legendgroup visible opacity orientation zorder "
    "xaxis yaxis cliponaxis meta",
    "marker": "color size symbol opacity line",
    "line": "color width dash",
    "error": "array arrayminus width thickness color",
    "shape": "type x0 x1 y0 y1 xref yref line fillcolor opacity layer name showlegend",
    "annotation": "text x y xref yref xanchor yanchor align showarrow xshift yshift "
    "ax ay arrowhead arrowwidth arrowcolor standoff",
}


def _known(part: str, given: Spec) -> Spec:
    if unknown := set(given) - set(_KNOWN[part].split()):
        raise Undrawable(f"{part}: {', '.join(sorted(unknown))}")
    return given


def safe(text: object) -> str:
    """One line of HTML that Quarto cannot take for a shortcode."""
    return html.escape(" ".join(str(text).split())).replace("{", "&#123;")


def _tag(name: str, *inside: str, **attributes: Any) -> str:
    values = "".join(
        f' {key.strip("_").replace("_", "-")}="{safe(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{values}>{''.join(inside)}</{name}>"


def _lines(text: object) -> list[str]:
    """plotly's text may hold tags and entities."""
    lines = re.split(r"<br ?/?>", str(text))
    return [html.unescape(re.sub(r"</?[a-z][^>]*>", "", line)) for line in lines]


def plain(text: object) -> str:
    return " ".join(_lines(text))


def _title(owner: Spec, role: str) -> str:
    words = plain(owner.get("title", {}).get("text", ""))
    return _tag("div", safe(words), class_=role) if words else ""


def _short(number: float) -> str:
    return f"{round(number, 1) + 0.0:g}"


def _text(text: object, x: float, y: float, anchor: str, hang: float, dx: float = 0) -> str:
    """`hang` is how much of the text lies below `y`, from 0 to 1."""
    lines = _lines(text)
    top = y - (1 - hang) * LINE_HEIGHT * len(lines) + 12
    place = {"x": f"{_short(100 * x)}%", "dx": dx or None, "text_anchor": anchor}
    return "".join(
        _tag("text", safe(line), y=_short(top + n * LINE_HEIGHT), **place)
        for n, line in enumerate(lines)
    )


def _stroke(path: str, line: Spec, colour: str, width: float = 2) -> str:
    if (dash := _known("line", line).get("dash", "solid")) not in _DASHES:
        raise Undrawable(f"the dash {dash}")
    return _tag(
        "path",
        d=path,
        stroke=line.get("color", colour),
        stroke_width=line.get("width", width),
        stroke_dasharray=_DASHES[dash],
    )


def _each(value: Any, count: int) -> Sequence[Any]:
    return [*value, *[None] * count][:count] if isinstance(value, list) else [value] * count


def steps(trace: Spec) -> list[Any]:
    """The x values of a trace that gives only their start and their step."""
    start, step = trace.get("x0", 0), trace.get("dx", 1)
    offsets = [n * step for n in range(len(trace["y"]))]
    if isinstance(start, str):
        first = datetime.fromisoformat(start)
        return [(first + timedelta(milliseconds=offset)).isoformat() for offset in offsets]
    return [start + offset for offset in offsets]


class _Trace:
    def __init__(self, spec: Spec, colour: str) -> None:
        if spec.get("type", "scatter") != "scatter" or "y" not in spec:
            raise Undrawable(f"a trace of type {spec.get('type')}")
        if (spec.get("xaxis", "x"), spec.get("yaxis", "y")) != ("x", "y"):
            raise Undrawable("a second axis")
        self.spec, self.marker = _known("trace", spec), _known("marker", spec.get("marker", {}))
        if any(isinstance(value, list) for value in self.marker.values()):
            raise Undrawable("markers that differ within a trace")
        self.colour = self.marker.get("color", spec.get("line", {}).get("color", colour))
        self.values = {"y": spec["y"], "x": _each(spec.get("x") or steps(spec), len(spec["y"]))}
        self.mode = spec.get("mode", "lines+markers" if len(spec["y"]) < 20 else "lines")

    def whiskers(self, side: str) -> Iterator[tuple[int, float, float]]:
        """The place in the trace of each point that has an interval, and the interval's ends."""
        bars = _known("error", self.spec.get(f"error_{side}", {}))
        above = bars.get("array", [])
        reaches = zip(self.values[side], bars.get("arrayminus", above), above, strict=False)
        for n, (value, down, up) in enumerate(reaches):
            if isinstance(value, str):
                raise Undrawable("intervals that are not numbers")
            if None not in (value, down, up) and (down or up):
                yield n, value - down, value + up

    def extent(self, side: str) -> list[Any]:
        return [*self.values[side], *(end for _, *ends in self.whiskers(side) for end in ends)]

    def symbol(self, **attributes: Any) -> str:
        name = str(self.marker.get("symbol", "circle"))
        if name.removesuffix("-open") not in _SYMBOLS:
            raise Undrawable(f"the symbol {name}")
        hollow = {"fill": "transparent", "stroke": self.colour, "stroke_width": 1.8}
        return _tag(
            "path",
            d=_SYMBOLS[name.removesuffix("-open")],
            transform=f"scale({self.marker.get('size', 6) / 10:g})",
            opacity=self.marker.get("opacity"),
            **(hollow if name.endswith("-open") else {"fill": self.colour}),
            **attributes,
        )

    def key(self) -> str:
        line = _stroke("M-9 0H9", self.spec.get("line", {}), self.colour)
        return (line if "lines" in self.mode else "") + (
            self.symbol() if "markers" in self.mode else ""
        )


class Plot:
    def __init__(self, data: Sequence[Spec], layout: Spec, name: str, width: int = 1000) -> None:
        self.layout, self.name, self.width = _known("layout", layout), name, width
        colours = layout["template"]["layout"]["colorway"]
        traces = [_Trace(trace, colours[n % len(colours)]) for n, trace in enumerate(data)]
        self.traces = [trace for trace in traces if trace.spec.get("visible", True) is True]
        self.shapes = [_known("shape", shape) for shape in layout.get("shapes", [])]
        self.axes = {side: self._axis(side) for side in "xy"}
        # plotly's height includes the axis below the plot.
        self.height = layout["height"] - 60

    def _axis(self, side: str) -> Axis:
        values = [value for trace in self.traces for value in trace.extent(side)]
        for shape in self.shapes:
            if shape.get(f"{side}ref", side) == side:
                values += [shape.get(f"{side}0"), shape.get(f"{side}1")]
        return Axis(_known("axis", self.layout.get(f"{side}axis", {})), values)

    def _share(self, owner: Spec, key: str) -> float:
        """A shape's or an annotation's coordinate, which may be given as a share already."""
        side = key[0]
        value: Any = owner.get(key)
        if owner.get(f"{side}ref", side) == side:
            # plotly takes an annotation's place on a log axis, unlike a shape's, in powers of ten.
            is_power = key == side and self.axes[side].type == "log" and value is not None
            value = self.axes[side].share(10**value if is_power else value)
        if value is None:
            raise Undrawable(f"a shape or annotation without {key}")
        return float(value)

    def _down(self, share: float) -> float:
        return float(self.height * (1 - share))

    def _point(self, x: float, y: float) -> str:
        return f"{_short(self.width * x)} {_short(self._down(y))}"

    def _grid(self) -> Iterator[str]:
        for side, axis in self.axes.items():
            shown = axis.layout.get("visible", True)
            zero = axis.share(0) if axis.type == "linear" else None
            rules = {
                "grid": [at for at, _ in axis.ticks() if axis.layout.get("showgrid", True)],
                "zero": [zero] if zero is not None and axis.layout.get("zeroline", shown) else [],
            }
            for role, shares in rules.items():
                path = "".join(
                    f"M{self._point(at, 0)}V0"
                    if side == "x"
                    else f"M{self._point(0, at)}H{self.width}"
                    for at in shares
                )
                yield _tag("path", d=path, class_=role) if path else ""

    def _tick_labels(self) -> Iterator[str]:
        taken = -float(PHONE_WIDTH)
        for at, label in sorted(self.axes["x"].labels()):
            half = LETTER * len(label) / 2
            if at * PHONE_WIDTH - half >= taken:
                taken = at * PHONE_WIDTH + half + 4
                anchor = "end" if at * PHONE_WIDTH + half > PHONE_WIDTH + 12 else "middle"
                yield _text(label, at, self.height + 4, anchor, 1)
        for at, label in self.axes["y"].labels():
            yield _text(label, 0, self._down(at), "end", 0.5, -6)

    def _shape(self, shape: Spec) -> str:
        x0, y0, x1, y1 = (self._share(shape, key) for key in ("x0", "y0", "x1", "y1"))
        corners = {"line": [(x0, y0), (x1, y1)], "rect": [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]}
        if (kind := shape.get("type", "rect")) not in corners:
            raise Undrawable(f"a {kind}")
        path = "M" + "L".join(self._point(*corner) for corner in corners[kind])
        outline = _stroke(path + "z" * (kind == "rect"), shape.get("line", {}), "currentColor")
        return _tag("g", outline, fill=shape.get("fillcolor"), opacity=shape.get("opacity"))

    def _shares(self, trace: _Trace) -> list[tuple[Any, Any]]:
        x, y = (map(self.axes[side].share, trace.values[side]) for side in "xy")
        return list(zip(x, y, strict=True))

    def _strokes(self, trace: _Trace) -> Iterator[str]:
        points = self._shares(trace)
        for side, axis in self.axes.items():
            path = ""
            for n, *ends in trace.whiskers(side):
                if None not in points[n]:
                    (x, y), shares = points[n], [axis.share(end) or 0 for end in ends]
                    pair = (self._point(*((at, y) if side == "x" else (x, at))) for at in shares)
                    path += "M" + "L".join(pair)
            bars = trace.spec.get(f"error_{side}", {})
            if path:
                yield _stroke(path, {}, bars.get("color", trace.colour), bars.get("thickness", 2))
        if "lines" in trace.mode:
            runs = groupby(points, key=lambda point: None not in point)
            # "h0" leaves a dot where a run is a single point.
            path = "".join(
                "M" + " ".join(self._point(*point) for point in run) + "h0"
                for is_known, run in runs
                if is_known
            )
            yield _stroke(path, trace.spec.get("line", {}), trace.colour)

    def _marks(self, place: int, trace: _Trace) -> Iterator[str]:
        points, symbol = self._shares(trace), f"{self.name}-{place}"
        notes = (
            _each(trace.spec.get(key), len(points)) for key in ("hovertext", "text", "textposition")
        )
        if "markers" in trace.mode:
            yield _tag("defs", trace.symbol(id=symbol))
        for (x, y), hover, label, position in zip(points, *notes, strict=True):
            if x is None or y is None or not (0 <= x <= 1 and 0 <= y <= 1):
                continue
            down = self._down(y)
            if "markers" in trace.mode:
                tip = _tag("title", "&#10;".join(map(safe, _lines(hover)))) if hover else ""
                yield _tag("use", tip, href=f"#{symbol}", x=f"{_short(100 * x)}%", y=_short(down))
            if "text" in trace.mode and label not in (None, ""):
                level, side = (position or "middle center").split()
                hang, dy = {"top": (0, -4), "middle": (0.5, 0), "bottom": (1, 4)}[level]
                anchor, dx = {"left": ("end", -7), "right": ("start", 7)}.get(side, ("middle", 0))
                yield _text(label, x, down + dy, anchor, hang, dx)

    def _annotation(self, note: Spec) -> str:
        x, y = self._share(_known("annotation", note), "x"), self._down(self._share(note, "y"))
        dx, dy, leader = note.get("xshift", 0), -note.get("yshift", 0), ""
        if note.get("showarrow", True):
            if note.get("arrowhead") != 0 or not (note.get("ax") or note.get("ay")):
                raise Undrawable("an arrow with a head")
            dx, dy = note.get("ax", -10), note.get("ay", -30)
            gap = note.get("standoff", 0) / math.hypot(dx, dy)
            path = f"M{_short(gap * dx)} {_short(gap * dy)}L{dx} {dy}"
            line = _stroke(path, {}, note.get("arrowcolor", "currentColor"), 1)
            place = {"x": f"{_short(100 * x)}%", "y": _short(y), "overflow": "visible"}
            leader = _tag("svg", line, class_="leader", **place)
        anchor = {"left": "start", "right": "end"}.get(note.get("xanchor", ""), "middle")
        hang = {"top": 1, "bottom": 0}.get(note.get("yanchor", ""), 0.5)
        return leader + _text(note.get("text", ""), x, y + dy, anchor, hang, dx)

    def legend_keys(self) -> list[tuple[str, str]]:
        """Each entry of the legend: its sample, 20 px wide around the origin, and its name."""
        keys = [
            (trace.key(), trace.spec["name"])
            for trace in self.traces
            if trace.spec.get("name") and trace.spec.get("showlegend", True) and trace.values["y"]
        ]
        for shape in self.shapes:
            if shape.get("showlegend") and shape.get("type") == "rect":
                keys.append(
                    (_tag("path", d="M-9-6H9V6H-9z", fill=shape["fillcolor"]), shape["name"])
                )
            elif shape.get("showlegend"):
                path = "M0-7V7" if shape["x0"] == shape["x1"] else "M-9 0H9"
                keys.append((_stroke(path, shape.get("line", {}), "currentColor"), shape["name"]))
        return keys if self.layout.get("showlegend", len(keys) > 1) else []

    def _legend(self) -> str:
        if not (keys := self.legend_keys()):
            return ""
        box = {"viewBox": "-10 -8 20 16", "width": 20, "height": 16}
        entries = (_tag("span", _tag("svg", key, **box), safe(plain(name))) for key, name in keys)
        return _tag("div", _title(self.layout.get("legend", {}), "of"), *entries, class_="legend")

    def svg(self) -> str:
        """The plot, as wide as its parent. Tick labels hang outside it."""
        layers = sorted(enumerate(self.traces), key=lambda pair: pair[1].spec.get("zorder", 0))
        # Lines are stretched to the page's width. Marks and text are only placed along it.
        stretched = _tag(
            "svg",
            *self._grid(),
            *map(self._shape, self.shapes),
            *(stroke for _, trace in layers for stroke in self._strokes(trace)),
            viewBox=f"0 0 {self.width} {self.height}",
            preserveAspectRatio="none",
            fill="none",
            class_="lines",
        )
        return _tag(
            "svg",
            stretched,
            _tag("g", *self._tick_labels(), class_="ticks"),
            *(mark for layer in layers for mark in self._marks(*layer)),
            *map(self._annotation, self.layout.get("annotations", [])),
            width="100%",
            height=self.height,
        )

    def html(self) -> str:
        labels = [line for _, label in self.axes["y"].labels() for line in _lines(label)]
        indent = round(LETTER * max(map(len, labels)) + 8) if labels else 0
        return (
            _title(self.layout, "note")
            + self._legend()
            + _title(self.axes["y"].layout, "y-title")
            + _tag("div", self.svg(), class_="plot", style=f"margin-left:{indent}px")
            + _title(self.axes["x"].layout, "x-title")
        )


def _updated(owner: Spec, changes: Spec) -> dict[str, Any]:
    """plotly's updates name a nested key with dots, as in "title.text"."""
    updated = dict(owner)
    for path, value in changes.items():
        key, _, rest = path.partition(".")
        updated[key] = _updated(updated.get(key, {}), {rest: value}) if rest else value
    return updated


def draw(spec: Spec, name: str, alt: str) -> str:
    """Raises Undrawable. `name` must be unique in the page. A menu becomes radio buttons."""

    def view(data: Sequence[Spec], layout: Spec, name: str) -> str:
        plot = Plot(data, layout, name).html()
        return _tag("div", plot, class_="still", role="img", aria_label=alt)

    menus = spec["layout"].get("updatemenus", [])
    buttons = menus[0].get("buttons", []) if menus else []
    updates = all(b.get("method") == "update" and len(b.get("args", ())) == 2 for b in buttons)
    if spec.get("frames") or len(menus) > 1 or not updates:
        raise Undrawable("an animation, or a menu that does more than update")
    if not buttons:
        return view(spec["data"], spec["layout"], name)
    choices = []
    for n, button in enumerate(buttons):
        restyle, relayout = button["args"]
        data = [
            _updated(trace, {k: _each(v, place + 1)[place] for k, v in restyle.items()})
            for place, trace in enumerate(spec["data"])
        ]
        checked = " checked" * (n == menus[0].get("active", 0))
        radio = f'<input type="radio" name="{safe(name)}"{checked}>'
        choices.append(_tag("label", radio, safe(plain(button.get("label", n)))))
        choices.append(view(data, _updated(spec["layout"], relayout), f"{name}-view{n}"))
    return _tag("div", *choices, class_="views")
