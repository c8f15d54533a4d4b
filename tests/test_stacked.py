"""The stacked network against plain torch.nn, given the same weights and batches."""

import numpy as np
import pytest
import torch
from torch import nn

from heldout.methods import stacked
from heldout.methods.network import Network


def plain_model(weights):
    def linear(name):
        weight = torch.tensor(weights[f"{name}.weight"])
        layer = nn.Linear(*reversed(weight.shape), bias=f"{name}.bias" in weights)
        layer.weight.data = weight
        if layer.bias is not None:
            layer.bias.data = torch.tensor(weights[f"{name}.bias"])
        return layer

    blocks = [
        nn.Sequential(linear(n), nn.BatchNorm1d(width), nn.ReLU())
        for n, width in enumerate((32, 16, 32))
    ]
    return nn.Sequential(*blocks, linear("rebuild")), nn.Sequential(*blocks[:2], linear("head"))


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


@pytest.mark.parametrize("freeze", [True, False])
def test_each_copy_trains_as_it_would_alone(freeze):
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, (300, 13)).astype(np.float32)
    y = (x[:, 0] > 4).astype(float)
    x[rng.random(x.shape) < 0.05] = np.nan
    row_sets = [np.arange(0, 200), np.arange(50, 300), np.arange(0, 300, 2)]
    recipe = Network(freeze=freeze, batch=16, rate=5e-3)
    starts = [stacked.initial_weights(x[rows], recipe.widths, rng) for rows in row_sets]
    pretraining = list(stacked.epochs_of_batches(row_sets, 2, 64, rng))
    tuning = list(stacked.epochs_of_batches(row_sets, 2, 16, rng))

    stack = stacked.Stack(starts)
    losses = stacked.pretrain(stack, x, pretraining, recipe, np.random.default_rng(1))
    stacked.fine_tune(stack, x, y, row_sets, tuning, recipe)
    scores = stacked.predict(stack, x, np.tile(np.arange(300), (3, 1)))

    for copy, rows in enumerate(row_sets):
        data = torch.tensor(np.nan_to_num((x - np.nanmean(x[rows], 0)) / np.nanstd(x[rows], 0)))
        autoencoder, classifier = plain_model(starts[copy])
        optimiser, mask_rng = (
            torch.optim.Adam(autoencoder.parameters(), 1e-3),
            np.random.default_rng(1),
        )
        for epoch, steps in enumerate(pretraining):
            masks = torch.tensor(stacked.draw_masks(len(steps), 13, 64, 0.15, mask_rng)).mT.bool()
            seen = [
                descend(
                    optimiser,
                    nn.functional.mse_loss(
                        autoencoder(data[batch].masked_fill(mask, 0))[mask], data[batch][mask]
                    ),
                )
                for batch, mask in zip(steps[:, copy], masks, strict=True)
            ]
            assert losses[copy, epoch] == pytest.approx(np.mean(seen), abs=1e-4)

        classifier[0].requires_grad_(not freeze).train(not freeze)
        optimiser = torch.optim.Adam([p for p in classifier.parameters() if p.requires_grad], 5e-3)
        labels = torch.tensor(y, dtype=torch.float32)
        balance = 0.5 / torch.where(labels == 1, labels[rows].mean(), 1 - labels[rows].mean())
        for batch in np.concatenate(tuning)[:, copy]:
            logits = classifier(data[batch])[:, 0]
            descend(
                optimiser,
                nn.functional.binary_cross_entropy_with_logits(
                    logits, labels[batch], balance[batch]
                ),
            )
        np.testing.assert_allclose(
            scores[copy], classifier.eval()(data)[:, 0].sigmoid().detach(), atol=1e-3
        )


def test_an_epoch_shows_each_copy_all_its_rows_and_no_other():
    row_sets = [np.arange(10), np.arange(20, 45)]
    (steps,) = stacked.epochs_of_batches(row_sets, 1, 8, np.random.default_rng(0))
    assert [set(steps[:, copy].flat) for copy in (0, 1)] == [set(rows) for rows in row_sets]
