"""Turning scores into yes or no."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DEFAULT = 0.5


def best_threshold(scores: NDArray[Any], labels: NDArray[Any]) -> float:
    """The cut with the highest F1 on these rows; the default if none of them is positive."""
    if not labels.any():
        return DEFAULT
    order = np.argsort(-scores, kind="stable")
    ranked, hits = scores[order], np.cumsum(labels[order])
    f1 = 2 * hits / (np.arange(1, len(ranked) + 1) + hits[-1])
    ends_a_tie = np.append(ranked[1:] != ranked[:-1], True)
    return float(ranked[np.argmax(np.where(ends_a_tie, f1, -1))])


def own_thresholds(rows: pd.DataFrame) -> dict[str, float]:
    """Each country's best cut, from these rows' `score` and `label`."""
    scores, labels = rows["score"].to_numpy(), rows["label"].to_numpy()
    places = rows.groupby("country").indices
    return {country: best_threshold(scores[own], labels[own]) for country, own in places.items()}


def expected_f1_thresholds(probabilities: NDArray[Any], window: int) -> NDArray[np.float64]:
    """For each of a country's rows in turn, the cut with the highest expected F1.

    It takes the calibrated scores of that row and the `window` - 1 before it at face value, so
    it needs no label and no later day.
    """

    def trailing(values: NDArray[Any]) -> NDArray[Any]:
        running = np.cumsum(values, axis=0)
        running[window:] = running[window:] - running[:-window]
        return running

    cuts = np.geomspace(DEFAULT, 0.005, 40)
    p = probabilities[:, None]
    flagged = p >= cuts
    expected = 2 * trailing(p * flagged) / np.maximum(trailing(flagged) + trailing(p), 1e-12)
    return cuts[np.argmax(np.round(expected, 9), axis=1)]


def unbalance(scores: NDArray[Any], base_rate: NDArray[Any] | float) -> NDArray[np.float64]:
    """Undo balanced class weights, so that scores sum to an expected count of positives."""
    return scores * base_rate / (scores * base_rate + (1 - scores) * (1 - base_rate))
