"""The self-supervised network under any split: pretrain, fine-tune, score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import Unsupported
from heldout.evaluation.classify import gather
from heldout.evaluation.engine import Arrays, run_batches
from heldout.evaluation.splits import Fold, Split
from heldout.methods.network import Network
from heldout.panel.features import COUNT_FEATURES
from heldout.panel.table import Panel


@dataclass(frozen=True)
class NetworkRun:
    predictions: pd.DataFrame
    pretraining_loss: NDArray[Any]  # (pretrainings, epochs)


def network_inputs(panel: Panel) -> NDArray[np.float32]:
    """The panel's own features, with counts on a log scale."""
    features = panel.features[panel.own_features].astype(float)
    counts = [
        name
        for name in features
        if (name in COUNT_FEATURES or "count" in name.lower()) and features[name].min() >= 0
    ]
    logged = features.apply(lambda column: np.log1p(column) if column.name in counts else column)
    return np.ascontiguousarray(logged, np.float32)


def _pretrain(x: NDArray[Any], part: NDArray[Any], network: Network, left_out: Fold) -> Arrays:
    from heldout.methods.autoencoder import pretrain

    rng = np.random.default_rng([network.seed, 0, *left_out])
    weights, loss = pretrain(x[~np.isin(part, left_out)], network, rng)
    return weights | {"loss": loss}


def _tune_and_score(
    x: NDArray[Any], y: NDArray[Any], split: Split, network: Network, start: Arrays, fold: Fold
) -> Arrays:
    from heldout.methods.autoencoder import fine_tune, predict

    train, rows = split.train(fold), np.flatnonzero(split.test(fold))
    rng = np.random.default_rng([network.seed, 1, *fold])
    tuned = fine_tune(start, x[train], y[train], network, rng)
    return {"rows": rows, "score": predict(tuned, x[rows])}


def _left_out(network: Network, split: Split) -> list[Fold]:
    """The parts that each pretraining leaves out. Folds take these pretrainings in turn."""
    count = min(network.pretrain_groups, len(split.folds))
    return [sum(split.folds[start::count], ()) for start in range(count)]


def run_networks(panel: Panel, runs: Sequence[tuple[Network, Split]]) -> list[NetworkRun]:
    """Several runs at once, so that they share the workers and any equal pretrainings."""
    x, y = network_inputs(panel), panel.labels.copy()
    if not all(split.can_train() for _, split in runs):
        raise Unsupported("Too few labels are left to train the network in every fold.")

    pretraining = [
        [(x, split.part, network.for_pretraining(), parts) for parts in _left_out(network, split)]
        for network, split in runs
    ]
    starts = run_batches(_pretrain, pretraining, "Pretraining", threads=True)
    tuning = [
        [(x, y, split, network, start, fold) for start, fold in zip(cycle(own), split.folds)]
        for (network, split), own in zip(runs, starts, strict=True)
    ]
    scored = run_batches(_tune_and_score, tuning, "Fine-tuning", threads=True)
    return [
        NetworkRun(gather(panel, folds), np.array([start["loss"] for start in own]))
        for folds, own in zip(scored, starts, strict=True)
    ]
