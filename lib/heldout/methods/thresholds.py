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
