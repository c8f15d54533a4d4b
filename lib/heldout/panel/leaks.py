"""Features of a ready-made table that give its label away."""

import math

import numpy as np

from heldout.panel.table import Panel


def _beyond_chance(labels: np.ndarray) -> bool:
    """Whether a column would match these labels by luck less than once in a thousand."""
    rarer = int(min(labels.sum(), (1 - labels).sum()))
    return math.comb(len(labels), min(rarer, 10)) > 2000


def telltale_features(panel: Panel) -> dict[str, bool]:
    """Each feature that alone sorts positives from negatives, and whether it is a plain copy."""
    found = {}
    for name, values in panel.features.items():
        known = panel.labelled & values.notna().to_numpy()
        x, y = values.to_numpy()[known], panel.labels[known]
        if not _beyond_chance(y):
            continue
        positive, negative = x[y == 1], x[y == 0]
        if positive.min() > negative.max() or positive.max() < negative.min():
            found[name] = bool((x == y).all() or (x == 1 - y).all())
    return found


def label_leak(panel: Panel) -> str | None:
    if copies := [name for name, is_copy in telltale_features(panel).items() if is_copy]:
        return (
            f"The label, or its opposite, is copied in the feature {', '.join(copies)}, so every "
            "method would score perfectly. Remove it from the table."
        )
    return None
