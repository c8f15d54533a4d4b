"""The tables that several chapters share: scores, gains, countries and tails, and a gate's list."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd

from heldout.countries import countries
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.gates import Condition, Gate
from heldout.evaluation.metrics import METRICS, f1_interval, f1_score
from heldout.evaluation.scores import Scores
from heldout.panel.table import FEW_POSITIVES
from heldout.report import tables, text
from heldout.report.tables import Cell, rows_of

_COUNTED = "clean_false_alarms"
_SHOWN_AS: dict[str, Callable[[Estimate], Cell]] = {
    "points": tables.gain,
    "score": tables.score,
    "percent": tables.percent,
    "count": tables.count,
    "number": partial(tables.as_cell, digits=2),
}


def scores_table(models: dict[str, Scores], title: str = "Model") -> pd.DataFrame:
    def cell(scores: Scores, metric: str) -> Cell:
        if metric != _COUNTED:
            return tables.score(getattr(scores, metric))
        flagged = tables.count(scores.clean_flagged.value)
        places = f"in {flagged.shown} {'country' if flagged.value == 1 else 'countries'}"
        return tables.noted(
            tables.count(scores.clean_false_alarms), places, countries=flagged.value
        )

    rows = {
        name: {heading: cell(scores, metric) for metric, heading in METRICS.items()}
        for name, scores in models.items()
    }
    return rows_of(rows, title)


def gains_table(pairs: dict[str, tuple[Scores, Scores]], title: str = "Comparison") -> pd.DataFrame:
    def cell(difference: Estimate, metric: str) -> Cell:
        is_count = metric == _COUNTED
        return tables.count(difference, signed=True) if is_count else tables.gain(difference)

    metrics = ("mean_f1", _COUNTED, "median_f1", "pooled_f1", "auc")
    rows = {
        name: {METRICS[m]: cell(getattr(one, m) - getattr(other, m), m) for m in metrics}
        for name, (one, other) in pairs.items()
    }
    return rows_of(rows, title)


def gates_table(gates: Mapping[str, Gate], title: str) -> pd.DataFrame:
    """One gate under several conditions, by its first measure and its verdict."""
    rows = {}
    for name, gate in gates.items():
        first = gate.conditions[0]
        rows[name] = {
            first.name: _SHOWN_AS[first.unit](first.value),
            "Verdict": text.outcome(gate),
            "Seeds that pass": "{passed} of {tried}".format(**gate.seeds),
        }
    return rows_of(rows, title)


def _written(condition: Condition) -> Callable[[float], str]:
    """How to write its numbers, with digits enough that a near miss does not look like its bar."""
    unit, value = condition.unit, condition.value.value
    scale = 1 if unit in ("count", "number") else 100
    least = {"count": 0, "number": 2}.get(unit, 1)
    apart = (
        n for n in range(least, 5) if round(scale * value, n) != round(scale * condition.bar, n)
    )
    digits = next(apart, least)
    if unit == "count" and not digits:
        return text.count
    form = partial(text.number, digits=digits, signed=unit == "points")
    return lambda number: form(scale * number) + "%" * (unit == "percent")


def _check(condition: Condition, is_published: bool = False) -> str:
    form, unit = _written(condition), " points" * (condition.unit == "points")
    inclusive, strict = ("at most", "under") if condition.at_most else ("at least", "over")
    bar = text.published(form(condition.bar)) if is_published else form(condition.bar)
    needed = f"needs {strict if condition.strictly else inclusive} {bar}"
    if not condition.measured:
        outcome, found = '<span class="outcome">? Unknown</span>', "cannot be measured"
    else:
        look, words = ("met", "\u2713 Met") if condition.holds else ("unmet", "\u2717 Not met")
        outcome = f'<span class="outcome {look}">{words}</span>'
        found = f"**{form(condition.value.value)}{unit}**"
        if not pd.isna(condition.value.interval[0]):
            found += " ({} to {})".format(*map(form, condition.value.interval))
    return f"- {outcome} {text.escape(condition.name)}: {found}; {needed}."


def gate_checklist(gate: Gate) -> str:
    """The conditions that decide the verdict and, folded below, those that are shown beside it."""

    def checks(conditions: Sequence[Condition], is_published: bool = False) -> str:
        return "\n".join(_check(condition, is_published) for condition in conditions)

    beside = {
        "Against Voidly's own bars, which were set on other data": checks(gate.as_published, True),
        "In the other tail": checks(gate.other_tail),
    }
    folded = "".join(f"{title}:\n\n{lines}\n\n" for title, lines in beside.items() if lines)
    parts = [
        '<div class="gate">',
        "To be promoted, it must meet every condition. Brackets hold 95% intervals.",
        checks(gate.conditions),
        "The scored country's labels were not held out from it, so it cannot be promoted."
        * gate.oracle,
        folded and f"<details>\n<summary>Checks that do not decide</summary>\n\n{folded}</details>",
        "</div>",
    ]
    return "\n\n".join(filter(None, parts))


def _f1_cell(counts: pd.Series) -> Cell:
    """A country's F1, which under ten positives is shown as counts and an interval instead."""
    if not counts["positives"]:
        return Cell("no positive", None, parts={"reading": "no positive"})
    cell = tables.score(counts["f1"], (counts["f1_low"], counts["f1_high"]))
    if counts["positives"] >= FEW_POSITIVES:
        return cell
    hits, positives, false = (
        tables.count(counts[n]) for n in ("hits", "positives", "false_alarms")
    )
    found = f"{hits.shown} of {positives.shown} found, {false.shown}&nbsp;false"
    interval = cell.shown.partition(" ")[2]
    parts = {"found": hits.value, "of positives": positives.value, "false positives": false.value}
    shown = f'<span data-sort="{cell.value}">{found}</span> {interval}'
    return Cell(shown, None, parts={**cell.parts, **parts})


