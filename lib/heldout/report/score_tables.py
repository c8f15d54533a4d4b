"""The tables that several chapters share: scores, gains, gates, countries and tails."""

from typing import Any

import pandas as pd

from heldout.countries import countries
from heldout.evaluation.gates import Condition, Gate
from heldout.evaluation.metrics import METRICS, f1_interval, f1_score
from heldout.evaluation.scores import Scores
from heldout.panel.table import FEW_POSITIVES
from heldout.report import text
from heldout.report.tables import Cell, gain, interval_note, pipe_table, rows_of, shown


def scores_table(models: dict[str, Scores], title: str = "Model") -> pd.DataFrame:
    rows = {
        name: {METRICS[metric]: value for metric, value in scores.summary().items()}
        for name, scores in models.items()
    }
    return rows_of(rows, title)


def gains_table(pairs: dict[str, tuple[Scores, Scores]], title: str = "Comparison") -> pd.DataFrame:
    metrics = ("mean_f1", "median_f1", "pooled_f1", "auc")
    rows = {
        name: {METRICS[m]: gain(getattr(one, m) - getattr(other, m)) for m in metrics}
        for name, (one, other) in pairs.items()
    }
    return rows_of(rows, title)


def gate_table(gate: Gate) -> pd.DataFrame:
    def row(role: str, condition: Condition, is_published: bool = False) -> dict[str, Any]:
        bar = text.number(condition.bar, 0 if isinstance(condition.bar, int) else 3)
        wording = f"{'&gt;' if condition.strictly else '≥'}&nbsp;{bar}"
        value: Any = condition.value
        if isinstance(condition.bar, int) and not condition.strictly:
            value = Cell(shown(value, 0), value)
        return {
            "Gate": role,
            "Condition": condition.name,
            "Bar": Cell(text.published(wording), condition.bar, "published")
            if is_published
            else Cell(wording, condition.bar),
            "Value": value,
            "Holds": condition.holds,
        }

    deciding = "Rebased (decides)" if gate.as_published else "Decides"
    rows = [row(deciding, condition) for condition in gate.conditions]
    rows += [
        row("As published", condition, not any(condition is ours for ours in gate.conditions))
        for condition in gate.as_published
    ]
    return pd.DataFrame(rows + [row("Other tail", condition) for condition in gate.other_tail])


def f1_cell(counts: pd.Series) -> Cell:
    """A country's F1, which under ten positives is shown as counts and an interval instead."""
    if not counts["positives"]:
        return Cell("no positive", None)
    interval = interval_note(text.number(counts["f1_low"]), text.number(counts["f1_high"]))
    if counts["positives"] >= FEW_POSITIVES:
        return Cell(text.number(counts["f1"]) + interval, counts["f1"])
    found = (
        f"{counts['hits']:.0f}/{counts['positives']:.0f} found, "
        f"{counts['false_alarms']:.0f}&nbsp;false"
    )
    return Cell(f'<span data-sort="{counts["f1"]:.3f}">{found}</span>{interval}', counts["f1"])


def country_table(models: dict[str, Scores], codes: list[str]) -> pd.DataFrame:
    """Each model's F1 in these countries and, for two models, the second's gain in points."""
    counts = {
        name: scores.by_country.reindex(codes, fill_value=0) for name, scores in models.items()
    }
    first, *others = counts.values()
    table = first[["labelled", "positives"]].rename(columns=str.capitalize)
    for name, rows in counts.items():
        table[f"F1, {name}"] = [f1_cell(row) for _, row in rows.iterrows()]
    if len(others) == 1:
        changes = (others[0]["f1"] - first["f1"]).where(first["positives"] > 0)
        table["Change"] = [Cell(text.points(change), change) for change in changes]
    return table.rename_axis("country")


def tails_table(models: dict[str, Scores], tails: dict[str, list[str]]) -> pd.DataFrame:
    """Mean F1 in each tail and outside both; every later model as a paired gain on the first."""
    (first_name, first), *others = models.items()
    in_tail = {code for tail in tails.values() for code in tail}
    groups = {f"{name.capitalize()} tail": tail for name, tail in tails.items()}
    groups["All others"] = [code for code in first.f1.index if code not in in_tail]
    rows = {}
    for group, codes in groups.items():
        base = first.among(codes)
        rows[group] = {"Scored": len(base.f1), f"Mean F1, {first_name}": base.mean_f1} | {
            f"Gain, {name}": gain(scores.among(codes).mean_f1 - base.mean_f1)
            for name, scores in others
        }
    return rows_of(rows, "Countries")


def regions_table(scores: Scores, codes: list[str]) -> pd.DataFrame:
    """These countries' counts summed by subregion, so that no F1 rests on a handful of days."""
    counts = scores.by_country.loc[codes]
    regions = counts.groupby([countries()[code].subregion for code in codes])
    sums = regions[["positives", "hits", "false_alarms", "misses"]].sum()
    outcome = sums["hits"], sums["false_alarms"], sums["misses"]
    low, high = f1_interval(*outcome)
    sums = sums.assign(f1=f1_score(*outcome), f1_low=low, f1_high=high)
    return pd.DataFrame(
        {
            "Countries": regions.size(),
            "Positives": sums["positives"],
            "Found": sums["hits"],
            "False alarms": sums["false_alarms"],
            "Pooled F1": [f1_cell(row) for _, row in sums.iterrows()],
        }
    ).rename_axis("Subregion")


def gate_checklist(gate: Gate) -> str:
    return pipe_table(gate_table(gate), 3)
