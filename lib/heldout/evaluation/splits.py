"""Which rows each fold trains on, and which it scores."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.model_selection import StratifiedKFold

from heldout.errors import Unsupported
from heldout.panel.table import Panel

Mask = NDArray[np.bool_]
Fold = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Split:
    """Rows are dealt into parts, and a fold holds some parts out. Arrays have one entry a row."""

    part: NDArray[np.int16]  # -1 for a row that is never held out
    folds: tuple[Fold, ...]
    trainable: Mask
    scored: Mask
    revealed: Mask  # held-out rows whose labels may be used all the same

    @classmethod
    def of(cls, panel: Panel, part: Any) -> Self:
        part = np.asarray(part, np.int16)
        folds = tuple((int(p),) for p in np.unique(part[panel.labelled]) if p >= 0)
        return cls(part, folds, panel.labelled, panel.labelled, np.zeros(len(part), bool))

    def held_out(self, fold: Fold) -> Mask:
        return np.isin(self.part, fold)

    def visible(self, fold: Fold) -> Mask:
        return ~self.held_out(fold) | self.revealed

    def train(self, fold: Fold) -> Mask:
        return self.trainable & self.visible(fold)

    def test(self, fold: Fold) -> Mask:
        return self.scored & self.held_out(fold)

    def can_train(self) -> bool:
        return all(self.train(fold).any() for fold in self.folds)

    def training_only_on(self, rows: Any) -> Self:
        return replace(self, trainable=self.trainable & np.asarray(rows))

    def scoring(self, rows: Any) -> Self:
        return replace(self, scored=np.asarray(rows).copy())

    def revealing(self, rows: Any) -> Self:
        return replace(self, revealed=np.asarray(rows).copy())


def leave_one_country_out(panel: Panel) -> Split:
    return Split.of(panel.require(), pd.factorize(panel.rows["country"])[0])


def deal(countries: Iterable[str], groups: int, seed: int) -> pd.Series:
    """A group number for each country, which depends on no label."""
    names = sorted(countries)
    return pd.Series(np.random.default_rng(seed).permutation(len(names)) % groups, names)


def country_groups(panel: Panel, groups: int, seed: int) -> Split:
    """Like leaving one country out, with several left out at a time."""
    group = deal(panel.require().countries, groups, seed)
    return Split.of(panel, panel.rows["country"].map(group).fillna(-1))


def stratified(panel: Panel, folds: int, seed: int) -> Split:
    """Days dealt at random, with the same share of positives in each fold."""
    rows, part = np.flatnonzero(panel.require().labelled), np.full(len(panel.rows), -1)
    if np.bincount(panel.labels[rows].astype(int)).min() < folds:
        raise Unsupported(f"Shuffling days into {folds} folds needs {folds} of each label.")
    dealer = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, test) in enumerate(dealer.split(rows, panel.labels[rows])):
        part[rows[test]] = fold
    return Split.of(panel, part)


def cut_date(panel: Panel, share: float) -> pd.Timestamp:
    """The first day after the first `share` of the days that have a label."""
    days = np.unique(panel.require().rows["date"][panel.labelled])
    return pd.Timestamp(days[min(round(len(days) * share), len(days) - 1)])


def before(panel: Panel, day: pd.Timestamp) -> Mask:
    earlier = (panel.rows["date"] < day).to_numpy()
    if not (earlier & panel.labelled).any() or not (~earlier & panel.labelled).any():
        raise Unsupported(f"A split in time needs labelled days on both sides of {day:%Y-%m-%d}.")
    return earlier


def forward_in_time(panel: Panel, share: float) -> Split:
    return Split.of(panel.require(), np.where(before(panel, cut_date(panel, share)), -1, 0))
