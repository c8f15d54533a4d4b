"""Scores of held-out predictions, each with a bootstrap interval over countries."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from heldout.errors import HeldOutError
from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.panel.grid import Floats, ratio
from heldout.panel.labels import wilson

METRICS = {
    "mean_f1": "Mean F1",
    "clean_false_alarms": "False positives in clean countries",
    "median_f1": "Median F1",
    "pooled_f1": "Pooled F1",
    "auc": "AUC",
    "within_auc": "AUC within countries",
    "average_precision": "Average precision",
    "brier": "Brier score",
}


def confusion(
    group: NDArray[Any], labels: NDArray[Any], flags: NDArray[Any], groups: int
) -> NDArray[Any]:
    """(4, groups) counts: correct rejections, false positives, misses and hits."""
    cell = (2 * labels.astype(int) + flags) * groups + group
    return np.bincount(cell, minlength=4 * groups).reshape(4, groups)


def f1_score(hits: Any, false_alarms: Any, misses: Any) -> Floats:
    """NaN where there is no positive to find."""
    return np.where(hits + misses > 0, ratio(2 * hits, 2 * hits + false_alarms + misses), np.nan)


def f1_interval(hits: Any, false_alarms: Any, misses: Any) -> tuple[Floats, Floats]:
    """A 95% interval for one country's F1, taking its days as independent.

    F1 is 2J / (1 + J), where J is the share of hits among the days flagged or positive.
    """
    low, high = np.clip(wilson(hits, hits + false_alarms + misses, 1.96), 0, 1)
    undefined = np.where(hits + misses > 0, 0, np.nan)
    return 2 * low / (1 + low) + undefined, 2 * high / (1 + high) + undefined


class Run:
    """The scores of one run.

    `predictions` has `country`, `label`, `score` and `flag`. Unlabelled rows are ignored.
    """

    def __init__(self, predictions: pd.DataFrame, bootstrap: Bootstrap) -> None:
        self.predictions = predictions[predictions["label"].notna()]
        self.bootstrap = bootstrap
        self._country = bootstrap.countries.get_indexer(self.predictions["country"])
        if (self._country < 0).any():
            raise ValueError("The predictions hold a country that the bootstrap does not.")
        self._positive = self.predictions["label"].to_numpy() == 1
        self._score = self.predictions["score"].to_numpy(float)
        if (gaps := ~np.isfinite(self._score) | self.predictions["flag"].isna()).any():
            where = self.predictions["country"][gaps].iloc[0]
            raise HeldOutError(
                f"{gaps.sum():,} labelled days have no score or flag, as in {where}."
            )

    @cached_property
    def by_country(self) -> pd.DataFrame:
        names = self.bootstrap.countries
        flags = self.predictions["flag"].to_numpy(bool)
        rejections, false_alarms, misses, hits = confusion(
            self._country, self._positive, flags, len(names)
        )
        low, high = f1_interval(hits, false_alarms, misses)
        columns = {
            "labelled": rejections + false_alarms + misses + hits,
            "positives": hits + misses,
            "hits": hits,
            "false_alarms": false_alarms,
            "misses": misses,
            "f1": f1_score(hits, false_alarms, misses),
        }
        return pd.DataFrame(columns | {"f1_low": low, "f1_high": high}, names)

    @property
    def f1(self) -> pd.Series:
        """F1 of each country that has a positive."""
        return self.by_country["f1"].dropna()

    @cached_property
    def mean_f1(self) -> Estimate:
        return self.bootstrap.mean(self.f1)

    @cached_property
    def median_f1(self) -> Estimate:
        return self.bootstrap.median(self.f1)

    @cached_property
    def pooled_f1(self) -> Estimate:
        counts = self.by_country[["hits", "false_alarms", "misses"]].to_numpy()
        return Estimate(f1_score(*(self.bootstrap.weights @ counts).T))

    @cached_property
    def recall(self) -> Estimate:
        counts, total = self.by_country, self.bootstrap.total
        return total(counts["hits"]) / total(counts["positives"])

    @property
    def _in_clean_countries(self) -> pd.Series:
        return self.by_country["false_alarms"][self.by_country["positives"] == 0]

    @cached_property
    def clean_false_alarms(self) -> Estimate:
        """Flagged days in countries without a positive, which mean and median F1 never see."""
        return self.bootstrap.total(self._in_clean_countries)

    @cached_property
    def clean_flagged(self) -> Estimate:
        """How many of those countries have a flagged day."""
        return self.bootstrap.total(self._in_clean_countries > 0)

    @cached_property
    def _wins(self) -> tuple[Floats, Floats]:
        """For one country's positives against another's negatives: pairs won, and all pairs."""
        count = len(self.bootstrap.countries)
        order = np.argsort(self._score[self._positive])  # sorted keys are found much faster
        scores, owner = self._score[self._positive][order], self._country[self._positive][order]
        wins = np.zeros((count, count))
        negative_of = np.where(self._positive, -1, self._country).astype(np.int16)
        for country in range(count):
            negatives = np.sort(self._score[negative_of == country])
            beaten = (
                negatives.searchsorted(scores, "left") + negatives.searchsorted(scores, "right")
            ) / 2
            wins[:, country] = np.bincount(owner, beaten, count)
        positives = self.by_country["positives"]
        return wins, np.outer(positives, self.by_country["labelled"] - positives).astype(float)

    @cached_property
    def auc(self) -> Estimate:
        weights = self.bootstrap.weights
        return Estimate(ratio(*((weights @ part * weights).sum(axis=1) for part in self._wins)))

    @cached_property
    def within_auc(self) -> Estimate:
        """The mean of each country's own AUC, over those with both kinds of day."""
        own = ratio(*map(np.diag, self._wins))
        return self.bootstrap.mean(pd.Series(own, self.bootstrap.countries))

    @cached_property
    def average_precision(self) -> Estimate:
        weights = self.bootstrap.weights
        cuts = np.unique(-self._score[self._positive])
        first_cut, shape = cuts.searchsorted(-self._score), (len(cuts), weights.shape[1])
        # (cuts, countries) counts of the rows that each cut is the first to flag. Whole numbers
        # this small are exact in single precision, which halves the work.
        flagged, found = (
            csr_array(
                (np.ones(rows.sum(), np.float32), (first_cut[rows], self._country[rows])), shape
            )
            for rows in (first_cut < len(cuts), self._positive)
        )
        areas = []
        for chunk in np.array_split(weights.astype(np.float32), 16):
            gained, raised = found @ chunk.T, flagged @ chunk.T
            precision = gained.cumsum(axis=0) / np.maximum(raised.cumsum(axis=0), 1)
            areas.append((gained * precision).sum(axis=0, dtype=float))
        return Estimate(
            ratio(np.concatenate(areas), weights @ self.by_country["positives"].to_numpy())
        )

    @cached_property
    def brier(self) -> Estimate:
        weights = self.bootstrap.weights
        errors = np.bincount(self._country, (self._score - self._positive) ** 2, weights.shape[1])
        return Estimate(ratio(weights @ errors, weights @ self.by_country["labelled"].to_numpy()))
