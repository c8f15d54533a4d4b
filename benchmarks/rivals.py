"""The same evaluations, written the ordinary way."""

from typing import Any

import numpy as np
import torch
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor, nn

from benchmarks.measure import timed
from heldout.evaluation.networks import Recipe
from heldout.methods.boosting import balanced_weights
from heldout.methods.networks import Stage

Array = NDArray[Any]


def ready_made(name: str, y: Array) -> Any:
    """Depth 4, 100 trees and balanced classes; otherwise each library's defaults."""
    shared: dict[str, Any] = {"max_depth": 4, "learning_rate": 0.1, "random_state": 42}
    if name == "XGBoost":
        from xgboost import XGBClassifier

        balance = (1 - y.mean()) / y.mean()
        return XGBClassifier(n_estimators=100, scale_pos_weight=balance, n_jobs=1, **shared)
    shared["class_weight"] = "balanced"
    if name == "LightGBM":
        return LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1, **shared)
    return HistGradientBoostingClassifier(max_iter=100, early_stopping=False, **shared)


def _descend(network: nn.Module, stage: Stage, *tensors: Tensor) -> None:
    optimiser = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], stage.rate)
    for _ in range(stage.epochs):
        for batch in torch.randperm(len(tensors[0])).split(stage.batch):
            if len(batch) > 1:  # batch normalisation needs two
                optimiser.zero_grad()
                stage.loss(network, *(tensor[batch] for tensor in tensors)).backward()
                optimiser.step()


def plain_network(
    recipe: Recipe, x: Array, y: Array, studied: Array, train: Array, test: Array, seed: int
) -> tuple[Array, tuple[float, float]]:
    """One fold in torch's usual single precision: its scores, and the seconds of each stage."""
    torch.set_num_threads(1)  # more threads only slow a network this small
    torch.manual_seed(seed)
    centre, spread = np.nanmean(x[studied], axis=0), np.nanstd(x[studied], axis=0)
    data = torch.tensor(np.nan_to_num((x - centre) / np.where(spread > 0, spread, 1)))
    network = recipe.build(x.shape[1])
    pretraining, _ = timed(_descend, network, recipe.pretraining, data[studied])
    network = recipe.classifier(network)
    targets = (torch.tensor(part).float() for part in (y[train], balanced_weights(y[train])))
    tuning, _ = timed(_descend, network, recipe.tuning, data[train], *targets)
    return network.eval()(data[test])[:, 0].sigmoid().detach().numpy(), (pretraining, tuning)
