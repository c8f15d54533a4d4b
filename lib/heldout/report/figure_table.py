"""The values behind a figure, as a table and as a link to its CSV."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from heldout.report import still, tables


def stated(columns: Mapping[str, Iterable[Any]]) -> dict[str, Any]:
    """A trace's `meta`, for one whose marks are shifted, thinned out or without their names."""
    return {"columns": list(columns), "values": [[*values] for values in columns.values()]}


def _columns(trace: still.Spec, layout: still.Spec) -> dict[str, Any]:
    meta = trace.get("meta")
    if isinstance(meta, Mapping) and "columns" in meta:
        return dict(zip(meta["columns"], meta["values"], strict=True))
    values = {key: trace.get(key) for key in ("x", "y", "z", "labels", "locations", "values")}
    if "x0" in trace and "y" in trace:
        values["x"] = still.steps(trace)
    if trace.get("type") in ("heatmap", "contour") and values["z"]:
        return {f"Column {n}": column for n, column in enumerate(zip(*values["z"], strict=False))}
    columns: dict[str, Any] = {}
    for key, cells in values.items():
        if isinstance(cells, list):
            axis = layout.get(f"{key}axis", {})
            title = still.plain(axis.get("title", {}).get("text", ""))
            title = title or ("Date" if axis.get("type") == "date" else key)
            if axis.get("ticksuffix", "") not in title:
                title = f"{title}, {axis['ticksuffix']}"
            cells = [c.removesuffix("T00:00:00") if isinstance(c, str) else c for c in cells]
            columns[f"{title} ({key})" if title in columns else title] = cells
    return columns


def figure_table(spec: still.Spec) -> pd.DataFrame:
    """A row for each point of each trace."""
    parts = []
    for trace in spec["data"]:
        columns = _columns(trace, spec["layout"])
        part = pd.DataFrame({name: pd.Series(v, dtype=object) for name, v in columns.items()})
        if len(part) and trace.get("name") and len(spec["data"]) > 1 and "Series" not in part:
            part.insert(0, "Series", still.plain(trace["name"]))
        parts += [part] if len(part) else []
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def csv_link(spec: still.Spec, name: str, kind: str) -> str:
    """HTML, which is empty for a figure without values."""
    table = figure_table(spec)
    if "Kind of data" not in table:
        table["Kind of data"] = kind
    table = table.fillna({"Kind of data": kind})
    return tables.csv_link(table, name, "figure-csv") if len(table) else ""
