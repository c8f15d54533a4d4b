"""Scoring a classifier under every seed that would change the outcome, and under no other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from heldout.evaluation.classify import cross_predict
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Scores
from heldout.evaluation.splits import Split


def with_seed(model: Any, seed: int) -> Any:
    return replace(model, seed=seed) if getattr(model, "seeded", False) else model


def reseeded(model: Any, seeds: Sequence[int]) -> list[Any]:
    return [with_seed(model, s) for s in seeds] if getattr(model, "seeded", False) else [model]


def evaluate(
    data: LoadedStudy,
    model: Any,
    split: Split | Sequence[Split],
    features: Sequence[str] | None = None,
) -> Scores:
    """Held-out scores. `split` is one split, or one for each of the study's first seeds."""
    if isinstance(split, Split):
        runs = [(each, split) for each in reseeded(model, data.seeds)]
    else:
        runs = [(with_seed(model, s), each) for s, each in zip(data.seeds, split, strict=False)]
    return data.score(cross_predict(data.panel, *run, features) for run in runs)
