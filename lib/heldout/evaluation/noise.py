"""How far F1 swings by luck alone, for a classifier that is equally good everywhere."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from heldout.evaluation.metrics import f1_score
from heldout.panel.grid import Floats


@dataclass(frozen=True)
class FixedClassifier:
    hit_rate: float
    false_alarm_rate: float

    @classmethod
    def like(cls, counts: pd.DataFrame) -> Self:
        """With the pooled rates of per-country counts, as in `Scores.by_country`."""
        total = counts[["hits", "false_alarms", "positives", "labelled"]].sum()
        negatives = total["labelled"] - total["positives"]
        return cls(total["hits"] / total["positives"], total["false_alarms"] / max(negatives, 1))

    def f1_draws(self, positives: Any, labelled: Any, draws: int, seed: int) -> Floats:
        """(draws, countries) simulated F1, for countries of these sizes."""
        rng = np.random.default_rng(seed)
        positives = np.asarray(positives)
        shape = (draws, len(positives))
        hits = rng.binomial(positives, self.hit_rate, shape)
        false_alarms = rng.binomial(np.asarray(labelled) - positives, self.false_alarm_rate, shape)
        return f1_score(hits, false_alarms, positives - hits)

    def f1_range(self, positives: int, labelled: int, seed: int) -> tuple[float, float, float]:
        """The median and the middle 95% of one country's F1."""
        draws = self.f1_draws([positives], [max(labelled, positives)], 4000, seed)
        median, low, high = np.percentile(draws, [50, 2.5, 97.5])
        return median, low, high
