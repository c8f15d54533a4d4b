"""A user's function from counts to scores, run and checked: its shape, and that it looks back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from heldout.errors import HeldOutError, Unsupported
from heldout.events.detector import highest, watched_series
from heldout.events.signals import Flags, Signal
from heldout.events.trial import Trial
from heldout.panel.grid import Floats

MakeScores = Callable[[pd.DataFrame], Any]
# An infinite score is the highest, and must still survive being doubled.
_LARGEST = 1e100


def frame_of(signal: Signal, series: str | None = None) -> pd.DataFrame:
    """Days by countries: the signal's counts, or the blocked share of that name."""
    values = {each.name: each.value for each in watched_series(signal)}
    if series is not None and series not in values:
        raise HeldOutError(
            f"{signal.title} have no series {series!r}. Choose: {', '.join(values)}."
        )
    chosen = signal.count if series is None else values[series]
    return pd.DataFrame(
        chosen.T, signal.dates.rename("date"), signal.grid.countries.rename("country")
    )


def checked_scores(make: MakeScores, given: pd.DataFrame, trial: Trial, title: str) -> Floats:
    """As (countries, days): at least 0 on a monitored day, and NaN on any other."""
    name = f"The detector {title!r}"
    if not callable(make):
        raise HeldOutError(f"{name} must be a function from a DataFrame of counts to scores.")
    scores = _run(make, given, name)
    known = scores[trial.counted & ~np.isnan(scores)]
    if not len(known):
        raise Unsupported(f"{name} gave no score for any monitored day: all are missing.")
    _refuse_looking_ahead(make, given, scores, trial.signal.monitored, name)
    # To the alarm rule, 0 is an ordinary day. A log-likelihood, say, may never get that high.
    ordinary = np.median(known) if np.quantile(known, 0.9) < 0 else 0
    return highest([scores - ordinary], trial.signal)


def _run(make: MakeScores, given: pd.DataFrame, name: str) -> Floats:
    scores = make(given.copy())
    if np.shape(scores) != given.shape:
        got = f"shape {np.shape(scores)}" if np.ndim(scores) else repr(scores)[:40]
        raise HeldOutError(
            f"{name} returned {got} for {len(given)} days by {given.shape[1]} countries. Return a "
            "score for each of the days and countries that it is given, with NaN where it has none."
        )
    if isinstance(scores, pd.DataFrame):
        # A frame made from a bare array has no labels to go by.
        axes = zip(("index", "columns"), scores.axes, given.axes, strict=True)
        for axis, labels, wanted in (a for a in axes if not isinstance(a[1], pd.RangeIndex)):
            if len(lacking := wanted.difference(labels, sort=False)):
                raise HeldOutError(f"{name} returned scores whose {axis} lack {lacking[0]}.")
            scores = scores.reindex(wanted, axis=axis)
    try:
        values = pd.DataFrame(scores).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise HeldOutError(f"{name} returned scores that are not numbers: {error}.") from None
    return values.T.clip(-_LARGEST, _LARGEST)


def _last_days(given: pd.DataFrame, scores: Floats) -> list[int]:
    """Where to cut: spread out, and where a rare look ahead would show, at peaks and in a gap."""
    first, last = len(given) // 4, len(given) - 2
    days = np.arange(first, last + 1)
    peaks = np.nan_to_num(scores[:, days], nan=-np.inf).max(axis=0)
    unknown = given.isna().to_numpy()
    gap_ends = (unknown[days] & ~unknown[days + 1]).sum(axis=1)
    chosen = [*days[np.argsort(-peaks, kind="stable")[:3]], days[gap_ends.argmax()]]
    return sorted({*np.linspace(first, last, 4).astype(int), *chosen})


def _refuse_looking_ahead(
    make: MakeScores, given: pd.DataFrame, scores: Floats, monitored: Flags, name: str
) -> None:
    scores = np.where(monitored, scores, np.nan)
    size = np.nanmedian(np.abs(scores))

    def changes(last: int) -> Any:
        again, before = _run(make, given.iloc[: last + 1], name), scores[:, : last + 1]
        same = np.isclose(again, before, rtol=1e-5, atol=1e-5 * size, equal_nan=True)
        return np.argwhere((~same & monitored[:, : last + 1]).T), again

    for last in _last_days(given, scores):
        try:
            changed, again = changes(last)
        except Exception as error:
            error.add_note(f"To check it, the signal was cut after {given.index[last]:%Y-%m-%d}.")
            raise
        if not len(changed):
            continue
        if len(changes(len(given) - 1)[0]):
            raise HeldOutError(
                f"{name} gives other scores each time, so it cannot be checked for looking ahead. "
                "Seed it inside the function."
            )
        day, row = changed[0]
        raise HeldOutError(
            f"{name} looks ahead. Its score for {given.columns[row]} on "
            f"{given.index[day]:%Y-%m-%d} is {scores[row, day]:.6g}, but {again[row, day]:.6g} "
            f"when the signal ends on {given.index[last]:%Y-%m-%d}. A score may use its own day "
            "and earlier ones only: look for a centred window, a negative shift, a backward fill, "
            "or a mean or rank over all days."
        )
