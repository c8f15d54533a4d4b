"""Partial pooling: pull a country's scores toward its region's."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


def weight(n: Any, k: Any) -> NDArray[np.float64]:
    """How far a country's own score is trusted, given its amount of data n."""
    return np.asarray(1 - k / np.maximum(n + k, 1e-300))


@dataclass(frozen=True)
class Pooling:
    """`n` names what counts as a country's amount of data."""

    n: Literal["rows", "positives", "expected_positives"] = "rows"
    lift_only: bool = False
    threshold: Literal["default", "own", "learned"] = "default"

    @property
    def is_oracle(self) -> bool:
        """Whether it needs the held-out country's labels."""
        return self.n == "positives" or self.threshold == "own"

    def blend(
        self, score: NDArray[Any], prior: NDArray[Any], n: NDArray[Any], k: Any
    ) -> NDArray[Any]:
        w = weight(n, k)
        blended = w * score + (1 - w) * prior
        return np.maximum(score, blended) if self.lift_only else blended
