"""A classifier too simple to deserve the name, which the baseline has to beat."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from heldout.methods.thresholds import best_threshold


@dataclass
class SingleCut:
    """Flags a day when its one feature, a rate, reaches the cut with the best training F1."""

    cut: float = 0.5

    def fit(self, x: NDArray[Any], y: NDArray[Any]) -> Self:
        self.cut = best_threshold(np.nan_to_num(x[:, 0]), y)
        return self

    def predict_proba(self, x: NDArray[Any]) -> NDArray[np.float64]:
        # Rises with the rate, and reaches one half exactly at the cut.
        positive = 0.5 + np.arctan(np.nan_to_num(x[:, 0]).astype(float) - self.cut) / np.pi
        return np.column_stack([1 - positive, positive])
