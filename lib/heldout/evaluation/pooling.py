"""Partial pooling on held-out countries, with k chosen without their labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import countries
from heldout.evaluation.classify import fit_and_score, gather, with_scores
from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.metrics import confusion, f1_score
from heldout.evaluation.splits import Fold, Split, country_groups
from heldout.methods.boosting import Classifier
from heldout.methods.pooling import Pooling
from heldout.methods.thresholds import DEFAULT, best_threshold, unbalance
from heldout.panel.table import Design, Panel

_THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.05), 2)


def _scores_and_priors(
    design: Design, model: Classifier, split: Split, region: NDArray[np.intp], fold: Fold
) -> Arrays:
    test, train = np.flatnonzero(split.test(fold)), np.flatnonzero(split.train(fold))
    # The global mean is needed only by a region that has no training row.
    if np.isin(region[test], region[train]).all():
        train = train[np.isin(region[train], region[test])]
    scores = fit_and_score(design, model, split, fold, np.concatenate([test, train]))
    own, others = scores[: len(test)], scores[len(test) :]
    prior = pd.Series(others).groupby(region[train]).mean().reindex(region[test])
    base_rate = np.clip(design.y[split.train(fold)].mean(), 1e-9, 1 - 1e-9)
    return {
        "rows": test,
        "score": own,
        "prior": prior.fillna(others.mean()).to_numpy(),
        "chance": unbalance(own, base_rate),
    }


@dataclass(frozen=True)
class PoolingFolds:
    """The baseline's held-out scores, with all that any variant needs to pool them."""

    outer: pd.DataFrame
    # For each group of countries: held-out scores of all the others, from models blind to it.
    inner: dict[int, pd.DataFrame]

    def at(self, method: Pooling, k: float) -> pd.DataFrame:
        """Predictions at one k for every country."""
        return _predict(self.outer, method, k, DEFAULT)

    def nested(self, method: Pooling, k_grid: Sequence[float]) -> pd.DataFrame:
        """Predictions with the k that gave the best mean F1 outside the country's own group."""
        parts = []
        for group, held_out in self.outer.groupby("group"):
            inner = self.inner[group]
            mean_f1 = _mean_f1_of(inner)
            k = max(k_grid, key=lambda k: mean_f1(_blend(inner, method, k) >= DEFAULT))
            threshold = DEFAULT
            if method.threshold == "learned":
                blended = _blend(inner, method, k)
                threshold = _THRESHOLDS[np.argmax([mean_f1(blended >= cut) for cut in _THRESHOLDS])]
            parts.append(_predict(held_out, method, k, threshold))
        return pd.concat(parts).sort_index()


def pooling_folds(
    panel: Panel,
    model: Classifier,
    split: Split,
    inner_groups: int,
    seed: int,
    features: Sequence[str] | None = None,
) -> PoolingFolds:
    design = panel.require(countries=3).design(features)
    subregions = {code: country.subregion for code, country in countries().items()}
    region = pd.factorize(panel.rows["country"].map(subregions))[0]
    groups = country_groups(panel, inner_groups, seed)
    # A model blind to groups a and b scores b on behalf of a, and a on behalf of b.
    pairs = list(combinations([group for (group,) in groups.folds], 2))
    paired = replace(groups, folds=tuple(pairs))
    jobs = [(design, model, s, region, fold) for s in (paired, split) for fold in s.folds]
    results = run(_scores_and_priors, jobs, "Fitting folds with priors", threads=True)

    def table(parts: Sequence[Arrays]) -> pd.DataFrame:
        rows = gather(panel, parts)
        return rows.assign(group=groups.part[rows.index])

    inner = {}
    for (group,) in groups.folds:
        rows = table(
            [result for pair, result in zip(pairs, results, strict=False) if group in pair]
        )
        inner[group] = _with_sizes(rows[rows["group"] != group])
    return PoolingFolds(_with_sizes(table(results[len(pairs) :])), inner)


def _with_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    by_country = rows.groupby("country")
    return rows.assign(
        rows=by_country["label"].transform("size"),
        positives=by_country["label"].transform("sum"),
        expected_positives=by_country["chance"].transform("sum"),
    )


def _blend(rows: pd.DataFrame, method: Pooling, k: float) -> NDArray[Any]:
    score, prior, n = (rows[name].to_numpy() for name in ("score", "prior", method.n))
    return method.blend(score, prior, n, k)


def _mean_f1_of(rows: pd.DataFrame) -> Callable[[NDArray[Any]], float]:
    (country, names), labels = pd.factorize(rows["country"]), rows["label"].to_numpy()

    def mean_f1(flags: NDArray[Any]) -> float:
        _, false_alarms, misses, hits = confusion(country, labels, flags, len(names))
        return float(np.nanmean(f1_score(hits, false_alarms, misses))) if labels.any() else 0.0

    return mean_f1


def _predict(rows: pd.DataFrame, method: Pooling, k: float, threshold: float) -> pd.DataFrame:
    pooled = with_scores(rows.assign(k=k), _blend(rows, method, k), threshold)
    if method.threshold != "own":
        return pooled
    cuts = {
        country: best_threshold(days["score"].to_numpy(), days["label"].to_numpy())
        for country, days in pooled.groupby("country")
    }
    return with_scores(pooled, pooled["score"], pooled["country"].map(cuts))
