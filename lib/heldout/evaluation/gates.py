"""Promotion gates: named conditions that must all hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.scores import Scores
from heldout.panel.grid import Floats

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
    # Whether an equally fair form of the method gets the other verdict.
    disputed: bool = False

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
        return self.support < 1 - CLOSE or not unanimous or self.disputed


def at_every_size(gates: Mapping[str, Gate], oracle: bool = False) -> Gate:
    """One gate that is passed only if each size's is. The published bars apply at the first."""
    first = next(iter(gates.values()))
    if len(gates) == 1:
        return replace(first, oracle=oracle)

    def named(part: str, sizes: Sequence[str]) -> list[Condition]:
        each = ((size, c) for size in sizes for c in getattr(gates[size], part))
        return [replace(c, name=f"{c.name}, at {size}") for size, c in each]

    sizes = list(gates)
    parts = named("conditions", sizes), named("as_published", sizes[:1]), named("other_tail", sizes)
    return Gate(*parts, oracle)


def gainers(
    method: Scores, baseline: Scores, tail: Sequence[str], least: float
) -> tuple[Estimate, Estimate]:
    """How many countries of the tail gain that much F1, and their share of those with an F1."""

    def gained(gains: pd.Series) -> pd.Series:
        return gains.reindex(list(tail)).dropna() >= least - _ROUNDING

    count = method.f1_gain(baseline, lambda gains: baseline.bootstrap.total(gained(gains)))
    return count, method.f1_gain(baseline, lambda gains: baseline.bootstrap.mean(gained(gains)))


def tail_conditions(
    method: Scores, baseline: Scores, tails: Tails, least: float, share: float
) -> list[Condition]:
    return [
        Condition(
            f"Share of the {name} tail gaining {least * 100:g} points",
            gainers(method, baseline, tail, least)[1],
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
                "Extra false positives in clean countries", extra, 0, at_most=True, unit="count"
            ),
        ]
    )
