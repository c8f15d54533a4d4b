"""Zero-shot transfer, leaving one country out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.splits import deal
from heldout.methods.zero_shot import predict_each, predict_nested
from heldout.panel.halves import HISTORY


def _predict_countries(
    candidates: Mapping[str, Any],
    x: NDArray[Any],
    y: NDArray[Any],
    order: NDArray[Any],
    inner_folds: int,
    held_out: NDArray[np.intp],
) -> Arrays:
    train = ~np.isnan(y)
    train[held_out] = False
    if not inner_folds:
        return {"each": predict_each(candidates, x[train], y[train], x[held_out])}
    inner_fold = order[train].argsort().argsort() % inner_folds
    return predict_nested(candidates, x[train], y[train], inner_fold, x[held_out])


def predict_rates(
    table: pd.DataFrame,
    candidates: Mapping[str, Any],
    seed: int,
    history: bool = True,
    inner_folds: int = 5,
    groups: int | None = None,
) -> pd.DataFrame:
    """Each country's rate by each candidate, none of which saw its target.

    With `inner_folds`, also the `chosen` candidate's `estimate` and two 90% intervals. With
    `groups`, countries are left out that many ways instead of one by one.
    """
    features = table.drop(columns=["target", *([] if history else HISTORY)])
    # Logarithms differ in their last bit between CPUs, and a tied split would follow that bit.
    x = pd.get_dummies(features).astype(float).round(9).to_numpy()
    y = table["target"].to_numpy()
    order = deal(table.index, len(table), seed).reindex(table.index).to_numpy()
    part = np.where(np.isnan(y), -1, order % (groups or len(table)))
    held_out = [np.flatnonzero(part == p) for p in np.unique(part)]
    jobs = [(candidates, x, y, order, inner_folds, rows) for rows in held_out]
    results = run(_predict_countries, jobs, "Predicting countries")
    in_order = np.concatenate(held_out).argsort()
    merged = {name: np.concatenate([r[name] for r in results])[in_order] for name in results[0]}

    rates = pd.DataFrame(merged["each"], table.index, list(candidates)).assign(target=y)
    if inner_folds:
        rates["chosen"] = np.array(list(candidates))[merged["chosen"]]
        rates["estimate"] = merged["estimate"]
        for kind in ("normal", "conformal"):
            rates[[f"{kind}_low", f"{kind}_high"]] = merged[kind]
    return rates.join(simple_rivals(table))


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
