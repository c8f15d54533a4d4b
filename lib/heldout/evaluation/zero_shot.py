"""Zero-shot transfer: each country's rate, predicted without its own target."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from heldout.evaluation.engine import Arrays, Job, run
from heldout.methods.zero_shot import Array, Choice, Fits, Mask
from heldout.panel.halves import HISTORY

_FOLDS_A_JOB = 20


def _features(table: pd.DataFrame, history: bool) -> Array:
    features = table.drop(columns=["target", *([] if history else HISTORY)])
    # Logarithms differ in their last bit between CPUs, and a tied split would follow that bit.
    return np.asarray(pd.get_dummies(features).astype(float).round(9))


def _jobs(table: pd.DataFrame, history: bool, groups: int | None, order: Array) -> Iterator[Job]:
    """Features, targets and some folds, in `order`. A fold is a training set and rows to predict.

    A country without a history is predicted by a model that was fitted without any.
    """
    y, own = table["target"].to_numpy(), table["earlier_rate"].notna().to_numpy() & history
    part = np.where(np.isnan(y), -1, table.index.argsort().argsort() % (groups or len(table)))
    for with_history, served in ((True, own), (False, ~own)):
        x = _features(table, with_history)
        folds = [
            ((part != held_out) & (part >= 0), np.flatnonzero(served & (part == held_out)))
            for held_out in pd.unique(part[served][order[served].argsort()])
        ]
        for start in range(0, len(folds), _FOLDS_A_JOB):
            yield x, y, folds[start : start + _FOLDS_A_JOB]


def _by_country(results: Sequence[Arrays]) -> Array:
    rows, values = (np.concatenate([r[name] for r in results]) for name in ("rows", "values"))
    return values[rows.argsort()]


def _predict(
    candidates: Sequence[Any], x: Array, y: Array, folds: Sequence[tuple[Mask, Array]]
) -> Arrays:
    fits = Fits(x, y)
    rates = [np.column_stack([fits.predict(c, *fold) for c in candidates]) for fold in folds]
    return {"rows": np.concatenate([rows for _, rows in folds]), "values": np.vstack(rates)}


def _choose(
    candidates: Sequence[Any],
    x: Array,
    y: Array,
    folds: Sequence[tuple[Mask, Array]],
    order: Array,
    inner_folds: int,
) -> Arrays:
    fits, values = Fits(x, y), []
    for train, rows in folds:
        inner_fold = np.full(len(y), -1)
        inner_fold[train] = order[train].argsort().argsort() % inner_folds
        choice = Choice.among(candidates, fits, inner_fold, rows)
        margin = choice.normal_margin()
        values += [(choice.place, margin, *ends) for ends in choice.conformal_interval()]
    return {"rows": np.concatenate([rows for _, rows in folds]), "values": np.array(values)}


def predict_each(
    table: pd.DataFrame,
    candidates: Mapping[str, Any],
    history: bool = True,
    groups: int | None = None,
) -> pd.DataFrame:
    """Each country's rate by each candidate. No seed has a say in these.

    With `groups`, countries are left out that many ways instead of one by one.
    """
    models = list(candidates.values())
    jobs = [(models, *job) for job in _jobs(table, history, groups, np.arange(len(table)))]
    rates = _by_country(run(_predict, jobs, "Predicting countries"))
    return pd.DataFrame(rates, table.index, list(candidates)).clip(0, 1)


def predict_nested(
    table: pd.DataFrame,
    candidates: Mapping[str, Any],
    seeds: Sequence[int],
    inner_folds: int = 5,
    history: bool = True,
    groups: int | None = None,
) -> dict[str, pd.DataFrame]:
    """The candidate `chosen` without each country, its `estimate`, and two 90% intervals.

    Each is a table of countries by seeds. A seed deals the other countries into the inner folds.
    """
    models, jobs = list(candidates.values()), []
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(table))[table.index.argsort().argsort()]
        # Countries that are next to each other in the deal share an inner training set.
        jobs += [(models, *job, order, inner_folds) for job in _jobs(table, history, groups, order)]
    results = iter(run(_choose, jobs, "Choosing candidates"))
    choices = [_by_country(list(islice(results, len(jobs) // len(seeds)))) for _ in seeds]
    place, margin, low, high = np.transpose(choices)  # each is (countries, seeds)
    each = predict_each(table, candidates, history, groups)
    estimate = np.take_along_axis(each.to_numpy(), place.astype(int), axis=1)
    rates = {
        "estimate": estimate,
        "normal_low": estimate - margin,
        "normal_high": estimate + margin,
        # CV+ centres on the inner models, and may just miss the full model's estimate.
        "conformal_low": np.minimum(low, estimate),
        "conformal_high": np.maximum(high, estimate),
    }
    found = {name: values.clip(0, 1) for name, values in rates.items()}
    found["chosen"] = np.array(list(candidates))[place.astype(int)]
    return {name: pd.DataFrame(values, table.index, list(seeds)) for name, values in found.items()}


def simple_rivals(table: pd.DataFrame) -> pd.DataFrame:
    """Guesses that need no model. Each leaves the country's own target out."""
    measured = table.dropna(subset="target")
    target, subregion = measured["target"].to_numpy(), measured["subregion"].to_numpy()
    guesses = []
    for code, own_region in table["subregion"].items():
        others = measured.index != code
        nearby = others & (subregion == own_region)
        regional = target[nearby if nearby.any() else others].mean()
        guesses.append((target[others].mean(), np.median(target[others]), regional))
    rivals = pd.DataFrame(guesses, table.index, ["flat", "median", "regional"])
    return rivals.assign(persistence=table["earlier_rate"].fillna(rivals["flat"]))
