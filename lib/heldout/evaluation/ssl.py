"""The self-supervised network under any split: pretrain, fine-tune, score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heldout.errors import Unsupported
from heldout.evaluation.classify import gather
from heldout.evaluation.engine import Arrays, run
from heldout.evaluation.splits import Fold, Split
from heldout.methods.network import Network
from heldout.panel.features import COUNT_FEATURES
from heldout.panel.table import Panel

# Stacks have a fixed size, so that results do not depend on the number of workers.
_PRETRAINING_STACK, _TUNING_STACK = 10, 48


@dataclass(frozen=True)
class NetworkRun:
    predictions: pd.DataFrame
    pretraining_loss: NDArray[Any]  # (pretrained copies, epochs)


def network_inputs(panel: Panel) -> NDArray[np.float32]:
    """The panel's own features, with counts on a log scale."""
    features = panel.features[panel.own_features]
    counts = [
        name
        for name in features
        if (name in COUNT_FEATURES or "count" in name.lower()) and features[name].min() >= 0
    ]
    logged = features.apply(lambda column: np.log1p(column) if column.name in counts else column)
    return np.ascontiguousarray(logged, np.float32)


def _pretrain(
    x: NDArray[Any], part: NDArray[Any], network: Network, left_out: list[Fold]
) -> Arrays:
    import torch

    from heldout.methods.stacked import Stack, epochs_of_batches, initial_weights, pretrain

    torch.set_num_threads(1)
    rng = np.random.default_rng([network.seed, *left_out[0]])
    row_sets = [np.flatnonzero(~np.isin(part, parts)) for parts in left_out]
    stack = Stack(
        [initial_weights(x[rows], network.widths, rng) for rows in row_sets], network.device
    )
    epochs = epochs_of_batches(row_sets, network.pretrain_epochs, network.pretrain_batch, rng)
    loss = pretrain(stack, x, epochs, network, rng)
    return stack.arrays() | {"loss": loss}


def _tune_and_score(
    x: NDArray[Any], y: NDArray[Any], split: Split, network: Network, starts: dict[Fold, Arrays]
) -> Arrays:
    import torch

    from heldout.methods.stacked import Stack, epochs_of_batches, fine_tune, predict

    torch.set_num_threads(1)
    rng = np.random.default_rng([network.seed, 1, *next(iter(starts))])
    stack = Stack(list(starts.values()), network.device)
    row_sets = [np.flatnonzero(split.train(fold)) for fold in starts]
    epochs = epochs_of_batches(row_sets, network.epochs, network.batch, rng)
    fine_tune(stack, x, y, row_sets, epochs, network)
    tests = [np.flatnonzero(split.test(fold)) for fold in starts]
    longest = max(map(len, tests))
    scores = predict(stack, x, np.stack([np.resize(rows, longest) for rows in tests]))
    unpadded = [copy[: len(rows)] for copy, rows in zip(scores, tests, strict=True)]
    return {"rows": np.concatenate(tests), "score": np.concatenate(unpadded)}


def _stacks(items: Sequence[Any], most: int) -> list[list[Any]]:
    count = -(-len(items) // most)
    return [list(items[start::count]) for start in range(count)]


def run_networks(panel: Panel, runs: Sequence[tuple[Network, Split]]) -> list[NetworkRun]:
    """Several runs at once, so that all their stacks share the workers."""
    x, y = network_inputs(panel), panel.labels.copy()
    if not all(split.can_train() for _, split in runs):
        raise Unsupported("Too few labels are left to train the network in every fold.")

    jobs, owners = [], []
    for number, (network, split) in enumerate(runs):
        count = min(network.pretrain_groups, len(split.folds))
        groups = [split.folds[start::count] for start in range(count)]
        for stack in _stacks(groups, _PRETRAINING_STACK):
            left_out = [sum(folds, ()) for folds in stack]
            jobs.append((x, split.part, network.for_pretraining(), left_out))
            owners.append((number, stack))
    starts: list[dict[Fold, Arrays]] = [{} for _ in runs]
    losses: list[list[NDArray[Any]]] = [[] for _ in runs]
    for (number, stack), result in zip(owners, run(_pretrain, jobs, "Pretraining"), strict=True):
        losses[number].append(result["loss"])
        for copy, folds in enumerate(stack):
            weights = {name: result[name][copy] for name in sorted(result) if name != "loss"}
            starts[number] |= dict.fromkeys(folds, weights)

    tuning = [
        (number, (x, y, split, network, {fold: starts[number][fold] for fold in folds}))
        for number, (network, split) in enumerate(runs)
        for folds in _stacks(split.folds, _TUNING_STACK)
    ]
    scored: list[list[Arrays]] = [[] for _ in runs]
    results = run(_tune_and_score, [job for _, job in tuning], "Fine-tuning")
    for (number, _), result in zip(tuning, results, strict=True):
        scored[number].append(result)
    return [
        NetworkRun(gather(panel, parts), np.concatenate(loss))
        for parts, loss in zip(scored, losses, strict=True)
    ]