def _change_cell(old: pd.Series, new: pd.Series) -> Cell | None:
    if not old["positives"]:
        return None
    if old["positives"] >= FEW_POSITIVES:
        return tables.gain(new["f1"] - old["f1"])
    found, false = (tables.count(new[n] - old[n], signed=True) for n in ("hits", "false_alarms"))
    shown = f"{found.shown} found, {false.shown}&nbsp;false"
    key = tables.gain(new["f1"] - old["f1"]).value
    parts = {"found": found.value, "false positives": false.value}
    return Cell(f'<span data-sort="{key}">{shown}</span>', None, parts=parts)


def f1_changes(before: Scores, after: Scores, titles: tuple[str, str]) -> pd.DataFrame:
    """By country, for a tail table. Under ten positives it gives days instead of F1."""
    rows = {}
    for code, old in before.by_country.query("labelled > 0").iterrows():
        new = after.by_country.loc[code]
        rows[code] = _f1_cell(old), _f1_cell(new), _change_cell(old, new)
    return pd.DataFrame(list(rows.values()), list(rows), [*titles, "Change"])


def country_table(by_country: pd.DataFrame) -> pd.DataFrame:
    """Days and F1 in each country that has a positive."""
    counts = by_country[by_country["positives"] > 0]
    table = counts[["labelled", "positives"]].rename(columns=str.capitalize).rename_axis("country")
    return table.assign(F1=[_f1_cell(row) for _, row in counts.iterrows()])


def tails_table(models: dict[str, Scores], tails: dict[str, list[str]]) -> pd.DataFrame:
    """Mean F1 in each tail and outside both; every later model as a paired gain on the first."""
    (first_name, first), *others = models.items()
    in_tail = {code for tail in tails.values() for code in tail}
    groups = {f"{name.capitalize()} tail": tail for name, tail in tails.items()}
    groups["All others"] = [code for code in first.f1.index if code not in in_tail]
    rows = {}
    for group, codes in groups.items():
        base = first.among(codes)
        rows[group] = {"Scored": len(base.f1), f"Mean F1, {first_name}": tables.score(base.mean_f1)}
        for name, scores in others:
            rows[group][f"Gain, {name}"] = tables.gain(scores.among(codes).mean_f1 - base.mean_f1)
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
            "Found": sums["hits"].map(tables.count),
            "False positives": sums["false_alarms"].map(tables.count),
            "Pooled F1": [_f1_cell(row) for _, row in sums.iterrows()],
        }
    ).rename_axis("Subregion")
