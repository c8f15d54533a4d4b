"""Promotion gates: named conditions that must all hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.metrics import Scores
from heldout.published import PUBLISHED

Tails = Mapping[str, Sequence[str]]
# A verdict is close when more than this share of bootstrap samples gives the other one.
CLOSE = 0.1
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Condition:
    name: str
    value: Estimate
    bar: float
    strictly: bool = False

    @property
    def outcomes(self) -> NDArray[np.bool_]:
        """In each sample. A value that cannot be computed does not meet its bar."""
        return self.value.samples >= self.bar + (_ROUNDING if self.strictly else -_ROUNDING)

    @property
    def holds(self) -> bool:
        return bool(self.outcomes[0])


@dataclass(frozen=True)
class Gate:
    """`conditions` give the verdict. The others are shown beside them."""

    conditions: Sequence[Condition]
    as_published: Sequence[Condition] = ()
    other_tail: Sequence[Condition] = ()
    oracle: bool = False

    @property
    def promoted(self) -> bool:
        return not self.oracle and all(condition.holds for condition in self.conditions)

    @property
    def support(self) -> float:
        """The share of bootstrap samples that give the same verdict."""
        passes = np.all([condition.outcomes for condition in self.conditions], axis=0)
        return float(np.mean((passes[1:] & (not self.oracle)) == self.promoted))

    @property
    def close(self) -> bool:
        return self.support < 1 - CLOSE


def _gainers(gain: pd.Series, tail: Sequence[str], least: float) -> pd.Series:
    return gain.reindex(list(tail)).dropna() >= least - _ROUNDING


def pooling_gate(
    pooled: Scores,
    baseline: Scores,
    tails: Tails,
    mean_margin: float,
    tail_gain: float,
    tail_share: float,
    median_slack: float,
    oracle: bool = False,
) -> Gate:
    bootstrap, bars = baseline.bootstrap, PUBLISHED["pooling"]["gate"]
    gainers = {
        name: _gainers(pooled.f1 - baseline.f1, tail, tail_gain) for name, tail in tails.items()
    }
    gaining = f"tail gaining {tail_gain * 100:g} points"
    named, poor = (
        Condition(f"Share of the {name} {gaining}", bootstrap.mean(gained), tail_share)
        for name, gained in gainers.items()
    )
    median = Condition("Gain in median F1", pooled.median_f1 - baseline.median_f1, -median_slack)
    mean = Condition("Gain in mean F1", pooled.mean_f1 - baseline.mean_f1, mean_margin)
    count = bootstrap.total(gainers["named"])
    as_published = [
        Condition("Mean F1", pooled.mean_f1, bars["mean_f1"]),
        Condition(f"Countries of the named {gaining}", count, bars["tail_gainers"]),
        median,
    ]
    return Gate([mean, named, median], as_published, [poor], oracle)


def zero_shot_gate(
    rates: pd.DataFrame,
    bootstrap: Bootstrap,
    tails: Tails,
    r2: float,
    median_gain: float,
    tail_share: float,
) -> Gate:
    """`rates` has each measured country's `target`, `estimate` and `flat` prior."""
    gain = (rates["flat"] - rates["target"]).abs() - (rates["estimate"] - rates["target"]).abs()
    fit = bootstrap.r2(rates["target"], rates["estimate"])

    def conditions(name: str, r2: float, median_gain: float, tail_share: float) -> list[Condition]:
        gains = gain.reindex(list(tails[name])).dropna()
        return [
            Condition("R²", fit, r2),
            Condition(f"Median gain in the {name} tail", bootstrap.median(gains), median_gain),
            Condition(
                f"Share of the {name} tail that gains", bootstrap.mean(gains > 0), tail_share
            ),
        ]

    return Gate(
        conditions("named", r2, median_gain, tail_share),
        conditions("named", **PUBLISHED["zero_shot"]["gate"]),
        conditions("positive-poor", r2, median_gain, tail_share)[1:],
    )


def ssl_gate(
    network: Mapping[str, Scores],
    rival: Mapping[str, Scores],
    stratified_margin: float,
    median_margin: float,
) -> Gate:
    """Both mappings hold "stratified" and "loco" scores."""
    f1, median = network["stratified"].pooled_f1, network["loco"].median_f1
    bars = PUBLISHED["ssl"]["gate"]
    return Gate(
        [
            Condition(
                "Gain in stratified F1", f1 - rival["stratified"].pooled_f1, stratified_margin
            ),
            Condition("Gain in LOCO median F1", median - rival["loco"].median_f1, median_margin),
        ],
        [
            Condition("Stratified F1", f1, bars["stratified_f1"]),
            Condition("LOCO median F1", median, bars["median_f1"]),
        ],
    )


def challenger_gate(
    challenger: Scores,
    baseline: Scores,
    yesterday: Scores,
    tails: Tails,
    mean_margin: float,
    tail_gain: float,
    tail_share: float,
    ceiling: float,
) -> Gate:
    # A country that the baseline already gets right has no room to gain.
    gain = (challenger.f1 - baseline.f1)[baseline.f1 < ceiling]
    named, poor = (
        Condition(
            f"Share of the {name} tail gaining {tail_gain * 100:g} points",
            baseline.bootstrap.mean(_gainers(gain, tail, tail_gain)),
            tail_share,
        )
        for name, tail in tails.items()
    )
    mean = Condition("Gain in mean F1", challenger.mean_f1 - baseline.mean_f1, mean_margin)
    lead = challenger.pooled_f1 - yesterday.pooled_f1
    pooled = Condition("Pooled F1 less predict-yesterday's", lead, 0, strictly=True)
    return Gate([mean, pooled, named], other_tail=[poor])
