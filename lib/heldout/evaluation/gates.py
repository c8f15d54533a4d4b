"""Promotion gates: named conditions that must all hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.scores import Scores
from heldout.panel.grid import Floats
from heldout.published import PUBLISHED

Tails = Mapping[str, Sequence[str]]
# A verdict is close when more than this share of resamples gives the other one.
CLOSE = 0.1
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Condition:
    name: str
    value: Estimate
    bar: float
    strictly: bool = False
    at_most: bool = False
    unit: Literal["points", "score", "percent", "count", "number"] = "points"

    def met_by(self, values: Floats) -> NDArray[np.bool_]:
        """A value that cannot be computed does not meet its bar."""
        margin = self.bar - values if self.at_most else values - self.bar
        return margin >= (_ROUNDING if self.strictly else -_ROUNDING)

    @property
    def holds(self) -> bool:
        return bool(self.met_by(self.value.samples[:1])[0])

    @property
    def measured(self) -> bool:
        return not np.isnan(self.value.value)


@dataclass(frozen=True)
class Gate:
    """`conditions` give the verdict, on means over seeds. The others are shown beside them."""

    conditions: Sequence[Condition]
    as_published: Sequence[Condition] = ()
    other_tail: Sequence[Condition] = ()
    oracle: bool = False

    @property
    def promoted(self) -> bool | None:
        """None when the verdict would rest on a condition that cannot be measured."""
        if self.oracle or any(c.measured and not c.holds for c in self.conditions):
            return False
        return all(condition.measured for condition in self.conditions) or None

    def _passes(self, part: str) -> NDArray[np.bool_]:
        # What cannot be measured at all has no say in how firm the verdict is.
        met = (c.met_by(getattr(c.value, part)) | (not c.measured) for c in self.conditions)
        return reduce(np.logical_and, met) & (not self.oracle)

    @property
    def support(self) -> float:
        """The share of resamples, of countries and seeds, that give the same verdict."""
        if self.promoted is None:
            return np.nan
        return float(np.mean(self._passes("samples")[1:] == self.promoted))

    @property
    def seeds(self) -> dict[str, int]:
        """In how many single seeds the gate is passed. One is tried where no seed matters."""
        passes = self._passes("by_seed") & (self.promoted is not None)
        return {"tried": len(passes), "passed": int(passes.sum())}

    @property
    def close(self) -> bool:
        """Whether other countries, or a single seed, could well have given the other verdict."""
        unanimous = self.seeds["passed"] == (self.seeds["tried"] if self.promoted else 0)
        return self.support < 1 - CLOSE or not unanimous


def _gainers(
    method: Scores, baseline: Scores, tail: Sequence[str], least: float
) -> tuple[Estimate, Estimate]:
    """How many countries of the tail gain that much F1, and their share of those with an F1."""

    def gained(gains: pd.Series) -> pd.Series:
        return gains.reindex(list(tail)).dropna() >= least - _ROUNDING

    count = method.f1_gain(baseline, lambda gains: baseline.bootstrap.total(gained(gains)))
    return count, method.f1_gain(baseline, lambda gains: baseline.bootstrap.mean(gained(gains)))


def _tail_conditions(
    method: Scores, baseline: Scores, tails: Tails, least: float, share: float
) -> list[Condition]:
    return [
        Condition(
            f"Share of the {name} tail gaining {least * 100:g} points",
            _gainers(method, baseline, tail, least)[1],
            share,
            unit="percent",
        )
        for name, tail in tails.items()
    ]


def gain_gate(method: Scores, baseline: Scores, margin: float) -> Gate:
    """A gain in mean F1 that is not bought by flagging countries where mean F1 does not look."""
    extra = method.clean_false_alarms - baseline.clean_false_alarms
    return Gate(
        [
            Condition("Gain in mean F1", method.mean_f1 - baseline.mean_f1, margin),
            Condition(
                "Extra false alarms in clean countries", extra, 0, at_most=True, unit="count"
            ),
        ]
    )


def pooling_gate(
    pooled: Scores,
    baseline: Scores,
    tails: Tails,
    mean_margin: float,
    tail_gain: float,
    tail_share: float,
    median_slack: float,
    oracle: bool = False,
    ours: bool = False,
) -> Gate:
    """Voidly's gate. A variant of `ours` must also raise no extra false alarms."""
    bars = PUBLISHED["pooling"]["gate"]
    mean, clean = gain_gate(pooled, baseline, mean_margin).conditions
    named, poor = _tail_conditions(pooled, baseline, tails, tail_gain, tail_share)
    median = Condition("Gain in median F1", pooled.median_f1 - baseline.median_f1, -median_slack)
    count, _ = _gainers(pooled, baseline, tails["named"], tail_gain)
    gaining = f"Countries of the named tail gaining {tail_gain * 100:g} points"
    as_published = [
        Condition("Mean F1", pooled.mean_f1, bars["mean_f1"], unit="score"),
        Condition(gaining, count, bars["tail_gainers"], unit="count"),
    ]
    return Gate([mean, named, median, *([clean] if ours else [])], as_published, [poor], oracle)


def ssl_gate(
    network: Mapping[str, Scores],
    rival: Mapping[str, Scores],
    stratified_margin: float,
    median_margin: float,
) -> Gate:
    """Both mappings hold "stratified" and "loco" scores."""
    f1, median = network["stratified"].pooled_f1, network["loco"].median_f1
    f1_gain, median_gain = f1 - rival["stratified"].pooled_f1, median - rival["loco"].median_f1
    bars = PUBLISHED["ssl"]["gate"]
    return Gate(
        [
            Condition("Gain in F1 on shuffled days", f1_gain, stratified_margin),
            Condition("Gain in median F1 in held-out countries", median_gain, median_margin),
        ],
        [
            Condition("F1 on shuffled days", f1, bars["stratified_f1"], unit="score"),
            Condition("Median F1 in held-out countries", median, bars["median_f1"], unit="score"),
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
    with_room = {
        name: [code for code in tail if baseline.f1.get(code, 1) < ceiling]
        for name, tail in tails.items()
    }
    named, poor = _tail_conditions(challenger, baseline, with_room, tail_gain, tail_share)
    mean, clean = gain_gate(challenger, baseline, mean_margin).conditions
    lead = challenger.pooled_f1 - yesterday.pooled_f1
    pooled = Condition("Lead over predict-yesterday in pooled F1", lead, 0, strictly=True)
    return Gate([mean, pooled, named, clean], other_tail=[poor])
