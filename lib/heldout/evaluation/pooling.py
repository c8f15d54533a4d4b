"""Partial pooling on held-out countries, with k chosen without their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.countries import countries
from heldout.evaluation.classify import fit_and_score, gather, with_scores
from heldout.evaluation.engine import Arrays, run_batches
from heldout.evaluation.metrics import confusion, f1_score
from heldout.evaluation.scores import Scores
from heldout.evaluation.seeds import reseeded
from heldout.evaluation.splits import Fold, Split, country_groups
from heldout.methods.boosting import Booster
from heldout.methods.pooling import Pooling
from heldout.methods.thresholds import DEFAULT, own_thresholds, unbalance
from heldout.panel.table import Design, Panel

_THRESHOLDS = np.round(np.arange(0.05, 0.96, 0.05), 2)


def _scores_and_priors(
    design: Design, model: Booster, split: Split, region: NDArray[np.intp], fold: Fold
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


def _sizes(country: NDArray[Any], label: NDArray[Any], chance: NDArray[Any]) -> Arrays:
    """For each row, each measure of its country's amount of data."""
    weights = {"rows": None, "positives": label, "expected_positives": chance}
    return {name: np.bincount(country, each)[country] for name, each in weights.items()}


class Trial:
    """Held-out scores of the countries outside one group, on which that group's k is chosen."""

    def __init__(self, country: NDArray[Any], label: NDArray[Any], scored: Arrays) -> None:
        columns = scored | _sizes(country, label, scored["chance"])
        # Only a country with a positive has an F1.
        kept = columns["positives"] > 0
        self._columns = {name: values[kept] for name, values in columns.items()}
        self._country, self._label = pd.factorize(country[kept])[0], label[kept].astype(int)

    def _mean_f1(self, method: Pooling, k_grid: Sequence[float], cut: float) -> list[float]:
        score, prior, n = (self._columns[name] for name in ("score", "prior", method.n))
        flags, count = score >= cut, self._country.max(initial=0) + 1
        # A blend can cross the cut only where the prior lies on its other side.
        moving = flags != (prior >= cut)
        settled = confusion(self._country[~moving], self._label[~moving], flags[~moving], count)
        country, label = self._country[moving], self._label[moving]
        blends = method.blend(score[moving], prior[moving], n[moving], np.array(k_grid)[:, None])
        counts = np.stack([settled + confusion(country, label, b >= cut, count) for b in blends], 1)
        _, false_alarms, misses, hits = counts
        return list(np.nan_to_num(f1_score(hits, false_alarms, misses)).mean(axis=1))

    def choose(self, method: Pooling, k_grid: Sequence[float]) -> tuple[float, float]:
        """The k, and the threshold, with the best mean F1. A tie goes to the first."""
        k = k_grid[int(np.argmax(self._mean_f1(method, k_grid, DEFAULT)))]
        if method.threshold != "learned":
            return k, DEFAULT
        return k, max(_THRESHOLDS, key=lambda cut: self._mean_f1(method, [k], cut))


@dataclass(frozen=True)
class PoolingFolds:
    """The baseline's held-out scores, with all that any variant needs to pool them."""

    # One table, or one a seed where the seed changes the baseline.
    baseline: list[pd.DataFrame]
    # For each seed: each panel row's group of countries, and the trial that is blind to each group.
    inner: list[tuple[NDArray[Any], dict[int, Trial]]]

    def at(self, method: Pooling, k: float) -> list[pd.DataFrame]:
        """Predictions at one k for every country."""
        return [_predict(rows, method, k, DEFAULT) for rows in self.baseline]

    def nested(
        self, method: Pooling, k_grid: Sequence[float], seeds: int | None = None
    ) -> list[pd.DataFrame]:
        """For each seed, predictions with the k that did best outside the country's own group."""
        tables = []
        for number, (group, trials) in enumerate(self.inner[:seeds]):
            rows = self.baseline[number % len(self.baseline)]
            chosen = {part: trial.choose(method, k_grid) for part, trial in trials.items()}
            k, threshold = pd.DataFrame(chosen).T.loc[group[rows.index]].to_numpy().T
            tables.append(_predict(rows, method, k, threshold))
        return tables


def pooling_folds(
    panel: Panel,
    model: Booster,
    split: Split,
    inner_groups: int,
    seeds: Sequence[int],
    features: Sequence[str] | None = None,
) -> PoolingFolds:
    design = panel.require_verdict().design(features)
    subregions = {code: country.subregion for code, country in countries().items()}
    region = pd.factorize(panel.rows["country"].map(subregions))[0]
    country = pd.factorize(panel.rows["country"])[0]

    models = reseeded(model.for_cache(), seeds)
    groupings = [country_groups(panel, inner_groups, seed) for seed in seeds]
    # A model blind to groups a and b scores b on behalf of a, and a on behalf of b.
    paired = [replace(g, folds=tuple(combinations(sum(g.folds, ()), 2))) for g in groupings]
    plans = [(each, split) for each in models]
    plans += [(models[number % len(models)], pairs) for number, pairs in enumerate(paired)]
    batches = [[(design, each, s, region, fold) for fold in s.folds] for each, s in plans]
    results = run_batches(_scores_and_priors, batches, "Fitting folds with priors", threads=True)
    fitted = [dict(zip(s.folds, r, strict=True)) for (_, s), r in zip(plans, results, strict=True)]

    def baseline(folds: dict[Fold, Arrays]) -> pd.DataFrame:
        rows = gather(panel, list(folds.values()))
        return rows.assign(**_sizes(country[rows.index], rows["label"], rows["chance"]))

    def trial(folds: dict[Fold, Arrays], groups: Split, group: int) -> Trial:
        blind = [result for pair, result in folds.items() if group in pair]
        merged = {name: np.concatenate([result[name] for result in blind]) for name in blind[0]}
        rows = merged.pop("rows")
        others = groups.part[rows] != group
        scored = {name: values[others] for name, values in merged.items()}
        return Trial(country[rows[others]], design.y[rows[others]], scored)

    return PoolingFolds(
        [baseline(folds) for folds in fitted[: len(models)]],
        [
            (groups.part, {group: trial(folds, groups, group) for (group,) in groups.folds})
            for groups, folds in zip(groupings, fitted[len(models) :], strict=True)
        ],
    )


def crossings(before: Scores, after: Scores) -> pd.Series:
    """How many days of each kind change their flag, as a mean over the seeds."""
    counts = []
    for old, new in before.paired_with(after):
        was, now = old.predictions["flag"], new.predictions["flag"]
        for_positives = old.predictions["label"] == 1
        kinds = {"positives": for_positives, "negatives": ~for_positives}
        moves = {"lifted": now & ~was, "dropped": was & ~now}
        counts.append({f"{k}_{m}": (kinds[k] & moves[m]).sum() for k in kinds for m in moves})
    return pd.DataFrame(counts).mean()


def _predict(rows: pd.DataFrame, method: Pooling, k: Any, threshold: Any) -> pd.DataFrame:
    score, prior, n = (rows[name].to_numpy() for name in ("score", "prior", method.n))
    pooled = with_scores(rows.assign(k=k), method.blend(score, prior, n, k), threshold)
    if method.threshold != "own":
        return pooled
    return with_scores(pooled, pooled["score"], pooled["country"].map(own_thresholds(pooled)))
