"""Running a model once for each seed, where a seed changes it."""

from collections.abc import Sequence
from dataclasses import replace

from heldout.methods.boosting import Booster


def reseeded(model: Booster, seeds: Sequence[int]) -> list[Booster]:
    return [replace(model, seed=seed) for seed in seeds] if model.seeded else [model]
