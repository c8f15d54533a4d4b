"""A method's scores, as means over the seeds that it was run with."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import product
from typing import Any

import pandas as pd

from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.metrics import METRICS, Run

type Predictions = pd.DataFrame | Iterable[pd.DataFrame]


def _mean_of(metric: str) -> cached_property[Estimate]:
    return cached_property(
        lambda self: self.bootstrap.over_seeds(getattr(run, metric) for run in self.runs)
    )


class Scores:
    """Takes one table of predictions, or one for each seed."""

    mean_f1 = _mean_of("mean_f1")
    median_f1 = _mean_of("median_f1")
    pooled_f1 = _mean_of("pooled_f1")
    recall = _mean_of("recall")
    clean_false_alarms = _mean_of("clean_false_alarms")
    clean_flagged = _mean_of("clean_flagged")
    auc = _mean_of("auc")
    within_auc = _mean_of("within_auc")
    average_precision = _mean_of("average_precision")
    brier = _mean_of("brier")

    def __init__(self, predictions: Predictions, bootstrap: Bootstrap) -> None:
        tables = [predictions] if isinstance(predictions, pd.DataFrame) else predictions
        self.runs = [Run(table, bootstrap) for table in tables]
        self.bootstrap = bootstrap

    @property
    def predictions(self) -> pd.DataFrame:
        """Those of the first seed."""
        return self.runs[0].predictions

    @cached_property
    def by_country(self) -> pd.DataFrame:
        first, *others = (run.by_country for run in self.runs)
        if not others:
            return first
        return (sum(others, first) / len(self.runs)).astype({"labelled": int, "positives": int})

    @property
    def f1(self) -> pd.Series:
        """F1 of each country that has a positive."""
        return self.by_country["f1"].dropna()

    def where(self, wanted: Callable[[pd.DataFrame], Any]) -> Scores:
        return Scores((run.predictions.loc[wanted] for run in self.runs), self.bootstrap)

    def among(self, countries: Iterable[str]) -> Scores:
        codes = list(countries)
        return self.where(lambda rows: rows["country"].isin(codes))

    def paired_with(self, other: Scores) -> list[tuple[Run, Run]]:
        """Seed by seed. A method that no seed changes meets each run of the other."""
        if len(self.runs) == 1 or len(other.runs) == 1:
            return list(product(self.runs, other.runs))
        return list(zip(self.runs, other.runs, strict=True))

    def f1_gain(
        self, other: Scores, summarise: Callable[[pd.Series], Estimate] | Iterable[str]
    ) -> Estimate:
        """The countries' gains in F1, summarised seed by seed; or their mean in these countries."""
        if not callable(summarise):
            codes = list(summarise)
            return self.f1_gain(other, lambda gains: self.bootstrap.mean(gains.reindex(codes)))
        pairs = self.paired_with(other)
        return self.bootstrap.over_seeds(summarise(a.f1 - b.f1) for a, b in pairs)

    def summary(self) -> dict[str, Estimate]:
        return {name: getattr(self, name) for name in METRICS}

    def gains_over(self, other: Scores) -> dict[str, Estimate]:
        """Paired differences in every metric."""
        return {name: getattr(self, name) - getattr(other, name) for name in METRICS}
