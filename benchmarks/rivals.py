"""The same evaluations, written the ordinary way."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from heldout.methods.network import Network
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import nn

from heldout.methods.boosting import balanced_weights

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


def plain_network(
    x: Array, y: Array, unlabelled: Array, train: Array, test: Array, recipe: Network
) -> Array:
    """One fold in plain torch.nn: pretrain, freeze, fine-tune, score."""
    torch.set_num_threads(1)  # more threads only slow a network this small
    torch.manual_seed(recipe.seed + int(test.argmax()))
    spread = np.nanstd(x[unlabelled], axis=0)
    data = torch.tensor(
        np.nan_to_num((x - np.nanmean(x[unlabelled], axis=0)) / np.where(spread > 0, spread, 1))
    )
    first, code = recipe.widths
    blocks = [
        nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())
        for inputs, outputs in ((x.shape[1], first), (first, code), (code, first))
    ]
    autoencoder = nn.Sequential(*blocks, nn.Linear(first, x.shape[1]))
    classifier = nn.Sequential(*blocks[:2], nn.Linear(code, 1))

    def descend(
        model: nn.Module, rate: float, rows: int, epochs: int, size: int, loss: Callable[[Any], Any]
    ) -> None:
        optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], rate)
        for _ in range(epochs):
            for batch in torch.randperm(rows).split(size):
                if len(batch) > 1:
                    optimiser.zero_grad()
                    loss(batch).backward()
                    optimiser.step()

    def masked_error(batch: Any) -> Any:
        truth = pool[batch]
        mask = torch.rand(truth.shape) < recipe.mask_share
        return ((autoencoder(truth * ~mask) - truth) ** 2 * mask).sum() / mask.sum().clamp(min=1)

    def cross_entropy(batch: Any) -> Any:
        logits = classifier(known[batch])[:, 0]
        return nn.functional.binary_cross_entropy_with_logits(logits, labels[batch], weights[batch])

    pool, known = data[unlabelled], data[train]
    labels, weights = (
        torch.tensor(part, dtype=torch.float32) for part in (y[train], balanced_weights(y[train]))
    )
    descend(
        autoencoder,
        recipe.pretrain_rate,
        len(pool),
        recipe.pretrain_epochs,
        recipe.pretrain_batch,
        masked_error,
    )
    blocks[0].requires_grad_(False).eval()
    descend(classifier, recipe.rate, len(known), recipe.epochs, recipe.batch, cross_entropy)
    return np.asarray(classifier.eval()(data[test])[:, 0].sigmoid().detach())
