"""Scoring a classifier under every seed that would change the outcome, and under no other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from heldout.evaluation.classify import cross_predict
from heldout.evaluation.loaded import LoadedStudy
from heldout.evaluation.scores import Scores
from heldout.evaluation.splits import Split
from heldout.evaluation.ssl import run_networks
from heldout.methods.network import Network


def _is_seeded(model: Any) -> bool:
    return isinstance(model, Network) or getattr(model, "seeded", False)


def with_seed(model: Any, seed: int) -> Any:
    return replace(model, seed=seed) if _is_seeded(model) else model


def reseeded(model: Any, seeds: Sequence[int]) -> list[Any]:
    return [with_seed(model, seed) for seed in seeds] if _is_seeded(model) else [model]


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
    if not isinstance(model, Network):
        return data.score(cross_predict(data.panel, *run, features) for run in runs)
    inputs = data.panel.features[list(features or data.panel.own_features)]
    panel = replace(data.panel, features=inputs, contagion=())
    return data.score(run.predictions for run in run_networks(panel, runs))
