"""What labels from a country buy: reveal some of its earlier days, and score its later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from heldout.evaluation.classify import cross_predict, with_scores
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Scores
from heldout.evaluation.seeds import with_seed
from heldout.evaluation.splits import Mask, Split, before, country_groups
from heldout.methods.boosting import Booster, Classifier
from heldout.methods.thresholds import DEFAULT, own_thresholds
from heldout.panel.table import Panel

Choice = Literal["random", "uncertain", "highest", "positives"]
Use = Literal["retrain", "threshold"]


@dataclass(frozen=True)
class LabelBudget:
    panel: Panel
    model: Classifier
    split: Split
    cut: pd.Timestamp

    @cached_property
    def _earlier(self) -> Mask:
        return before(self.panel, self.cut)

    @cached_property
    def _unaided(self) -> pd.DataFrame:
        return cross_predict(self.panel, self.model, self.split.training_only_on(self._earlier))

    @property
    def pool(self) -> pd.DataFrame:
        """The days that can be revealed, with the scores of a model that has none of them."""
        return self._unaided[self._unaided["date"] < self.cut]

    @property
    def without_labels(self) -> pd.DataFrame:
        return self._unaided[self._unaided["date"] >= self.cut]

    def choose(self, choice: Choice, days: int, seed: int) -> pd.DataFrame:
        """Up to `days` rows a country. A larger budget extends a smaller one.

        "positives" is handed known positive days, and is not charged for finding them.
        """
        pool = self.pool.sample(frac=1, random_state=seed)
        if choice == "positives":
            pool = pool[pool["label"] == 1]
        elif choice != "random":
            priority = (pool["score"] - DEFAULT).abs() if choice == "uncertain" else -pool["score"]
            pool = pool.iloc[np.argsort(priority.to_numpy(), kind="stable")]
        return pool.groupby("country").head(days)

    def spend(self, revealed: pd.DataFrame, use: Use) -> pd.DataFrame:
        """Predictions for the later days, once the revealed rows' labels are put to `use`."""
        later = self.without_labels
        if use == "threshold":
            cuts = later["country"].map(own_thresholds(revealed)).astype(float)
            return with_scores(later, later["score"], cuts.fillna(DEFAULT))
        rows = self.panel.rows.index
        split = self.split.training_only_on(self._earlier).scoring(rows.isin(later.index))
        return cross_predict(self.panel, self.model, split.revealing(rows.isin(revealed.index)))


class Spending:
    """The same budgets under several seeds, each of which deals the groups and picks the days."""

    def __init__(
        self, data: LoadedStudy, groups: int, cut: pd.Timestamp, seeds: Sequence[int]
    ) -> None:
        model, panel = Booster.of(data.settings), data.panel
        self._score = data.score
        self._trials = {
            s: LabelBudget(panel, with_seed(model, s), country_groups(panel, groups, s), cut)
            for s in seeds
        }
        self.unaided = data.score(trial.without_labels for trial in self._trials.values())

    def on(self, choice: Choice, use: Use, days: int) -> Scores:
        """Scores on the later days, with up to `days` labels from each country."""
        trials = self._trials.items()
        return self._score(trial.spend(trial.choose(choice, days, s), use) for s, trial in trials)
