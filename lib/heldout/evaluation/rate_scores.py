"""Scores of predicted block rates, and the gate of zero-shot transfer."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import pandas as pd

from heldout.evaluation.bootstrap import Bootstrap, Estimate
from heldout.evaluation.gates import Condition, Gate, Tails
from heldout.published import PUBLISHED


class RateScores:
    """`guesses` has a column for each seed. Every score is the mean of the seeds' own scores."""

    def __init__(
        self, guesses: pd.DataFrame | pd.Series, observed: pd.Series, bootstrap: Bootstrap
    ) -> None:
        self.observed, self.bootstrap = observed.dropna(), bootstrap
        self.guesses = pd.DataFrame(guesses).loc[self.observed.index]
        self.errors = self.guesses.sub(self.observed, axis=0).abs()

    def over_seeds(
        self,
        statistic: Callable[[pd.Series], Estimate],
        values: pd.DataFrame,
        among: Sequence[str] | None = None,
    ) -> Estimate:
        """A statistic of each seed's column, in all measured countries or `among` some."""
        values = values if among is None else values[values.index.isin(among)]
        return self.bootstrap.over_seeds(statistic(column) for _, column in values.items())

    @cached_property
    def r2(self) -> Estimate:
        return self.over_seeds(partial(self.bootstrap.r2, self.observed), self.guesses)

    @cached_property
    def mean_error(self) -> Estimate:
        return self.over_seeds(self.bootstrap.mean, self.errors)

    @cached_property
    def rank_correlation(self) -> Estimate:
        correlate = partial(self.bootstrap.rank_correlation, self.observed)
        return self.over_seeds(correlate, self.guesses)

    def gains(self, rival: "RateScores") -> pd.DataFrame:
        """How much smaller each country's error is than under a rival that no seed changes."""
        return self.errors.rsub(rival.errors.squeeze(axis=1), axis=0)

    def coverage(
        self, low: pd.DataFrame, high: pd.DataFrame, among: Sequence[str] | None = None
    ) -> Estimate:
        """The share of countries whose rate lies inside its interval."""
        low, high = (end.loc[self.observed.index] for end in (low, high))
        inside = low.le(self.observed, axis=0) & high.ge(self.observed, axis=0)
        return self.over_seeds(self.bootstrap.mean, inside, among)


def zero_shot_gate(
    model: RateScores,
    flat: RateScores,
    tails: Tails,
    r2: float,
    median_gain: float,
    tail_share: float,
) -> Gate:
    gains, bootstrap = model.gains(flat), model.bootstrap

    def conditions(name: str, r2: float, median_gain: float, tail_share: float) -> list[Condition]:
        median = model.over_seeds(bootstrap.median, gains, tails[name])
        share = model.over_seeds(bootstrap.mean, gains > 0, tails[name])
        return [
            Condition("R²", model.r2, r2, unit="percent"),
            Condition(f"Median gain in the {name} tail", median, median_gain),
            Condition(f"Share of the {name} tail that gains", share, tail_share, unit="percent"),
        ]

    # No bar needs rebasing, so the published gate is another one only where a study moves a bar.
    published = PUBLISHED["zero_shot"]["gate"]
    moved = published != {"r2": r2, "median_gain": median_gain, "tail_share": tail_share}
    return Gate(
        conditions("named", r2, median_gain, tail_share),
        conditions("named", **published) if moved else [],
        conditions("positive-poor", r2, median_gain, tail_share)[1:],
    )
